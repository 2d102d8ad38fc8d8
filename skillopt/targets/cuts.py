"""Ways to make one section shorter. Bytes outside the sections that are cut stay as they were."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from skillopt.core.artifact import Artifact
from skillopt.targets.document import newline_of
from skillopt.targets.sections import FileSection, file_sections

CutKind = Literal["deleted", "condensed", "moved"]


@dataclass(frozen=True)
class Cut:
    section: FileSection
    kind: CutKind
    text: str = ""  # what stands under the heading instead
    new_file: str = ""  # that a moved section goes to

    @property
    def saving(self) -> int:
        """In characters of its file."""
        return len(self.section.body.strip()) - len(self.text)


def with_cuts(artifact: Artifact, cuts: Iterable[Cut]) -> Artifact:
    """At most one cut of each section."""
    texts, by_file, changed = artifact.components, dict[str, dict[int, Cut]](), {}
    for cut in cuts:
        by_file.setdefault(cut.section.path, {})[cut.section.start] = cut
        if cut.new_file:
            changed[cut.new_file] = cut.section.text.strip() + newline_of(artifact.text)
    changed |= {path: _cut_file(path, texts[path], of_file) for path, of_file in by_file.items()}
    return artifact.edited(dict(sorted(changed.items())))


def _cut_file(path: str, text: str, cuts: Mapping[int, Cut]) -> str:
    """A heading goes once all that stood under it has gone, unless it is the file's title."""
    sections, newline, pieces = file_sections(path, text), newline_of(text), list[str]()
    next_level = next_kept_level = 0
    for section in reversed(sections):
        cut = cuts.get(section.start)
        is_emptied = cut.kind == "deleted" if cut else not section.body.strip() and next_level > section.level > 0
        is_title = section is sections[0] and section.level == 1
        if not is_emptied:
            pieces.append(section.heading + _body(section, cut.text, newline) if cut else section.text)
        elif is_title or next_kept_level > section.level > 0:
            pieces.append(section.heading + newline if cut else section.text)
        else:
            pieces.append("")
        next_level, next_kept_level = section.level, section.level if pieces[-1] else next_kept_level
    shorter = text[: sections[0].start] + "".join(reversed(pieces))
    return shorter if pieces[0] else shorter.rstrip() + newline


def _body(section: FileSection, text: str, newline: str) -> str:
    """With the blank lines that were around the old one."""
    old = section.body
    before, after = old[: len(old) - len(old.lstrip("\r\n"))], old[len(old.rstrip()) :]
    return before + re.sub(r"\r?\n", newline, text) + after
