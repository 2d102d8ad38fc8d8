"""`skillopt draft-tasks --from-sessions`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from skillopt.agents.saved_sessions import SavedSessions
from skillopt.core.errors import InputError
from skillopt.core.scripted import is_scripted
from skillopt.core.scrubbing import MOST_REMEMBERED
from skillopt.core.text import dollars, one_line, plural, some
from skillopt.store.store import DEFAULT_STORE
from skillopt.targets.skill import skill_entries
from skillopt.workflows.arguments import Arguments, as_path
from skillopt.workflows.drafting.sessions.cases import session_name
from skillopt.workflows.drafting.sessions.plan import SessionPlan, current_project, plan_drafting
from skillopt.workflows.drafting.sessions.ranking import Promise
from skillopt.workflows.drafting.sessions.redaction import every_prompt, scrubber_for
from skillopt.workflows.drafting.sessions.sending import SentDraft, drafting_model, send
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.next_command import next_command

_REQUESTS_SHOWN = 15
_PROMISES = {
    Promise.CORRECTION: "correction",
    Promise.MISSED_TRIGGER: "missed trigger",
    Promise.POSSIBLE_CORRECTION: "possible correction",
    Promise.POSSIBLE_MISS: "possible missed trigger",
    Promise.USE: "use",
    Promise.OTHER: "other",
    None: "other",
}


def list_prompts(path: Path | None, arguments: Arguments, place: Path | None, *, as_json: bool) -> None:
    """Each is printed as it is read, since there may be more than fit in memory."""
    inputs, sessions = _opened(path, arguments, place)
    scrub = scrubber_for(inputs, sessions)
    if as_json:
        print('{"prompts": [', end="")
    for number, (file, prompt) in enumerate(every_prompt(sessions, scrub)):
        kind, session = "queued" if prompt.is_queued else "typed", session_name(file)
        if as_json:
            print("," * bool(number), json.dumps({"session": session, "kind": kind, "text": prompt.text}))
        else:
            print(f"{session[:8]}  {kind:6}  {one_line(prompt.text, 160)}")
    if as_json:
        print(f'], "counts": {json.dumps(asdict(sessions.counts) | {"secrets_redacted": scrub.removed})}}}')
    else:
        print(*_reading(sessions), f"Redacted     {plural(scrub.removed, 'secret')}", sep="\n")


def draft_from_sessions(
    path: Path | None,
    arguments: Arguments,
    place: Path | None,
    *,
    count: int | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    def say(line: str) -> None:
        print(line, file=sys.stderr if as_json else sys.stdout, flush=True)

    inputs, sessions = _opened(path, arguments, place)
    if not inputs.config.judge.enabled:
        raise InputError("drafted tasks are graded by a judge, and judge.model is none; name a judge first")
    plan = plan_drafting(inputs, sessions, count, as_path(arguments.store) or DEFAULT_STORE)
    preview = plan.notes.write_preview(plan.questions) if plan.questions else None
    for line in (*_reading(plan.sessions), *(_sending(plan, preview) if preview else [_why_nothing(plan)])):
        say(line)
    summary, sent = _summary(plan, preview), SentDraft()
    if preview and not dry_run:
        if not yes and not (sys.stdin and sys.stdin.isatty()):
            raise InputError(f"nothing was sent, as there is no terminal to ask on; read {preview}, then pass --yes")
        model = drafting_model(plan)
        if yes or _agrees(f"Send this to {model.name}? [y/N] "):
            sent = send(plan, model, lambda line: print(line, file=sys.stderr))
            for line in _outcome(plan, sent, next_command("skillopt-run", path, _without_absent_root(arguments))):
                say(line)
    if not sent.excerpts:
        say("Nothing was sent.")
    if as_json:
        tasks = [{"name": case["name"], "kind": case["kind"]} for case in plan.cases.new]
        result = {"requests_sent": sent.excerpts, "cost_usd": sent.cost_usd, "path": sent.path and str(sent.path)}
        print(json.dumps(summary | result | {"tasks": tasks}, indent=2))


def _opened(path: Path | None, arguments: Arguments, place: Path | None) -> tuple[Inputs, SavedSessions]:
    if path is None and place and skill_entries(place):
        raise InputError(f"--from-sessions took the skill {place} for its DIR; put the skill before the option")
    inputs = _without_absent_root(arguments).read(path, allow_no_tasks=True, allow_broken_tasks=True)
    project = as_path(arguments.project_root) or inputs.project_root or current_project()
    return inputs, SavedSessions(place, project)


def _without_absent_root(arguments: Arguments) -> Arguments:
    """A project that has moved, or is on another machine, is named by the path that its sessions have."""
    root = as_path(arguments.project_root)
    return arguments if root is None or root.exists() else replace(arguments, project_root=None)


def _agrees(question: str) -> bool:
    print(question, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _reading(sessions: SavedSessions) -> Iterator[str]:
    counts = sessions.counts
    others = f"; {counts.other_sessions:,} from other projects not read" if counts.other_sessions else ""
    yield f"Sessions     {counts.sessions:,} of {sessions.project}, in {sessions.place}{others}"
    yield f"Prompts      {counts.typed_prompts:,} typed, {counts.queued_prompts:,} queued"
    passed_over = [
        plural(counts.unknown_rows, "unknown row"),
        plural(counts.unreadable_lines, "unreadable line"),
        plural(counts.cut_lines, "cut last line"),
    ]
    if counts.rows_elsewhere:
        passed_over.append(f"{plural(counts.rows_elsewhere, 'row')} from outside the project")
    if counts.unreadable_files:
        passed_over.append(f"{plural(counts.unreadable_files, 'file')} that could not be opened")
    yield f"Passed over  {', '.join(passed_over)}"


def _sending(plan: SessionPlan, preview: Path) -> Iterator[str]:
    excerpts, config = plan.excerpts, plan.inputs.config
    yield f"Redacted     {plural(plan.scrub.removed, 'secret')}. Patterns cannot find every secret: read the preview."
    if plan.scrub.is_full:
        yield f"             Over {MOST_REMEMBERED:,} were recognised. The rest are removed only where they are named."
    missing = [f"{path} ({reason})" for each in excerpts for path, reason in each.recovery.missing.items()]
    recovered = sum(len(each.recovery.files) for each in excerpts)
    yield f"Files        {recovered:,} recovered, {len(missing):,} not{': ' if missing else ''}{some(missing)}"
    done = f"; {plan.requests_done:,} more were dealt with earlier" if plan.requests_done else ""
    yield f"To send      {len(excerpts)} of {plural(plan.requests_waiting, 'request')} that may concern the skill{done}"
    for excerpt in excerpts[:_REQUESTS_SHOWN]:
        yield f"  {_PROMISES[excerpt.lead.promise]:24} {one_line(excerpt.request, 80)}"
    if excerpts[_REQUESTS_SHOWN:]:
        yield f"  and {len(excerpts) - _REQUESTS_SHOWN} more"
    size = sum(question.size for question in plan.questions)
    yield f"Preview      {preview} has the exact text ({size / 1000:,.0f} kB)"
    price = "unknown" if plan.likely_usd is None else f"about {dollars(plan.likely_usd)}"
    yield (
        f"Price        {price} for {plural(len(plan.questions), 'call')} to {config.skillopt.model}{_label()}. "
        f"It stops at {plural(plan.wanted, 'task')}, or at {dollars(config.budget.max_usd)} (budget.max_usd)."
    )


def _why_nothing(plan: SessionPlan) -> str:
    if not plan.wanted:
        return "The suite already has that many tasks. To draft more, pass a higher --count."
    if plan.requests_done:
        return "Every request that may concern the skill was dealt with by an earlier draft."
    return (
        f"No request has to do with {plan.inputs.artifact.name}: it was never on offer or used, and none has words of "
        "its description. --list shows the prompts that were found."
    )


def _outcome(plan: SessionPlan, sent: SentDraft, next_command: str) -> Iterator[str]:
    cases, cost = plan.cases.new, f"Cost: {dollars(sent.cost_usd)}{_label()}"
    if not cases:
        yield from ("The model made no new task. The requests that it turned down will not be sent again.", cost)
        return
    kinds = Counter(case["kind"].replace("_", " ") for case in cases)
    by_kind = ", ".join(plural(number, kind) for kind, number in kinds.items())
    yield from (f"Wrote {plural(len(cases), 'model-written task')} ({by_kind}) to {sent.path}", cost)
    if lacking := [case["name"] for case in cases if "notes" in case]:
        yield f"These lack files, which their `notes` name: {some(lacking)}"
    yield "Review them before you commit or run them: they hold your own words and files. Then run, with them included:"
    yield f"  {next_command}"


def _summary(plan: SessionPlan, preview: Path | None) -> dict[str, Any]:
    requests = [
        {
            "kind": _PROMISES[each.lead.promise].replace(" ", "_"),
            "text": each.request,
            "files": list(each.recovery.files),
            "missing_files": each.recovery.missing,
        }
        for each in plan.excerpts
    ]
    return {
        "project": str(plan.sessions.project),
        "counts": asdict(plan.sessions.counts) | {"secrets_redacted": plan.scrub.removed},
        "requests": requests,
        "preview": preview and str(preview),
        "likely_usd": plan.likely_usd,
        "scripted": is_scripted(),
    }


def _label() -> str:
    return " (scripted model)" if is_scripted() else ""
