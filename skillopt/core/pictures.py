"""A picture as traces hold it and models take it."""

from dataclasses import dataclass, field

LONGEST_SIDE = 1280  # pixels
MOST_BYTES = 400_000
PICTURE_TOKENS = 2_200  # Claude counts a token for 750 pixels


@dataclass(frozen=True)
class Picture:
    label: str  # ours: it reaches the model outside any quotation
    data: str = field(repr=False)  # a PNG or JPEG, in base64

    @property
    def media_type(self) -> str:
        return "image/jpeg" if self.data.startswith("/9j/") else "image/png"

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"
