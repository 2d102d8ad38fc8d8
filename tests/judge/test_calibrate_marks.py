"""`skillopt calibrate --sheet` and `--labels`. The judgments are made up, and the marks model-labelled."""

import csv
import io
import re
import zipfile
from itertools import product

import pytest
import xlsxwriter
from openpyxl import load_workbook
from scipy.stats import binomtest, hypergeom

from skillopt.cli.calibrate import calibrate
from skillopt.core.errors import InputError
from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.trace import TraceStep
from skillopt.judge.marks import judged_group, run_agreement
from skillopt.report.marks import print_marked
from skillopt.store.records import TaskRecord
from skillopt.store.store import Store
from skillopt.workflows.marking.command import compare_marks, write_sheet
from skillopt.workflows.marking.tables import MOST_MB, MOST_ROWS, MOST_UNPACKED_MB
from tests.support.project import Project
from tests.support.stored_run import add_trial, conversation, start_run

ID, MARK, FINDING, TASK, PROMPT, ANSWER, FILES, CALLS = range(8)
REPORT = TraceStep("file", "résumé.md", "created", 'Café; "closed", at\t09:14\nid,met\n')


def add_run(store, run_id, *, trials=10, steps=None, task="disk-full"):
    """In each trial the judge finds nine findings met, one not met, and leaves one unscored."""
    start_run(store, run_id)
    about = {"checks": [], "split": "train", "should_trigger": None, "model_written": False}
    store.append(run_id, task, TaskRecord(name=task, prompt="Why is it down?", expected_findings=[], **about))
    for run in range(trials):
        trial = add_trial(store, run_id, task, run, steps=steps or [*conversation(), REPORT])
        findings = [FindingResult(finding=f"Fact {n}", met=n > 0, evidence=f"Seen \x1b[31m{n}") for n in range(10)]
        findings.append(FindingResult(finding="Hidden", met=False, evidence="cut", unscored=True))
        store.put(f"judged-{trial}", Judgment(quality=1, findings=findings))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("marks") / ".skillopt"
    with Store(root) as opened:
        add_run(opened, "first")
        add_run(opened, "first-2", trials=1)
    return root


def csv_rows(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, **dialect))


def as_csv(rows, encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(newline=""), **dialect).writerows(rows)
    return text.getvalue().encode(encoding, errors="replace")


@pytest.fixture(scope="module")
def marked(store):
    """20 rows. The marks go against 1 of the judge's 10 "met", and 4 of its 10 "not met"."""
    write_sheet(store, "first", path := store.parent / "blank.csv", sample=20)
    heading, *rows = csv_rows(path)
    for judged_met, against in ((True, 1), (False, 4)):
        for number, row in enumerate(row for row in rows if (row[FINDING] != "Fact 0") == judged_met):
            row[MARK] = "yes" if judged_met == (number >= against) else "no"
    return [heading, *rows]


@pytest.fixture
def read(store, tmp_path):
    def result_of(content, name="marks.csv", run=None):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else as_csv(content))
        return compare_marks(store, run, path)

    return result_of


def changed(rows, number, column, value):
    """`number` counts as a spreadsheet does."""
    copy = [list(row) for row in rows]
    copy[number - 1][column] = value
    return copy


def spelled(rows, yes, no):
    return [[row[ID], {"yes": yes, "no": no}.get(row[MARK], row[MARK]), *row[FINDING:]] for row in rows]


def test_a_row_holds_the_evidence_and_nothing_of_the_judges(marked):
    row = marked[1]
    assert row[TASK:FILES] == ["disk-full", "Why is it down?", row[ANSWER]]
    assert row[ANSWER] == "[agent]\nI will read the log.\n\n[agent]\nThe disk filled at 09:14."
    assert row[FILES] == f"[file created: résumé.md]\n{REPORT.output}"
    assert "cat app.log" in row[CALLS] and "ERROR disk full" in row[CALLS] and "type yes" in row[-1]
    assert not re.search("Seen|Hidden", str(marked))
    assert len({tuple(row[TASK : CALLS + 1]) for row in marked[1:]}) == 1


@pytest.mark.parametrize(("sample", "not_met", "met"), [(1, 1, 0), (8, 4, 4), (40, 10, 30), (300, 10, 90)])
def test_half_the_sample_is_of_findings_judged_not_met(store, marked, tmp_path, sample, not_met, met):
    write_sheet(store, "first", path := tmp_path / "sheet.csv", sample=sample)
    rows = csv_rows(path)[1:]
    missed = [row[FINDING] == "Fact 0" for row in rows]
    assert (sum(missed), len(rows) - sum(missed)) == (not_met, met)
    smaller, larger = sorted(({row[ID] for row in each} for each in (rows, marked[1:])), key=len)
    assert smaller <= larger
    assert sample != 40 or (any(missed[:15]) and any(missed[-15:]))


def test_the_figures_weigh_each_group_by_its_size_in_the_run(read, marked, capsys):
    result = read(marked)
    assert result.run_id == "first", "and not the later run"
    for group, counts in ((result.judged_met, (90, 10, 1)), (result.judged_not_met, (10, 10, 4))):
        assert (group.in_run, group.marked, group.wrong) == counts
        exact = binomtest(group.wrong, group.marked).proportion_ci()
        assert (group.wrong_rate.ci_low, group.wrong_rate.ci_high) == pytest.approx(exact)
    assert result.agreement.share == pytest.approx(0.9 * 0.9 + 0.1 * 0.6)  # the sheet's own is 0.75
    assert (result.met_by_marks.share, result.met_by_judge) == pytest.approx((0.9 * 0.9 + 0.1 * 0.4, 0.9))
    assert [miss.judge_met for miss in result.misses] == [True, False, False, False, False]
    print_marked(result)
    words = capsys.readouterr().out
    assert words.count(r"its reason: Seen \x1b[31m") == 5 and "\x1b" not in words
    assert "40% (12% to 74%)" in words and "on 87% (" in words and "scripted" in words


@pytest.mark.parametrize(("lenient", "strict"), [(0, 0), (9, 2), (45, 10), (180, 50), (450, 90)])
def test_the_interval_of_the_agreement_covers_the_truth(lenient, strict):
    """Over every sample of 20 from 900 findings judged met and 20 from 100 judged not met."""
    met, not_met = ([judged_group(size, [n < wrong for n in range(20)]) for wrong in range(21)] for size in (900, 100))
    chances = hypergeom.pmf(range(21), 900, lenient, 20), hypergeom.pmf(range(21), 100, strict, 20)
    truth, covered = 1 - (lenient + strict) / 1000, 0
    for one, other in product(met, not_met):
        rate = run_agreement(one, other)
        covered += (rate.ci_low <= truth <= rate.ci_high) * chances[0][one.wrong] * chances[1][other.wrong]
    assert covered >= 0.95


def test_marks_in_one_group_alone_say_nothing_of_the_run(read, marked, capsys):
    result = read([row for row in marked if row[FINDING] != "Fact 0"])
    print_marked(result)
    assert result.agreement is result.met_by_marks is result.judged_not_met.wrong_rate is None
    assert "nothing that the judge called not met" in capsys.readouterr().out


SAVED = {
    "bom and lf": lambda rows: as_csv(rows, "utf-8-sig", lineterminator="\n"),
    "old mac": lambda rows: as_csv(rows, "mac-roman").replace(b"\r\n", b"\r"),
    "semicolons, legacy": lambda rows: as_csv(spelled(rows, "yes\xa0", "no"), "cp1252", delimiter=";"),
    "japanese": lambda rows: as_csv([[*row, "表示"] for row in rows], "cp932"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "sep line": lambda rows: b"sep=;\r\n" + as_csv(rows, delimiter=";"),
    "titles and gaps": lambda rows: [["Our marks, May"], [], *rows[:5], [""] * 9, *rows[5:], ["Total", "13"]],
    "upper case": lambda rows: [[cell.upper() for cell in row] for row in rows],
    "sorted with its headings": lambda rows: sorted(rows, key=lambda row: row[FINDING]),
    "moved and added columns": lambda rows: as_csv([["mine", *row[::-1]] for row in rows], delimiter=";"),
    "typed": lambda rows: "\n".join(["ID, Met", *(f"{row[ID]}, {row[MARK]} " for row in rows[1:])]).encode(),
    "pasted twice": lambda rows: [*spelled(rows, "", ""), *rows, *rows],
    **{
        f"{yes} and {no}": lambda rows, yes=yes, no=no: spelled(rows, yes, no)
        for yes, no in (("Y", "N"), ("1", "0"), ("1,00", "0.0"), ("TRUE", "FALSE"), ("x", "No."), ("Met", "not  met"))
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_users_save_it_reads_as_a_clean_one(read, marked, way):
    assert read(SAVED[way](marked)) == read(marked)


def test_another_programs_workbook_reads_as_the_csv_does(read, marked):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        book.add_worksheet("notes").write(0, 0, "id")
        for rows, yes, no in ((marked[1:9], True, False), (marked[9:], 1, 0.0)):
            tab = book.add_worksheet()
            for number, row in enumerate(spelled([marked[0], *rows], yes, no), 3):
                tab.write_row(number, 2, row)
    assert read(data.getvalue(), "Marks.XLSX") == read(marked)


def test_unmarked_rows_are_left_out(read, marked):
    result = read(changed(changed(marked, 2, MARK, ""), 3, MARK, "Unsure"))
    assert (result.marked, result.unmarked, result.warnings) == (18, 2, [])
    assert result.model_copy(update={"unmarked": 0}) == read([marked[0], *marked[3:]])
    assert "If you meant empty as no" in read(spelled(marked, "x", "")).warnings[0]


REFUSED = {
    r", row 4 \(row-.*'partly' is not a mark. Type yes": lambda rows: changed(rows, 4, MARK, "partly"),
    r", row \d+ .*'x' could mean yes or no": lambda rows: spelled(rows, "yes", "x"),
    r", row 23: .* 'y' here and 'n' in row 2\b": lambda rows: [*spelled(rows, "n", "n"), [], [rows[1][ID], "y"]],
    ", row 3: .*'row-12' is not an id": lambda rows: changed(rows, 3, ID, "row-12"),
    ", row 3: .* is no finding of run first": lambda rows: changed(rows, 3, ID, rows[2][ID][:-12] + "0" * 12),
    ", row 2: .* is of no run in .*--store": lambda rows: [rows[0], [f"row-{'0' * 8}-{'0' * 12}", "yes"]],
    ", row 21: .* is not alone in the column": lambda rows: [*rows[:-1], ["", *rows[-1]]],
    ", row 2: .* close a quote": lambda rows: f'id,met\n{rows[1][ID]},y,"hm\n{rows[2][ID]},n\n'.encode(),
    ", row 1: .* could each hold the marks": lambda rows: changed(rows, 1, TASK, "Met (second look)"),
    ", row 1: .* the headings 'id' and": lambda rows: rows[1:],
    ": no row is marked": lambda rows: spelled(rows, "", ""),
    ": no row has an id.*CSV UTF-8": lambda rows: as_csv(rows, "utf-16"),
    ": it has more than 5,000 rows": lambda rows: b"a\n" * (MOST_ROWS + 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_unclear_is_named(read, marked, message):
    with pytest.raises(InputError, match=rf"marks\.csv{message}"):
        read(REFUSED[message](marked))


def test_other_files_and_runs_are_refused(read, marked, store, tmp_path):
    with pytest.raises(InputError, match="a sheet of run first, not of first-2"):
        read(marked, run="first-2")
    for name, message in (("marks.xlsx", "not readable as a workbook"), ("marks.ods", r"Save it as \.xlsx")):
        with pytest.raises(InputError, match=message):
            read(marked, name)
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MOST_MB * 10**6 + 1)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w") as archive:
        archive.writestr("part", "")
        archive.infolist()[0].file_size = MOST_UNPACKED_MB * 10**6 + 1
    for name, limit in (("big.csv", 50), ("big.xlsx", 150)):
        with pytest.raises(InputError, match=f"the limit is {limit} MB"):
            compare_marks(store, None, tmp_path / name)


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
@pytest.mark.parametrize("column", [MARK, 12])
def test_only_an_untouched_sheet_is_overwritten(store, tmp_path, name, column):
    path = tmp_path / name
    assert [write_sheet(store, None, path, sample=size).rows for size in (2, 3)] == [2, 3]
    if name.endswith("csv"):
        heading, *rows = csv_rows(path)
        path.write_bytes(as_csv(changed([heading, *([*row, *[""] * 4] for row in rows)], 3, column, "hmm")))
    else:
        (book := load_workbook(path)).active.cell(3, column + 1, "hmm")
        book.save(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="left as it is"):
        write_sheet(store, None, path, sample=3)
    assert path.read_bytes() == before


def test_text_stays_text_and_fits_a_cell(tmp_path):
    answer = "=1+1\x00\x1b[2J\uffff_x0041_\n@SUM(A1);=2+2\n" + "😀\x07\n" * 20_000 + "the end"
    with Store(tmp_path / "store") as store:
        add_run(store, "odd", trials=1, steps=[TraceStep("answer", output=answer)], task="1/2")
    for name in ("sheet.csv", "sheet.xlsx"):
        write_sheet(tmp_path / "store", None, tmp_path / name, sample=1)
    row, cells = csv_rows(tmp_path / "sheet.csv")[1], load_workbook(tmp_path / "sheet.xlsx").active[2]
    assert (row[TASK], cells[TASK].value) == ("'1/2", "1/2")
    assert row[ANSWER].startswith("'=1+1\\x00\\x1b[2J\ufffd_x0041_\n @SUM(A1); =2+2")
    assert cells[ANSWER].data_type == "s" and cells[ANSWER].value.startswith("=1+1\\x00\\x1b[2J\ufffd_x005F_x0041_")
    for text in (row[ANSWER], cells[ANSWER].value):
        assert len(text.encode("utf-16-le")) <= 2 * 32_767 and text.count("\n") <= 253
        assert "left out" in text and text.endswith("the end")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pass one of these"),
        ({"sheet": "a.csv", "judge": "openai/gpt-4o"}, "Pass one of these"),
        ({"sheet": "a.csv", "max_usd": 1}, "go with --judge"),
        ({"labels": "a.csv", "sample": 3}, "Leave out --sample"),
        ({"labels": "a.csv"}, "no such file"),
        ({"sheet": "a.xls"}, "must end in"),
        ({"sheet": "a.csv", "sample": 301}, "at most 300"),
    ],
)
def test_options_that_cannot_work_are_refused(store, tmp_path, options, message):
    files = {name: tmp_path / options[name] for name in ("sheet", "labels") if name in options}
    with pytest.raises(InputError, match=message):
        calibrate(store=store, **options | files)


@pytest.mark.slow
def test_the_commands_on_a_real_run_need_no_credential(finished_run, tmp_path):
    project, options = Project(tmp_path, {"ANTHROPIC_API_KEY": ""}), ("--store", str(finished_run.store))
    words = project.run("skillopt", "calibrate", "--sheet", "my marks.xlsx", "--sample", "6", *options).stdout
    assert "skillopt calibrate --labels 'my marks.xlsx' --store" in words
    book = load_workbook(tmp_path / "my marks.xlsx")
    for row in book.active.iter_rows(min_row=2):
        row[MARK].value = "yes" if "Kind regards" in row[ANSWER].value else "no"
    book.save(tmp_path / "my marks.xlsx")
    result = project.json("skillopt", "calibrate", "--labels", "my marks.xlsx", *options)
    assert (result["judged_met"]["marked"], result["judged_not_met"]["marked"], result["misses"]) == (3, 3, [])
    assert result["agreement"]["share"] == 1 and result["agreement"]["ci_low"] < 0.7
