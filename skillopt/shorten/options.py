"""Which sections may be cut and how, and why the others stay."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal, Protocol

from skillopt.config.settings import ShorterConfig
from skillopt.core.artifact import Artifact
from skillopt.core.tasks import Task
from skillopt.measure.cells import Score
from skillopt.reflect.coverage import Coverage
from skillopt.reflect.rewrites import Rewrite
from skillopt.shorten.exact import can_move, keeps_what_is_exact, pointers
from skillopt.targets.cuts import Cut, with_cuts
from skillopt.targets.guard import Guard, is_mentioned
from skillopt.targets.scope import EditScope
from skillopt.targets.sections import FileSection, sections_of

MOST_MAPPED, MOST_MAPPED_BYTES = 120, 180_000
LONGEST_SECTION = 12_000  # bytes; a longer one could not be shown and rewritten whole
MOST_CUT = 40  # sections, the longest first
WORTHWHILE = 0.15  # of a section, the least that a rewrite must save


class Editor(Protocol):
    """With `Trials`, all that the search for a shorter version knows of the world."""

    @property
    def reads_on_demand(self) -> bool:
        """Whether the agent gets a file beside the entry only by opening it."""

    def map(self, sections: Sequence[FileSection], tasks: Sequence[Task]) -> list[Coverage]: ...

    def rewrite(self, sections: Sequence[FileSection], movable_from: str | None) -> list[Rewrite]: ...

    def files_read(self, score: Score, paths: Sequence[str]) -> Sequence[str]:
        """Those that reached the agent in that run."""


@dataclass
class Option:
    section: FileSection
    coverage: Coverage | None = None  # by the tasks that the search may read; None: it was not examined
    stays: tuple[Literal["untested", "safety", "kept"], str] | None = None  # why it gets no cut
    cuts: list[Cut] = field(default_factory=list)
    is_given_up: bool = False  # `shorter.may_cut` names it

    @property
    def tasks(self) -> tuple[str, ...]:
        return self.coverage.tasks if self.coverage else ()


def is_named(section: FileSection, globs: Sequence[str]) -> bool:
    """By its own name, a heading above it, its file or a folder. Brackets that are copied exactly fit too."""
    titles = [section.title, *section.headings]
    places = [section.path, *map(str, PurePosixPath(section.path).parents[:-1])]
    names = [_plain(name) for name in (*titles, *places, *(f"{section.path}: {title}" for title in titles))]
    return any(name == glob or fnmatchcase(name, glob) for name in names for glob in map(_plain, globs))


def _plain(name: str) -> str:
    return " ".join(name.split()).lstrip("# ").removeprefix("./").rstrip("/").casefold()


def list_options(guard: Guard, scope: EditScope, config: ShorterConfig, editor: Editor) -> list[Option]:
    """One for each section, in the order of the files."""
    original = guard.original
    sections = sections_of(original, scope.editable_in(original))
    options = [Option(section, is_given_up=is_named(section, config.may_cut)) for section in sections]
    mapped = examined(options)
    for option, coverage in zip(mapped, editor.map([each.section for each in mapped], guard.tasks), strict=True):
        option.coverage, option.stays = coverage, _why_it_stays(coverage, config.keep, is_given_up=option.is_given_up)

    open_ones = sorted((each for each in mapped if not each.stays), key=lambda each: -len(each.section.body))
    for option in open_ones[MOST_CUT:]:
        option.stays = "kept", f"One run tries the {MOST_CUT} longest sections."
    tried = [option for option in mapped if not option.stays]
    movable_from = original.entry if editor.reads_on_demand and scope.creates else None
    for option, rewrite in zip(tried, editor.rewrite([each.section for each in tried], movable_from), strict=True):
        taken = [cut.new_file for each in tried for cut in each.cuts]
        cuts = [] if rewrite.guidance_forbids_deleting else [Cut(option.section, "deleted")]
        cuts += _rewritten(option.section, rewrite, movable_from, _new_file(option.section, guard, scope, taken))
        option.cuts = [
            cut for cut in cuts if (option.is_given_up or not _loses_a_pointer(cut, guard)) and _is_allowed(cut, guard)
        ]
        if not option.cuts:
            why = (
                "your guidance keeps it"
                if rewrite.guidance_forbids_deleting
                else "it points to another file or holds a placeholder"
            )
            option.stays = "kept", f"No shorter wording was found, and {why}."
    _leave_no_file_empty(options, guard)
    return options


def examined(options: Sequence[Option]) -> list[Option]:
    """Those that are mapped. The rest are told why not."""
    found, room = list[Option](), MOST_MAPPED_BYTES
    for option in options:
        size = len(option.section.text.encode())
        if size > LONGEST_SECTION:
            option.stays = "kept", f"It is over {LONGEST_SECTION:,} bytes. Divide it with headings to have it tried."
        elif len(found) == MOST_MAPPED or size > room:
            option.stays = (
                "kept",
                "It is past what one run examines. Name its file in `skillopt.edit` to have it tried.",
            )
        else:
            found.append(option)
            room -= size
    return found


def _why_it_stays(
    coverage: Coverage, keep: Sequence[str], *, is_given_up: bool
) -> tuple[Literal["untested", "safety", "kept"], str] | None:
    if is_named(coverage.section, keep):
        return "kept", "`shorter.keep` names it."
    if is_given_up:
        return None
    if coverage.is_safety_rule:
        return "safety", "It holds a rule about safety, whose loss few runs would show."
    return None if coverage.tasks else ("untested", "No task exercises it.")


def _rewritten(section: FileSection, rewrite: Rewrite, movable_from: str | None, new_file: str) -> list[Cut]:
    text = re.sub(r"\A\(Under: .*\n", "", rewrite.text.strip()).removeprefix(section.heading.strip()).strip()
    if rewrite.action == "condense" and text and keeps_what_is_exact(section.body, text):
        cut = Cut(section, "condensed", text)
    elif rewrite.action == "move" and text and new_file and section.path == movable_from:
        cut = Cut(section, "moved", f"{' '.join(text.split()).rstrip('.,:')}, read `{new_file}`.", new_file)
    else:
        return []
    can_stand = not cut.new_file or can_move(section.body)
    return [cut] if can_stand and cut.saving >= WORTHWHILE * len(section.body) else []


def _new_file(section: FileSection, guard: Guard, scope: EditScope, taken: Sequence[str]) -> str:
    """Empty if none may be created."""
    stem = "-".join(re.findall(r"[^\W_]+", section.title.lower()))[:50] or "section"
    paths = (f"references/{stem}{f'-{n}' * (n > 1)}.md" for n in range(1, MOST_CUT + 2))
    return next((path for path in paths if path not in taken and not scope.why_not_create(path, guard.original)), "")


def _loses_a_pointer(cut: Cut, guard: Guard) -> bool:
    """Without the line that points to it, a whole file would be lost, tested or not."""
    section = cut.section
    own = [file.path for file in guard.original.files if file.path != section.path]
    loses_own = any(is_mentioned(path, [section.text]) and not is_mentioned(path, [cut.text]) for path in own)
    return not cut.new_file and (loses_own or any(each not in cut.text for each in pointers(section.body)))


def _is_allowed(cut: Cut, guard: Guard) -> bool:
    """No rewrite has seen a task, so none can have pasted one."""
    return not replace(guard, tasks=()).refusal(guard.original, with_cuts(guard.original, [cut]))


def _leave_no_file_empty(options: Sequence[Option], guard: Guard) -> None:
    deletions = [cut for option in options for cut in option.cuts if cut.kind == "deleted"]
    bare: Artifact = with_cuts(guard.original, deletions)
    for path in (path for path, text in bare.components.items() if not text.lstrip("\ufeff").strip()):
        if first := next((option for option in options if option.section.path == path), None):
            first.cuts = [cut for cut in first.cuts if cut.kind != "deleted"]
            first.stays = None if first.cuts else ("kept", "Its file must not be left empty.")
