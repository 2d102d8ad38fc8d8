"""What a run's two sides are called."""

from dataclasses import dataclass

from skillopt.config.settings import RunnerConfig
from skillopt.store.records import RunRecord

_LABELS = {"optimize": ("original", "finalist"), "eval": ("no skill", "with skill")}
_COMPARED = ("A", "B")


@dataclass(frozen=True)
class PageSide:
    label: str  # short enough to head a column
    name: str = ""  # of a comparison's side: its path, and the settings that are its own


def page_sides(run: RunRecord) -> tuple[PageSide, PageSide]:
    if labels := _LABELS.get(run.kind):
        return PageSide(labels[0]), PageSide(labels[1])
    provenance = run.provenance
    paths = run.side_names or [str(path) for path in (provenance.sides if provenance else ())] or ["", ""]
    first = run.config.runner
    second = (provenance and provenance.other_runner) or first
    before, after = (
        PageSide(label, ", ".join(filter(None, [path, *_own_settings(*runners)])))
        for label, path, runners in zip(_COMPARED, paths, ((first, second), (second, first)), strict=True)
    )
    return before, after


def _own_settings(ours: RunnerConfig, theirs: RunnerConfig) -> list[str]:
    """A command or an address may hold a secret, so those are named without their values."""
    shown = ("agent", "model", "user_model", "max_turns", "max_tokens", "temperature", "invoke", "sandbox")
    return [
        f"runner.{key}={value}" if key in shown else f"its own runner.{key}"
        for key, value in ours
        if value != getattr(theirs, key)
    ]
