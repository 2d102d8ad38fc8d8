"""Write a sample of a run's findings for the user to mark, and compare the marks with the judge's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from skillopt.core.atomic import replacing
from skillopt.core.errors import InputError
from skillopt.core.text import plural
from skillopt.core.trace import to_steps
from skillopt.judge.marks import JudgeMiss, MarkedCalibration, WrittenSheet, judged_group, met_by_marks, run_agreement
from skillopt.report.stored import find_run
from skillopt.store.records import RunRecord, TaskRecord
from skillopt.store.store import Store
from skillopt.workflows.marking.findings import ScoredFinding, id_prefix, sample_of, scored_findings
from skillopt.workflows.marking.reading import MarkedRow, is_untouched_sheet, read_marks
from skillopt.workflows.marking.rows import MARK, row_of
from skillopt.workflows.marking.writing import WRITERS

LARGEST_SAMPLE = 300  # so that a sheet of full cells can still be read back


def write_sheet(store_dir: Path, run_id: str | None, path: Path, *, sample: int) -> WrittenSheet:
    encode = WRITERS.get(path.suffix.lower())
    if encode is None:
        raise InputError(f"{path}: a sheet's name must end in one of {', '.join(WRITERS)}, as in marks.xlsx.")
    if sample > LARGEST_SAMPLE:
        raise InputError(f"A sheet holds at most {LARGEST_SAMPLE} rows. Lower --sample.")
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_untouched_sheet(path))):
        raise InputError(
            f"{path} exists, and has marks or other work in it, so it is left as it is. "
            "Read its marks with --labels, or pass another --sheet."
        )
    with Store.existing(store_dir) as store:
        run = find_run(store, run_id)
        findings = scored_findings(store, run.run_id)
        rows = list(_rows(store, run, sample_of(findings, sample)))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(encode(rows))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Pass another --sheet.") from error
    return WrittenSheet(
        run_id=run.run_id, path=str(path), rows=len(rows), findings_in_run=len(findings), scripted=run.scripted
    )


def _rows(store: Store, run: RunRecord, chosen: Sequence[ScoredFinding]) -> Iterator[list[str]]:
    tasks = {task.name: task for task in store.entries(run.run_id, TaskRecord)}
    for finding in chosen:
        trial = store.trial(finding.trial_id)
        assert trial is not None, "a trial is stored before its judgment"
        yield row_of(finding, tasks[finding.task], to_steps(trial.trace))


def compare_marks(store_dir: Path, run_id: str | None, path: Path) -> MarkedCalibration:
    """The sheet names its run. `run_id` can only confirm that."""
    rows = read_marks(path)
    with Store.existing(store_dir) as store:
        run = _run_of(store, run_id, path, rows)
        findings = {finding.id: finding for finding in scored_findings(store, run.run_id)}
    if unknown := next((row for row in rows if row.id not in findings), None):
        raise InputError(
            f"{path}, {unknown.place}: {unknown.id} is no finding of run {run.run_id}, which the sheet is of. "
            "Put the row's id back, or delete the row. Keep the rows of another run in a file of their own."
        )
    marks = {row.id: row.met for row in rows if row.met is not None}
    if not marks:
        raise InputError(f"{path}: no row is marked. Type yes or no in the column {MARK!r}, and save the file.")

    def group(judged: bool) -> tuple[int, list[bool]]:
        ids = [finding.id for finding in findings.values() if finding.result.met == judged]
        return len(ids), [marks[each] != judged for each in ids if each in marks]

    met, not_met = judged_group(*group(True)), judged_group(*group(False))
    misses = [_miss(findings[each]) for each, mark in marks.items() if mark != findings[each].result.met]
    return MarkedCalibration(
        run_id=run.run_id,
        judge=run.config.judge.model,
        marked=len(marks),
        unmarked=len(rows) - len(marks),
        judged_met=met,
        judged_not_met=not_met,
        agreement=run_agreement(met, not_met),
        met_by_marks=met_by_marks(met, not_met),
        met_by_judge=met.in_run / len(findings),
        misses=sorted(misses, key=lambda miss: (not miss.judge_met, miss.task, miss.finding, miss.id)),
        scripted=run.scripted,
        warnings=list(_warnings(rows)),
    )


def _run_of(store: Store, run_id: str | None, path: Path, rows: Sequence[MarkedRow]) -> RunRecord:
    by_prefix = {id_prefix(run.run_id): run for run in store.all(RunRecord)}
    own = next((run for row in rows for prefix, run in by_prefix.items() if row.id.startswith(prefix)), None)
    if own is None:
        raise InputError(
            f"{path}, {rows[0].place}: {rows[0].id} is of no run in {store.root}. "
            "Run from the folder where you wrote the sheet, or pass its --store."
        )
    if run_id is not None and find_run(store, run_id).run_id != own.run_id:
        raise InputError(f"{path} is a sheet of run {own.run_id}, not of {run_id}. Leave out the run's id.")
    return own


def _miss(finding: ScoredFinding) -> JudgeMiss:
    return JudgeMiss(
        id=finding.id,
        task=finding.task,
        trial_id=finding.trial_id,
        finding=finding.result.finding,
        judge_met=finding.result.met,
        reason=finding.result.evidence,
    )


def _warnings(rows: Sequence[MarkedRow]) -> Iterator[str]:
    given, empty = {row.met for row in rows} - {None}, sum(not row.typed for row in rows)
    if empty and len(given) == 1:
        typed, other = ("yes", "no") if True in given else ("no", "yes")
        yield (
            f"Every mark is {typed}, and the sheet has {plural(empty, 'empty row')}, left out of these figures. "
            f"If you meant empty as {other}, they are wrong: type {other} there."
        )
