"""What a search for a shorter version did with each section, for the terminal."""

from collections.abc import Iterator, Sequence

from skillopt.core.figures import SectionOutcome
from skillopt.core.text import plural, some

_GROUPS = {
    "deleted": "Deleted",
    "condensed": "Condensed",
    "moved": "Moved to a file that is read when needed",
    "needed": "Needed",
    "unsure": "Left in doubt",
    "safety": "Kept, as rules about safety",
    "kept": "Not tried",
}
_NAMES_SHOWN = 12


def section_lines(sections: Sequence[SectionOutcome], entry: str) -> Iterator[str]:
    def names(chosen: Sequence[SectionOutcome]) -> str:
        return some(('"' + each.name.removeprefix(f"{entry}: ") + '"' for each in chosen), _NAMES_SHOWN)

    if sections:
        yield f"Of {plural(len(sections), 'section')} (the report says why for each):"
    for outcome, label in _GROUPS.items():
        if chosen := [each for each in sections if each.outcome == outcome]:
            yield f"  {label}: {names(chosen)}"
    if gaps := [each for each in sections if each.is_gap]:
        yield f"  Gaps in the suite, which no task tests: {names(gaps)}"
    if any(not each.is_cut for each in gaps):
        yield "  A gap stays unless `shorter.may_cut` names it. `skillopt draft-tasks --harder` writes tasks for gaps."
