"""Reads the sessions and works out all that would be sent. Nothing here needs a credential or reaches a model."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from skillopt.agents.saved_sessions import SavedSessions
from skillopt.core.costs import add_costs
from skillopt.core.folders import real
from skillopt.core.scrubbing import Scrubber
from skillopt.models.prices import estimate_usd, listing
from skillopt.suite.repository import repository_of
from skillopt.workflows.drafting.sessions.cases import SessionCases
from skillopt.workflows.drafting.sessions.excerpts import SessionExcerpt, excerpts_of
from skillopt.workflows.drafting.sessions.notes import SessionNotes
from skillopt.workflows.drafting.sessions.questions import SessionQuestion, questions_about
from skillopt.workflows.drafting.sessions.ranking import Lead, Shortlist, leads_in
from skillopt.workflows.drafting.sessions.recovery import FileRules
from skillopt.workflows.drafting.sessions.redaction import learning_secrets, scrubber_for
from skillopt.workflows.drafting.sessions.subject import SessionSubject
from skillopt.workflows.inputs import Inputs

_SUITE_SIZE = 20
_LEAST_BY_DEFAULT = 10  # real requests are worth having in a suite that is already full of invented ones
_SPARE_EXCERPTS = 10  # and two for each task, since the model turns some down
_QUESTION_BYTES = 120_000
_UNLISTED_WINDOW = 32_000
_REPLY_TOKENS_PER_EXCERPT = 400


@dataclass(frozen=True)
class SessionPlan:
    inputs: Inputs
    sessions: SavedSessions
    scrub: Scrubber
    cases: SessionCases
    notes: SessionNotes
    wanted: int
    questions: list[SessionQuestion]
    requests_done: int  # by earlier drafts
    requests_waiting: int

    @property
    def excerpts(self) -> list[SessionExcerpt]:
        return [excerpt for question in self.questions for excerpt in question.excerpts]

    @property
    def likely_usd(self) -> float | None:
        """If every question is asked."""
        model = self.inputs.config.skillopt.model
        tokens = ((each.size // 3, len(each.excerpts) * _REPLY_TOKENS_PER_EXCERPT) for each in self.questions)
        return add_costs(*(estimate_usd(model, sent, replied) for sent, replied in tokens))


def current_project() -> Path:
    repository = repository_of(Path())
    return repository.root if repository else real(Path())


def plan_drafting(inputs: Inputs, sessions: SavedSessions, count: int | None, store: Path) -> SessionPlan:
    subject = SessionSubject.of(inputs)
    cases, notes = SessionCases(inputs, subject), SessionNotes(store, inputs, subject)
    held = sum(not task.is_trigger_case for task in inputs.tasks) + cases.earlier_trigger_cases
    wanted = max(0, count - held) if count else max(_SUITE_SIZE - held, _LEAST_BY_DEFAULT)
    done = cases.used_requests | notes.turned_down()

    scrub = scrubber_for(inputs, sessions)
    shortlist = Shortlist(2 * wanted + _SPARE_EXCERPTS if wanted else 0, lambda lead: lead.id in done)
    for file in sessions.files:
        saved_at = file.stat().st_mtime
        for lead in leads_in(file, learning_secrets(sessions.read(file, counted=True), scrub), subject):
            shortlist.consider(lead, saved_at)

    excerpts = _excerpts(shortlist.chosen(), sessions, FileRules(inputs, sessions.project), scrub)
    known = listing(inputs.config.skillopt.model)
    window = known.window if known and known.window else _UNLISTED_WINDOW
    questions = list(questions_about(inputs.artifact, excerpts, scrub, min(_QUESTION_BYTES, window * 3 // 2)))
    return SessionPlan(inputs, sessions, scrub, cases, notes, wanted, questions, shortlist.done, shortlist.waiting)


def _excerpts(leads: list[Lead], sessions: SavedSessions, rules: FileRules, scrub: Scrubber) -> list[SessionExcerpt]:
    """In the order of the leads."""
    rank = {(lead.file, lead.number): position for position, lead in enumerate(leads)}
    by_file = groupby(sorted(leads, key=lambda lead: lead.file), key=lambda lead: lead.file)
    found = [each for file, own in by_file for each in excerpts_of(sessions.read(file), list(own), rules, scrub)]
    return sorted(found, key=lambda excerpt: rank[excerpt.lead.file, excerpt.lead.number])
