"""An artifact's Markdown in the pieces that can be tested, kept or cut one at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from skillopt.core.artifact import Artifact
from skillopt.core.files import is_markdown
from skillopt.targets.document import Section, paragraph_starts, parse, without_heading

_TITLE_CHARACTERS = 60


@dataclass(frozen=True)
class FileSection:
    path: str
    title: str  # its heading, or else its first words; unique in its file
    level: int  # 0: it has no heading
    start: int  # offset in the file
    heading: str  # as it is written, with its line end
    body: str  # all up to the next heading of any level
    headings: tuple[str, ...] = ()  # those that it stands under, from the top, and its own
    under: tuple[str, ...] = ()  # the same without its own, and without the file's title

    @property
    def name(self) -> str:
        return f"{self.path}: {self.title}"

    @property
    def text(self) -> str:
        return self.heading + self.body


def sections_of(artifact: Artifact, paths: Sequence[str]) -> list[FileSection]:
    """Those that have text of their own, in the entry and the Markdown among `paths`. Frontmatter is in none."""
    texts = artifact.components
    prose = (path for path in paths if path == artifact.entry or is_markdown(path))
    return [section for path in prose for section in file_sections(path, texts[path]) if section.body.strip()]


@lru_cache(maxsize=64)  # a search cuts the same files in many ways
def file_sections(path: str, text: str) -> tuple[FileSection, ...]:
    """A file with one heading or none is divided by paragraph."""
    parts = parse(text).sections
    if sum(part.level > 0 for part in parts) < 2:
        parts = [paragraph for part in parts for paragraph in _paragraphs(part)]
    found, copies, above = [], Counter[str](), dict[int, str]()
    has_title = [part.level for part in parts].count(1) == 1
    for part in parts:
        body = without_heading(part)
        if part.level:
            above = {level: text for level, text in above.items() if level < part.level} | {part.level: part.heading}
        under = tuple(text for level, text in above.items() if level != part.level and not (level == 1 and has_title))
        title = _title(part.heading or body)
        copies[title] += 1
        title += f" ({copies[title]})" * (copies[title] > 1)
        heading = part.text.removesuffix(body)
        found.append(FileSection(path, title, part.level, part.start, heading, body, tuple(above.values()), under))
    return tuple(found)


def _title(text: str) -> str:
    line = " ".join(text.strip().partition("\n")[0].split())
    return line if len(line) <= _TITLE_CHARACTERS else line[:_TITLE_CHARACTERS].rstrip() + "…"


def _paragraphs(part: Section) -> Iterator[Section]:
    starts = [0, *paragraph_starts(part.text)[1:]]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        heading, level = (part.heading, part.level) if start == 0 else ("", 0)
        yield Section(heading, level, part.text[start:end], part.start + start)
