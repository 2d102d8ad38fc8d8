"""The report in a real browser."""

import pytest

from skillopt.report.html import write_report
from skillopt.store.store import Store
from tests.support.stored_run import ORIGINAL, add_trial, conversation, finish_run, stored_optimization

pytestmark = pytest.mark.slow

MARKUP = '</pre><script>document.title="run"</script><img src="http://127.0.0.1:9/x.png"><h1>large</h1>'
UNBROKEN = "w" * 400
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("store")) as store:
        tasks = ["disk-full", MARKUP, UNBROKEN]
        run = stored_optimization(store, tasks=tasks, steps=conversation(output=MARKUP, answer=UNBROKEN))
        finish_run(store, run, tasks=tasks, finalist=ORIGINAL + UNBROKEN, hypothesis=UNBROKEN, summary=UNBROKEN)
        write_report(store, "run1", store.root / "report.html")
    return (store.root / "report.html").as_uri()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 1200), ("light", 360)])
def test_the_page_is_quiet_safe_and_fits(browser, report, scheme, width):
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.goto(report)
    page.evaluate(OPEN_ALL)

    assert (requests, complaints) == ([report], [])
    assert page.locator(".step.tool pre").get_by_text(MARKUP).first.is_visible()
    assert page.locator("h1").all_inner_texts() == ["triage"]
    assert page.locator("script, img").count() == 0
    assert page.locator("#tasks").get_by_role("link", name=MARKUP).is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    def red(selector, style):
        colour = page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{style}")
        return int(colour.removeprefix("rgb(").split(",")[0])

    assert (red("body", "backgroundColor") < 60) == (scheme == "dark")
    assert abs(red("svg text", "fill") - red("figure", "backgroundColor")) > 150


def test_a_report_of_three_thousand_long_trials_opens(browser, tmp_path):
    with Store(tmp_path) as store:
        stored_optimization(store)
        steps = conversation(output="a line of a log\n" * 3000)
        for number in range(3000):
            add_trial(store, "run1", f"task-{number % 30}", number, steps=steps)
        write_report(store, "run1", tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 12_000_000
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    task = page.locator("#trials .box").last
    task.locator("summary").first.click()
    assert task.locator(".answer").first.inner_text().endswith("The disk filled at 09:14.")
