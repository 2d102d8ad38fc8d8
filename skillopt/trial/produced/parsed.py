"""What the parsing process hands back."""

from dataclasses import dataclass, field

MOST_PICTURES = 4  # of one file


@dataclass
class Parsed:
    sections: list[str] = field(default_factory=list)  # such as sheets or pages: a long one must not hide the others
    pictures: dict[str, str] = field(default_factory=dict)  # by caption, a PNG or JPEG in base64
    partial: bool = True  # a person who opens the file sees more than this
    unpacked: str | None = None  # all that its compression hides, to be searched for secrets; None: unknown

    @classmethod
    def note(cls, text: str, *, partial: bool = True) -> "Parsed":
        return cls([f"[{text}]"], partial=partial)
