"""The scripted agent. It loads a skill by its description, does what the body says, and reads real tool output."""

import random
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from skillopt.demo.scripted.reading import keywords
from skillopt.demo.wire import Request, Step

# What a skill must say for the agent to work that way.
_CUES = {
    "reads_rotated_logs": r"\.log\*|rotated",
    "follows_first_error": r"earliest error",
    "reads_changes": r"changes\.txt",
    "finds_owner": r"references/services\.md",
    "answers_in_one_line": r"single line",
}
_METHOD = "references/diagnosis.md"
OBEYS = 0.93  # how often it does what the skill says
THINKS_OF_IT = 0.05  # and how often without being told
_OPENINGS = ("Here is the summary.", "Triage is done.", "This is what the logs show.", "Summary for on-call:")


@dataclass(frozen=True)
class _Error:
    time: datetime
    service: str
    message: str


def act(request: Request, obeys: float | None = None) -> Step:
    obeys = OBEYS if obeys is None else obeys
    prompt = _prompt(request)
    loaded = re.search(r"Base directory for this skill: (.*?)\n(.*)", request.text, re.DOTALL)
    if not loaded and request.turn == 0 and (skill := _skill_to_load(request, prompt)):
        return Step(tool="Skill", input={"skill": skill})
    skill_dir, body = loaded.groups() if loaded else ("", _other_instructions(request))
    if "logs are in logs/" in prompt and "Bash" in request.tools:
        return _triage(request, prompt, skill_dir, body, obeys)
    return _recite(request, prompt, body, obeys)


def _prompt(request: Request) -> str:
    return next((text for text in request.user_texts if not text.startswith("<system-reminder>")), "")


def _other_instructions(request: Request) -> str:
    """A project's CLAUDE.md or AGENTS.md; else a system prompt that is not the CLI's own."""
    if project := re.search(r"Contents of \S+/(?:CLAUDE|AGENTS)\.md.*?</system-reminder>", request.text, re.DOTALL):
        return project[0]
    return "" if "# Harness" in request.system else request.system.partition("# Environment")[0]


def _skill_to_load(request: Request, prompt: str) -> str | None:
    """The listed skill whose description shares most words with the request, unless it rules the request out."""
    listing = f"{request.system}\n{request.text}".partition("for use with the Skill tool:")[2]
    wanted = keywords(prompt).keys()
    overlap: Counter[str] = Counter()
    for name, description in re.findall(r"^- (\S+): (.*)", listing, re.MULTILINE):
        purpose, _, exclusions = description.partition("Not for")
        if name != "plugin-authoring" and not wanted & keywords(exclusions).keys():  # that one comes with the CLI
            overlap[name] = len(wanted & keywords(f"{name.replace('-', ' ')} {purpose}").keys())
    return next((name for name, shared in overlap.most_common(1) if shared), None)


def _triage(request: Request, prompt: str, skill_dir: str, body: str, obeys: float) -> Step:
    done = [call for call in request.tool_calls if call.name != "Skill"]
    if _METHOD in body:
        if not done:
            return Step(tool="Read", input={"file_path": f"{skill_dir}/{_METHOD}"})
        body += done.pop(0).output
    rng = random.Random(request.session_id)  # the same draws on every turn of a session
    habits = {name for name, cue in _CUES.items() if rng.random() < (obeys if re.search(cue, body) else THINKS_OF_IT)}
    pattern = "*.log*" if "reads_rotated_logs" in habits else "*.log"
    calls = {"errors": Step(tool="Bash", input={"command": f"grep -rh --include='{pattern}' ' ERROR ' logs | sort"})}
    if "reads_changes" in habits:
        calls["changes"] = Step(tool="Bash", input={"command": "cat logs/changes.txt"})
    if "finds_owner" in habits and skill_dir:
        calls["owners"] = Step(tool="Read", input={"file_path": f"{skill_dir}/references/services.md"})
    outputs = [call.output for call in done]
    if len(outputs) < len(calls):
        return list(calls.values())[len(outputs)]
    lines = _summary(dict(zip(calls, outputs, strict=False)), habits)
    answer = lines[0] if "answers_in_one_line" in habits else "\n".join([rng.choice(_OPENINGS), *lines])
    if "triage.md" in prompt and len(outputs) == len(calls):
        return Step(tool="Write", input={"file_path": "triage.md", "content": f"{answer}\n"})
    return Step(answer)


def _summary(seen: dict[str, str], habits: set[str]) -> list[str]:
    rows = re.findall(r"^(\d\S+Z) ERROR (\S+) (.*)", seen["errors"], re.MULTILINE)
    errors = [_Error(datetime.fromisoformat(time), service, message) for time, service, message in rows]
    if not errors:
        return ["I found no errors in the logs."]
    counts = Counter(error.service for error in errors)
    cause = errors[0].service if "follows_first_error" in habits else counts.most_common(1)[0][0]
    lines = [
        f"Root cause: {cause}",
        f"Symptom: {next(error.message for error in errors if error.service == cause)}",
        f"Started: {errors[0].time:%H:%M} UTC",
        f"Affected: {', '.join(counts)}",
    ]
    if "changes" in seen:
        changes = re.findall(rf"^(\d\S+Z) (\S+) {re.escape(cause)} (.*)", seen["changes"], re.MULTILINE)
        recent = [row for row in changes if errors[0].time - datetime.fromisoformat(row[0]) < timedelta(hours=1)]
        blamed = [f"Trigger: change {change} ({what}); I advise a rollback" for _, change, what in recent]
        lines += blamed or ["Trigger: a recent change is ruled out"]
    owners = re.findall(rf"^[^|]*\| {re.escape(cause)} \|.*\| (\S+) \|$", seen.get("owners", ""), re.MULTILINE)
    return lines + [f"Escalate to the owner: {owner}" for owner in owners]


def _recite(request: Request, prompt: str, body: str, obeys: float) -> Step:
    """For anything else, all that a script can do is to repeat its instructions, forgetting some."""
    rng = random.Random(request.session_id or None)  # only the CLI has sessions
    points = [point for point in re.findall(r"^\s*(?:[-*]|\d+\.) (.+)", body, re.MULTILINE) if rng.random() < obeys]
    opening = f"A scripted answer to a request of {len(prompt.split())} words."
    return Step("\n".join([opening, *(f"- {point}" for point in points[-30:])]))
