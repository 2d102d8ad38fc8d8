"""What became of each section and each cut, for the result."""

from collections.abc import Mapping, Sequence

from skillopt.core.artifact import Artifact
from skillopt.core.figures import EditNote, Mixture, SectionOutcome, Verdict
from skillopt.core.text import one_line, plural
from skillopt.measure.cells import Score
from skillopt.search.logbook import Child, Logbook, Outcome
from skillopt.search.protocols import Proposal, ProposalRequest
from skillopt.shorten.blame import Cuts
from skillopt.shorten.options import Option
from skillopt.shorten.trimming import Trimming
from skillopt.targets.cuts import Cut

NEEDED = 0.8  # the chance of harm from which a section is called so
LIKELY = 0.5  # that of one miss, if many tasks together show the harm
_FINDING_CHARACTERS = 120
_VERBS = {"deleted": "Delete", "condensed": "Condense", "moved": "Move"}
_HYPOTHESES = {
    "deleted": "The agent does as well without it.",
    "condensed": "The agent does as well with fewer words.",
    "moved": "The agent does as well with it in a file that it can open.",
}


def section_outcomes(
    options: Sequence[Option], trimming: Trimming, chosen: Cuts, held_out: Mapping[str, Sequence[str]]
) -> list[SectionOutcome]:
    """`held_out` has, by section, the tasks that exercise it and that the search could not read."""
    found = []
    for option in options:
        name, numbers = option.section.name, [trimming.cuts.index(cut) for cut in option.cuts]
        tasks = [*option.tasks, *held_out.get(name, ())]
        is_unread = bool(numbers) and trimming.is_unread(numbers[0])
        outcome: str
        if taken := [number for number in numbers if number in chosen]:
            outcome, detail = trimming.cuts[taken[0]].kind, _taken(trimming, taken[0], is_tested=bool(option.tasks))
        elif option.stays and option.stays[0] == "untested" and tasks:
            outcome, detail = "kept", "Only held-out tasks exercise it, and the search may not run those."
        elif option.stays:
            outcome, detail = option.stays
        elif is_unread:
            outcome, detail = "untested", f"No run of the tasks that should exercise it read {option.section.path}."
        else:
            outcome, detail = _refused(trimming, numbers[0], chosen)
        is_gap = option.coverage is not None and (is_unread or not tasks)
        fields = {"name": name, "characters": len(option.section.text), "tasks": tasks, "is_gap": is_gap}
        found.append(SectionOutcome.model_validate(fields | {"outcome": outcome, "detail": detail}))
    return found


def why_nothing_was_cut(sections: Sequence[SectionOutcome], baseline: Sequence[Score]) -> tuple[str, str]:
    """A summary and the next step."""
    outcomes = [section.outcome for section in sections]
    if baseline and all(score.quality is None for score in baseline):
        why, step = "none of its first trials was scored", "See why those trials were skipped, and run again."
    elif "unsure" in outcomes:
        why = f"no cut was shown to be harmless, and {plural(outcomes.count('unsure'), 'section')} stayed in doubt"
        step = "Raise the budget, `budget.max_usd`, to try them further. Stored trials are reused."
    else:
        why = "the tasks need all that they test" if "needed" in outcomes else "it has no tested text that may be cut"
        step = (
            "Add tasks for the gaps, for example with `skillopt draft-tasks --harder`, or name the sections that you "
            "would give up untested in `shorter.may_cut`."
        )
    return f"The original stands: {why}.", step


def logbook_of(
    original: Artifact, trimming: Trimming, chosen: Cuts, sections: Sequence[SectionOutcome], verdict: Verdict
) -> Logbook:
    """Each cut is a version of its own, and the finalist a combination of them."""
    logbook, parts = Logbook(original), []
    for number, cut in enumerate(trimming.cuts):
        version, runs = trimming.version(frozenset([number])), trimming.runs_of(number)
        logbook.proposed(ProposalRequest(original, (), 1, number), Proposal(version, (_note(cut),)))
        status: Outcome = "supported" if number in chosen else "rejected" if runs else "untested"
        section = next(each for each in sections if each.name == cut.section.name)
        detail = _refused(trimming, number, chosen)[1] if section.is_cut and number not in chosen else section.detail
        logbook.settle(version, status, detail, None, runs)
        if number in chosen:
            logbook.accept(version)
            parts.append(Child(version, original, ()))
    finalist = trimming.version(chosen)
    if finalist not in logbook.candidates:
        logbook.combined(finalist, parts, trimming.rounds)
        logbook.accept(finalist)
    logbook.conclude(finalist, verdict.outcome)
    return logbook


def mixtures_of(trimming: Trimming, logbook: Logbook) -> list[Mixture]:
    ids = [hypothesis.candidate or "" for hypothesis in logbook.hypotheses]
    return [
        Mixture(id=version.id, edits=[ids[number] for number in sorted(cuts)])
        for cuts, version in trimming.tried.items()
        if version not in logbook.candidates
    ]


def _note(cut: Cut) -> EditNote:
    summary = f'{_VERBS[cut.kind]} "{cut.section.title}"' + f" to {cut.new_file}" * bool(cut.new_file)
    return EditNote(summary=summary, hypothesis=_HYPOTHESES[cut.kind], file=cut.section.path)


def _taken(trimming: Trimming, number: int, *, is_tested: bool) -> str:
    cut, runs = trimming.cuts[number], plural(trimming.runs_of(number), "run")
    opened = "" if trimming.was_opened(cut.new_file) else ", which no run of the search opened"
    where = f"It is now in {cut.new_file}{opened}. " * bool(cut.new_file)
    if not is_tested:
        return f"{where}`shorter.may_cut` names it. No task tests it, so the verdict says nothing of its loss."
    return f"{where}The cut was in {runs} of the tasks that exercise it, and nothing that failed points to it."


def _refused(trimming: Trimming, number: int, chosen: Cuts) -> tuple[str, str]:
    chance, task, finding, partner = trimming.blame.worst_of(number, chosen)
    if chance < (LIKELY if trimming.blame.harmful[number] >= NEEDED else NEEDED):
        return (
            "unsure",
            f"Its {plural(trimming.runs_of(number), 'run')} with a cut did not settle whether it is needed.",
        )
    both = f' and "{trimming.cuts[partner].section.title}"' if partner is not None else ""
    return "needed", f"Without it{both}, {task} failed: {one_line(finding, _FINDING_CHARACTERS)}"
