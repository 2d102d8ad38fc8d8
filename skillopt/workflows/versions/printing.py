"""What the version commands print."""

import re
import sys
from itertools import groupby

from rich.console import Console

from skillopt.core import text
from skillopt.core.figures import Verdict
from skillopt.report.changes import file_diffs
from skillopt.workflows.versions.records import History, Version
from skillopt.workflows.versions.switch import Switch
from skillopt.workflows.versions.tracked import Tracked

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_SCRIPTED = "These figures come from a scripted model, not a real one."


def print_history(history: History) -> None:
    _say(f"{history.skill_name}: {history.path or 'its folder was not found here'}", "bold")
    for run_id, group in groupby(history.versions, lambda version: version.run_id):
        versions = list(group)
        _say(f"\nRun {run_id}, {text.moment(versions[0].created_at)}" if run_id else "\nYour own edits", "bold")
        for version in versions:
            _print_version(version, is_current=version.id == history.current)
    _say("\n* marks what is in place now. Scores chosen by a search run high: only a verdict shows a gain.", "dim")
    if any(version.scripted for version in history.versions):
        _say(_SCRIPTED, "yellow")


def print_diff(tracked: Tracked, before: Version, after: Version) -> None:
    diffs = file_diffs(tracked.store, tracked.entry, before.manifest, after.manifest, (before.id, after.id))
    lines = [line for file in diffs for line in file.lines or ()]
    if not diffs:
        print(f"No difference: both are version {before.id}.", file=sys.stderr)
    if unshown := [file.path for file in diffs if file.lines is None]:
        print(f"These differ too, but the store does not hold their text: {text.some(unshown)}", file=sys.stderr)
    if sys.stdout.isatty():
        for line in lines:
            _say(line.rstrip("\r\n"), _DIFF_STYLES.get(line[0]))
    else:
        sys.stdout.buffer.write("".join(lines).encode())  # byte for byte, so that `patch` can apply it


def print_applied(switch: Switch, options: str) -> None:
    if not _print_files(switch, f"Applied version {switch.after} to {switch.file}, in place of {switch.before}."):
        return
    for objection in switch.overridden:
        _say(f"Forced: {objection}", "yellow")
    if switch.result and switch.result.verdict.outcome == "improved":
        verdict = switch.result.verdict
        _say(verdict.summary)
        for note in verdict.notes:
            _say(f"- {note}")
    if switch.result and switch.result.scripted:
        _say(_SCRIPTED, "yellow")
    if switch.replaced_own_edits:
        _say(f"Your own edits are no longer in place. They are kept as version {switch.before}.", "yellow")
    _say(f"To undo: skillopt rollback{options}")


def print_rolled_back(switch: Switch, options: str) -> None:
    if not _print_files(switch, f"Restored version {switch.after} to {switch.file}."):
        return
    what = "Your own edits are" if switch.replaced_own_edits else "What it replaced is"
    _say(
        f"{what} kept as version {switch.before}. To go back: skillopt rollback {switch.before}{options}",
        "yellow" if switch.replaced_own_edits else None,
    )


def _print_files(switch: Switch, headline: str) -> bool:
    """Returns whether anything changed."""
    if switch.changed:
        _say(headline, "bold")
        _say(f"Changed: {', '.join(switch.changed)}")
    else:
        _say(f"{switch.file} is already version {switch.after}.")
    if switch.differing:
        _say(f"Left as you have them, and so not as in that version: {text.some(switch.differing)}", "yellow")
    return bool(switch.changed)


def _print_version(version: Version, *, is_current: bool) -> None:
    facts = [f"{version.status.replace('_', ' '):8}"]
    if version.score is not None:
        facts.append(f"score {text.score(version.score)} in {text.plural(version.runs, 'run')}")
    if version.parents:
        facts.append(f"from {' + '.join(version.parents)}")
    if version.files:
        facts.append(f"changes {text.some(version.files)}")
    if version.run_id is None:
        facts.append(text.moment(version.created_at))
    _say(f"{'*' if is_current else ' '} {version.id}  {'  '.join(facts)}", "green" if is_current else None)
    details = [f"Verdict: {_figures(version.verdict)}"] if version.verdict else []
    details += [f"{each.edit.summary}: {each.edit.hypothesis} ({each.status})" for each in version.hypotheses]
    for detail in details:
        _say(f"{'':12}{' '.join(detail.split())}")


def _figures(verdict: Verdict) -> str:
    scope = "on held-out tasks" if verdict.scope == "held_out" else "on the tasks that it was tuned on"
    scope = "as a shorter version" if verdict.claim == "shorter" else scope
    interval = f"{text.signed(verdict.ci_low)} to {text.signed(verdict.ci_high)}"
    figures = f", {text.signed(verdict.gain)} ({interval})" if verdict.ci_low is not None else ""
    return f"{verdict.outcome} {scope}{figures}"


def _say(line: str, style: str | None = None) -> None:
    # A model wrote some of this text: an escape sequence in it could hide a line from the reader.
    visible = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], line)
    Console(markup=False, emoji=False, highlight=False, soft_wrap=True).print(visible, style=style)
