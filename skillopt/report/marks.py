"""A sheet to mark, and the judge's agreement with its marks, in plain words on stdout."""

from skillopt.core.text import one_line, percent, plural, printable
from skillopt.judge.marks import CONFIDENCE, JudgedGroup, MarkedCalibration, Rate, WrittenSheet

_LONGEST_TEXT = 600
_SCRIPTED = "This run was judged by a scripted model, not a real one."


def print_sheet(sheet: WrittenSheet, labels_command: str) -> None:
    print(f"Wrote {sheet.path}: {sheet.rows} of the {plural(sheet.findings_in_run, 'finding')} of run {sheet.run_id}.")
    print("Open it in a spreadsheet. In its second column, type yes where the finding is met and no where it is not.")
    print(f"The judge's marks are not shown. Save the file, then run:\n\n  {labels_command}")
    if sheet.scripted:
        print(f"\n{_SCRIPTED}")


def print_marked(result: MarkedCalibration) -> None:
    left_out = f" Left out as empty or unsure: {plural(result.unmarked, 'row')}." if result.unmarked else ""
    print(f"Run {result.run_id}: {_plain(result.judge)} against your {plural(result.marked, 'mark')}.{left_out}\n")
    print(f"the judge said  in the run  you marked  you disagree  share ({CONFIDENCE:.0%} interval)")
    for said, group in _groups(result).items():
        print(f"{said:14}  {group.in_run:10,}  {group.marked:10}  {group.wrong:12}  {_rate(group.wrong_rate)}")
    print()
    if result.agreement:
        print("For the whole run, with each of those rows weighed by its size:")
        print(f"  You would agree with the judge on {_rate(result.agreement)} of the findings.")
        print(f"  You would call {_rate(result.met_by_marks)} met. The judge calls {result.met_by_judge:.0%} met.")
    else:
        lacking = next(said for said, group in _groups(result).items() if group.in_run and not group.marked)
        print(f"There is no figure for the whole run: you marked nothing that the judge called {lacking}. Mark more.")
    _print_misses(result)
    for warning in result.warnings:
        print(f"warning: {warning}")
    if result.scripted:
        print(_SCRIPTED)


def _print_misses(result: MarkedCalibration) -> None:
    titles = {True: "Too lenient (the judge: met; you: no)", False: "Too strict (the judge: not met; you: yes)"}
    for judge_met, title in titles.items():
        misses = [miss for miss in result.misses if miss.judge_met == judge_met]
        if misses:
            print(f"\n{title}")
        for miss in misses:
            print(f"- {_plain(miss.task)}: {_plain(miss.finding)}")
            print(f"    its reason: {_plain(miss.reason)}")
            print(f"    {miss.id}, trial {miss.trial_id[:8]}")
    if result.misses:
        print("\nReword a finding that the judge reads otherwise than you, or make it a check. If the misses are")
        print("scattered over many findings, try a stronger judge.model.")
    else:
        print("\nThe judge agrees with every mark. The intervals show how much error so few marks can hide.")


def _groups(result: MarkedCalibration) -> dict[str, JudgedGroup]:
    return {"met": result.judged_met, "not met": result.judged_not_met}


def _rate(rate: Rate | None) -> str:
    return f"{rate.share:.0%} ({rate.ci_low:.0%} to {rate.ci_high:.0%})" if rate else percent(None)


def _plain(text: str) -> str:
    return printable(one_line(text, _LONGEST_TEXT))
