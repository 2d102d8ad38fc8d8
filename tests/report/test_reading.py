"""A reader's ways from a result to its cause, by clicks in a real browser."""

import re
from functools import cache

import pytest

from skillopt.report.html import write_report
from skillopt.store.store import Store
from tests.report import pages
from tests.report.pages import CAUSE, DIAGNOSIS, OWNER, TIME

pytestmark = pytest.mark.slow

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
BOTH_SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
KINDS = [pages.improved, pages.regressed, pages.inconclusive, pages.against_no_skill, pages.unfinished, pages.gate]

IN_VIEW = """element => {
  const box = element.getClientRects()[0];
  return !!box && box.bottom <= innerHeight && element.contains(document.elementFromPoint(box.x + 3, box.y + 5));
}"""
CUT_OFF = """() => [...document.querySelectorAll('td, th, .badge, .tiles dd, .diff div, pre')].filter(each => {
  const box = each.getBoundingClientRect(), frame = each.closest('table, section').getBoundingClientRect();
  return box.width && (box.right > Math.min(frame.right, innerWidth) + 1 || each.scrollWidth > each.clientWidth + 1);
}).map(each => each.textContent)"""
BROKEN_FIGURES = """() => [...document.querySelectorAll('td.n')].filter(cell => {
  const range = document.createRange();
  range.selectNodeContents(cell.firstChild ?? cell);
  return new Set([...range.getClientRects()].map(line => Math.round(line.top))).size > 1;
}).map(cell => cell.textContent)"""


@pytest.fixture(scope="module")
def visit(browser, tmp_path_factory):
    """Opens the report of a kind of run anew. Each is written once."""
    page = browser.new_page()
    page.set_default_timeout(10_000)

    @cache
    def address(kind):
        with Store(tmp_path_factory.mktemp("store")) as store:
            kind(store)
            write_report(store, "run1", store.root / "report.html")
        return (store.root / "report.html").as_uri()

    def opened(kind, screen=DESKTOP):
        page.goto("about:blank")
        page.set_viewport_size(screen)
        page.goto(address(kind))
        return page

    return opened


def in_view(locator):
    """On the screen without scrolling, and not under anything."""
    return locator.evaluate(IN_VIEW)


def rows(table):
    """The cells of those that show."""
    return table.locator("tbody tr:visible").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(c => c.innerText))"
    )


def said(locator):
    return " ".join(locator.inner_text().split())


@BOTH_SCREENS
def test_a_task_opens_its_runs_before_beside_after_with_the_findings_first(visit, screen):
    page = visit(pages.regressed, screen)
    task = page.locator(".runs", has=page.locator("summary b", has_text="checkout"))
    assert not task.locator(".criteria").is_visible()

    page.locator("#tasks").get_by_role("link", name="checkout").click()

    lost = task.locator(".criteria tbody tr").first.locator("td")
    assert in_view(task.locator("summary b").first) and all(map(in_view, lost.all()))
    assert list(map(said, lost.all())) == [
        TIME,
        "met in 9 of 9 The answer does.",
        "met in 0 of 9 The answer leaves it out.",
    ]
    assert lost.nth(1).bounding_box()["y"] == lost.nth(2).bounding_box()["y"]
    before, after = (task.locator(f".column.{side} .answer:visible").bounding_box() for side in ("before", "after"))
    assert (
        before["y"]
        > task.locator(".column.before .reasons:visible").bounding_box()["y"]
        > lost.first.bounding_box()["y"]
    )
    if screen is DESKTOP:
        assert before["x"] + before["width"] < after["x"] and abs(before["y"] - after["y"]) < 50
    task.locator(".after").get_by_text("Conversation").first.click()
    assert task.locator(".after").get_by_text("ERROR disk full").first.is_visible()


@pytest.mark.parametrize("kind", KINDS)
def test_every_link_leads_somewhere_and_every_task_that_ran_has_one(visit, kind):
    page = visit(kind)
    assert (
        page.evaluate("[...document.links].map(a => a.hash).filter(to => !document.getElementById(to.slice(1)))") == []
    )
    page.locator("#tasks table a").first.click()
    assert in_view(page.locator(".runs[open] .criteria th").first)
    linked = set(page.locator("#tasks table a").all_text_contents())
    assert linked == set(page.locator(".runs > summary b").all_text_contents()) - {"tuned"}


def test_each_edit_shows_its_own_lines_and_opens_its_evidence(visit):
    page = visit(pages.improved)
    first, second = page.locator("#change .edit").all()
    assert [said(card.locator("h3")) for card in (first, second)] == ["1 Name outages", "2 Ask for the time"]
    assert "Triage an incident or an outage." in said(first.locator(".added"))
    assert list(map(said, second.locator(".removed, .added").all())) == ["-2. Report.", "+2. Report, with the time."]

    page.locator(".whole summary").click()
    assert page.locator(".whole .mark").all_inner_texts() == ["1", "1", "2", "2"]
    page.locator(".whole .added", has_text="with the time").get_by_role("link").click()
    assert in_view(second.locator("h3"))

    second.get_by_role("link", name="tuned").click()
    run = page.locator(".trial:has(> :target)")
    assert in_view(run.locator("li", has_text=TIME).locator(".unmet"))
    assert in_view(page.locator(".runs[open] > summary b", has_text="tuned"))


def test_rejected_and_refused_edits_show_their_text_and_the_diagnosis(visit):
    page = visit(pages.improved)
    assert page.locator("#change").get_by_text(DIAGNOSIS).first.is_visible()

    page.get_by_role("link", name="The search").click()
    page.get_by_text("2 other edits").click()

    rejected, refused = page.locator("#other-edits .edit").all()
    assert in_view(rejected.locator(".added", has_text="Be brief.")) and in_view(rejected.get_by_text("answers ramble"))
    assert re.search("-3. Guess. .*It guesses.* refused .*not in the file", said(refused))


def test_one_table_has_the_findings_that_were_lost_and_those_missed_most(visit):
    page = visit(pages.regressed)
    page.locator("nav").get_by_role("link", name="Findings").click()
    table = page.locator("#findings table")
    assert [row for row in rows(table) if len(row) > 1][:4] == [
        [f"{TIME} regressed", "checkout", "9 of 9", "0 of 9"],
        [f"{OWNER} regressed", "refund", "9 of 9", "0 of 9"],
        ["The skill stays out.", "poem", "9 of 9", "0 of 9"],
        [OWNER, "login", "0 of 3", "0 of 3"],
    ]
    assert in_view(table.get_by_role("link", name="login").first)

    shown = len(rows(table))
    table.get_by_text("Show all 9").click()
    assert len(rows(table)) == shown + 6
    table.get_by_role("link", name="0 of 9").first.click()
    assert in_view(page.locator(".after .trial:has(> :target) li", has_text=TIME).locator(".unmet"))


def test_an_unfinished_run_has_the_table_of_findings_too(visit):
    found = rows(visit(pages.unfinished).locator("#findings table"))
    assert [row[0] for row in found if len(row) > 1] == [TIME] * 2 + [OWNER] * 2 + [CAUSE] * 2


def test_prompts_on_which_the_skill_did_not_load_are_listed_with_whether_it_should_have(visit):
    page = visit(pages.regressed)
    assert said(page.locator(".tiles div", has_text="Skill loaded")).endswith("needed it, and 9 of 9 that did not")

    page.get_by_role("link", name="Skill loaded").click()

    refund, poem = page.locator("#loading tbody tr").all()
    assert in_view(refund.locator("q")) and in_view(poem.locator("q"))
    assert (
        said(refund)
        == "refund Why is refund down? yes loaded in 9 of 9 right loaded in 0 of 9 missed billing in 9 runs"
    )
    assert said(poem) == "poem Write a poem. no loaded in 0 of 9 right loaded in 9 of 9 unwanted no other skill"
    refund.get_by_role("link", name="missed").click()
    assert in_view(page.locator(".trial:has(> :target)").get_by_text("skill not loaded"))


def test_the_runs_without_a_skill_are_no_failure_to_load(visit):
    assert "always did" in said(visit(pages.against_no_skill).locator("#loading"))


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(pages.improved, "maybe higher"), (pages.regressed, "regressed"), (pages.inconclusive, "maybe lower")],
)
def test_badges_agree_with_the_figures_beside_them_and_are_explained(visit, kind, expected):
    page, seen = visit(kind), set()
    for section in page.locator("#tasks, #dimensions").all():
        explained = section.locator(".terms dt:visible").all_inner_texts()
        for *_, interval, _, badge in rows(section.locator(".changes")):
            low, high = map(float, interval.split(" to ")) if " to " in interval else (0, 0)
            if badge not in ("first runs", "cleared"):
                assert (badge in ("improved", "higher"), badge in ("regressed", "lower")) == (low > 0, high < 0)
                assert badge in explained
            seen.add(badge)
    assert expected in seen
    assert "suspect" not in page.locator("body").inner_text()


def test_no_bound_lies_below_the_lowest_score(visit):
    page = visit(pages.against_no_skill)
    assert rows(page.locator("#scores"))[0][:3] == ["login", "0.33", "0.00"]
    assert page.get_by_text("The lower bound is").is_visible()


@BOTH_SCREENS
def test_a_comparison_names_its_sides_and_takes_neither_for_the_newer(visit, screen):
    page = visit(pages.regressed, screen)
    assert said(page.locator("#sides")) == "A (before) skills/x B (after) v1:skills/x"
    assert all(map(in_view, page.locator("#sides code").all()))
    assert "Prefer A" in said(page.locator("#verdict")) and "earlier" not in said(page.locator("#verdict"))
    page.locator("#tasks").get_by_role("link", name="poem").click()
    assert page.locator(".runs[open] h4 code").all_inner_texts() == ["skills/x", "v1:skills/x"]


@BOTH_SCREENS
def test_the_cost_of_a_use_is_on_the_first_screen_and_says_what_it_covers(visit, screen):
    page = visit(pages.improved, screen)
    use, test = (page.locator(".tiles div", has_text=label) for label in ("Cost per use", "Cost of this test"))
    assert in_view(use) and in_view(test)
    assert said(use) == "Cost per use +78% $0.0100 → $0.0178, without the judge"
    assert said(test).endswith("with the judge and reflection")
    use.get_by_role("link").click()
    assert in_view(page.get_by_text("Cost per use, without the judge"))


def test_the_cost_of_a_skill_is_set_against_that_of_none(visit):
    assert "Cost per use +100% $0.0050 → $0.0100" in said(visit(pages.against_no_skill).locator(".tiles"))


def test_a_gate_compares_only_what_both_sides_ran(visit):
    page = visit(pages.gate)
    assert said(page.locator("#sides")) == "A (before) main B (after) HEAD"
    assert "→" not in said(page.locator(".tiles"))
    assert {len(row) for row in rows(page.locator("#usage table").first)} == {2}
    assert [(row[0], row[-1]) for row in rows(page.locator(".changes"))] == [
        ("triage/checkout", "regressed"),
        ("triage/login", "passed"),
        ("billing/refund", "passed"),
    ]
    assert said(page.locator("#unrun")) == "1 task had no run: billing/unrun."
    assert re.search("skills/triage/SKILL.md .*Find the first error", said(page.locator("#change")))


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_cut_off_on_a_phone_or_a_tablet_and_each_figure_keeps_its_label(visit, kind):
    page = visit(kind, PHONE)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    label = "cell => getComputedStyle(cell, '::before').content"
    assert page.locator("#findings td.n").first.evaluate(label) in ('"A"', '"original"', '"no skill"')
    for width in (390, 840):
        page.set_viewport_size({"width": width, "height": 844})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert (page.evaluate(CUT_OFF), page.evaluate(BROKEN_FIGURES)) == ([], [])
