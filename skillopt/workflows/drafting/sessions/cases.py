"""Turns the model's drafts into cases, and knows which requests an earlier draft has used."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from skillopt.core.digest import digest
from skillopt.core.structured import read_data
from skillopt.workflows.drafting.sessions.excerpts import SessionExcerpt
from skillopt.workflows.drafting.sessions.questions import SessionDraft
from skillopt.workflows.drafting.sessions.subject import SessionSubject
from skillopt.workflows.inputs import Inputs

Entry = dict[str, Any]

_SOURCE = re.compile(r"session (\S+), request (\w+)")
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class SessionCases:
    def __init__(self, inputs: Inputs, subject: SessionSubject) -> None:
        self._subject = subject
        self._names = {task.name.casefold() for task in inputs.tasks}
        self._asked = {
            _likeness(task.prompt, task.is_trigger_case, {file.path: file.text for file in task.files})
            for task in inputs.tasks
        }
        self._first_of_session: dict[str, str] = {}
        self.used_requests: set[str] = set()
        self.earlier_trigger_cases = 0
        self.new: list[Entry] = []
        for entry in _earlier_entries(inputs):
            if source := _SOURCE.fullmatch(str(entry.get("source"))):
                self._first_of_session.setdefault(source[1], str(entry.get("drafted_from") or entry.get("name")))
                self.used_requests.add(source[2])
                self.earlier_trigger_cases += not entry.get("expected_findings")

    def add(self, excerpt: SessionExcerpt, draft: SessionDraft, scrub: Callable[[str], str], room: int) -> None:
        """A request gives a graded task, a trigger case, both or neither."""
        lead = excerpt.lead
        prompt = scrub(draft.prompt).strip() or (excerpt.request if excerpt.stands_as_typed else "")
        if not draft.concerns_skill or not prompt or lead.id in self.used_requests:
            return
        findings = [scrub(finding).strip() for finding in draft.expected_findings if finding.strip()]
        is_missed = lead.is_unloaded_though_offered and self._subject.takes_trigger_cases
        criteria: list[Entry] = []
        if findings and (draft.was_corrected or not is_missed):
            criteria.append({"kind": "correction" if draft.was_corrected else "use", "expected_findings": findings})
        if is_missed:
            criteria.append({"kind": "missed_trigger", "should_trigger": True})
        for each in criteria:
            is_trigger_case = "should_trigger" in each
            # A rewritten prompt might load the skill where the user's own words did not.
            words = excerpt.request if is_trigger_case and excerpt.stands_as_typed and not excerpt.earlier else prompt
            likeness = _likeness(words, is_trigger_case, dict(excerpt.recovery.files))
            if likeness not in self._asked and len(self.new) < room:
                self._asked.add(likeness)
                self.used_requests.add(lead.id)
                name = self._free_name(scrub(draft.name), "-loads" if is_trigger_case else "")
                self.new.append(self._entry(name, words, each, excerpt))

    def _entry(self, name: str, prompt: str, criteria: Entry, excerpt: SessionExcerpt) -> Entry:
        session, recovery = session_name(excerpt.lead.file), excerpt.recovery
        first = self._first_of_session.setdefault(session, name)
        missing = "; ".join(f"{path} ({reason})" for path, reason in recovery.missing.items())
        entry = {
            "name": name,
            "model_written": True,
            "source": f"session {session}, request {excerpt.lead.id}",
            "drafted_from": None if first == name else first,  # which keeps a session on one side of the split
            "prompt": prompt,
            **criteria,
            "notes": missing and f"Not recovered: {missing}",
            "files": [{"path": path, "content": text} for path, text in recovery.files.items()],
        }
        return {key: value for key, value in entry.items() if value}

    def _free_name(self, wanted: str, suffix: str) -> str:
        stem = ("-".join(re.findall(r"[^\W_]+", wanted.casefold()))[:60] or "session") + suffix
        name = next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in self._names)
        self._names.add(name)
        return name


def session_name(file: Path) -> str:
    """Its id, by which it can be resumed. Any other file name might give something away."""
    return file.stem if _SESSION_ID.fullmatch(file.stem) else digest(file.stem.encode(errors="replace").hex())[:12]


def _likeness(prompt: str, is_trigger_case: bool, files: dict[str, str | None]) -> str:
    return digest(re.findall(r"\w+", prompt.casefold()), is_trigger_case, {} if is_trigger_case else files)


def _earlier_entries(inputs: Inputs) -> Iterator[Entry]:
    """A task keeps no labels, so they are read from its file. That may be one that the user has moved it to."""
    for source in inputs.eval_sources:
        if source.is_file():
            match read_data(source):
                case {"evals": list(entries)} | list(entries):
                    yield from (entry for entry in entries if isinstance(entry, dict))
