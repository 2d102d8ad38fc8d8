"""Each edit with its own lines, its reasons and the runs that it was written from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from skillopt.core.figures import EditNote, Hypothesis, SectionOutcome
from skillopt.core.results import OptimizeResult
from skillopt.report.lineage import edits_behind
from skillopt.report.page.diffs import ShownFile, changed_lines, shown_files, shown_lines
from skillopt.report.page.trials import PageTrial, PageTrials
from skillopt.store.records import RunRecord
from skillopt.store.store import Store


@dataclass(eq=False)
class EditCard:
    hypotheses: list[Hypothesis]  # several where an earlier release kept only their lines together
    files: list[ShownFile]
    evidence: list[PageTrial]  # the lowest run of each task that reflection was told of
    section: SectionOutcome | None  # that it cuts, where the goal is `shorter`
    number: int = 0
    is_reworked: bool = False  # not all that it added is in the finalist


@dataclass(frozen=True)
class PageEdits:
    whole: list[ShownFile]  # from the earlier side to the later
    kept: Sequence[EditCard] = ()  # in the order of their lines
    others: Sequence[EditCard] = ()  # those that were tried come first

    @property
    def cards(self) -> list[EditCard]:
        return [*self.kept, *self.others]


def page_edits(store: Store, run: RunRecord, result: object, trials: PageTrials) -> PageEdits:
    if not isinstance(result, OptimizeResult):
        return PageEdits(shown_files(store, run.entry, run.original, run.compared) if run.compared else [])
    whole = shown_files(store, run.entry, run.original, run.manifest_of(result.candidate(result.finalist)))
    held = edits_behind(result, result.finalist)
    cards = list(_cards(store, run, result, trials))
    kept, others = ([card for card in cards if (card.hypotheses[0] in held) == is_held] for is_held in (True, False))
    others.sort(key=lambda card: card.hypotheses[0].status == "refused")
    makers = _makers(whole, kept)
    kept = list(dict.fromkeys([*filter(None, makers), *kept]))
    for number, card in enumerate([*kept, *others], 1):
        card.number = number
    for line, maker in zip((line for file in whole for line in file.lines), makers, strict=True):
        line.edit = maker.number if maker else None
    in_finalist = {(file.path, line.text) for file in whole for line in file.lines if line.kind != "removed"}
    for card in kept:
        added = {(path, text) for path, kind, text in changed_lines(card.files) if kind == "added" and text.strip()}
        card.is_reworked = not added <= in_finalist
    return PageEdits(whole, kept, others)


def _cards(store: Store, run: RunRecord, result: OptimizeResult, trials: PageTrials) -> Iterator[EditCard]:
    manifests = {candidate.id: run.manifest_of(candidate) for candidate in result.candidates}

    def card(hypotheses: list[Hypothesis], files: list[ShownFile]) -> EditCard:
        lowest: dict[str, PageTrial] = {}
        for trial in filter(None, map(trials.by_id.get, hypotheses[0].evidence_trials)):
            lowest.setdefault(trial.entry.task, trial)
        return EditCard(hypotheses, files, list(lowest.values()), _section_of(hypotheses[0].edit, result.sections))

    def path(hypothesis: Hypothesis) -> str:
        return hypothesis.edit.file or run.entry

    for (parent, candidate), together in groupby(result.hypotheses, lambda each: (each.parent, each.candidate)):
        proposal = list(together)
        if any(each.edit.diff for each in proposal) or candidate not in manifests or parent not in manifests:
            for each in proposal:
                yield card([each], [ShownFile(path(each), shown_lines(each.edit.diff))] if each.edit.diff else [])
            continue
        files = shown_files(store, run.entry, manifests[parent], manifests[candidate])
        paths = dict.fromkeys(map(path, proposal))
        for one in paths:
            own = [file for file in files if file.path == one or file.path not in paths]
            yield card([each for each in proposal if path(each) == one], own)


def _section_of(cut: EditNote, sections: Sequence[SectionOutcome]) -> SectionOutcome | None:
    """A cut's summary quotes the title of its section."""
    title = cut.summary.partition('"')[2].rpartition('"')[0]
    return next((section for section in sections if section.name == f"{cut.file}: {title}"), None)


def _makers(whole: Sequence[ShownFile], cards: Sequence[EditCard]) -> list[EditCard | None]:
    """For each line of the whole diff. One that several edits have, such as a blank line, goes with its neighbours."""
    own_lines = [(card, changed_lines(card.files)) for card in cards]
    makers: list[EditCard | None] = []
    for file in whole:
        possible = [
            [card for card, own in own_lines if (file.path, line.kind, line.text) in own] for line in file.lines
        ]
        sure = {place: found[0] for place, found in enumerate(possible) if len(found) == 1}
        for place, found in enumerate(possible):
            near = (other for other in sure if sure[other] in found) if len(found) > 1 else ()
            nearest = min(near, key=lambda other: abs(other - place), default=None)
            makers.append(sure[nearest] if nearest is not None else found[-1] if found else None)
    return makers
