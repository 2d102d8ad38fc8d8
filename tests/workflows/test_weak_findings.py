"""What `eval --vs-no-skill` says of findings that cannot tell the skill from none."""

import json

from skillopt.core.results import EvalResult, FindingRate
from skillopt.report.html import write_report
from skillopt.report.terminal import print_eval
from skillopt.report.weak_findings import weak_finding_lines, weak_findings
from skillopt.store.store import Store
from skillopt.workflows.findings import met_without_skill, never_met
from tests.support.stored_run import start_run, totals, usage, verdict
from tests.support.world import World


def rates(counts):
    return [
        FindingRate(task="t", text=text, met=met, runs=2, side=side)
        for text, both in counts.items()
        for side, met in zip(("before", "after"), both, strict=True)
        if met is not None
    ]


def eval_result(findings):
    lists = {"met_without_skill": met_without_skill(findings), "never_met": never_met(findings)}
    scores = {"quality": 0.5, "tasks": [], "dimensions": [], "usage": usage(), "vs_no_skill": verdict()}
    return EvalResult(**totals("run1"), **scores, **lists, findings=findings)


def test_only_findings_that_show_nothing_of_the_skill_are_listed():
    counts = {"both": (2, 2), "both, mostly": (2, 1), "lucky": (1, 2), "gained": (0, 2), "lost": (2, 0)}
    found = rates(counts | {"never": (0, 0), "unpaired": (None, 2), "unpaired, never": (None, 0), "unseen": (0, None)})

    assert [each.text for each in met_without_skill(found)] == ["both", "both, mostly"]
    assert [(each.text, each.runs_without) for each in never_met(found)] == [("never", 2), ("unpaired, never", 0)]


def test_the_terminal_and_the_page_list_every_one_as_text_and_say_what_to_do(tmp_path, capsys):
    long = "<b>Names</b> " + "the cause and " * 40 + "its end"
    result = eval_result(rates({f"easy {number}": (2, 2) for number in range(210)} | {long: (0, 0)}))
    print_eval(result)
    with Store(tmp_path / "store") as store:
        start_run(store, kind="eval")
        store.put("run1", result)
        write_report(store, "run1", tmp_path / "report.html")

    said, page = capsys.readouterr().out, (tmp_path / "report.html").read_text()
    assert "Met without the skill too: 210 of 211 findings." in said
    assert said.count("met in 2 of 2 -> 2 of 2") == 210
    assert f"Never met: 1 of 211 findings.\n  met in 0 of 2 -> 0 of 2  t: {long}\nRead the judge's" in said
    easy, _, never = page.partition('id="met-without-skill"')[2].partition('id="never-met"')
    assert easy.count("<td>easy ") == 210
    assert "<code>skillopt draft-tasks --harder</code>" in easy
    assert long.replace("<", "&lt;").replace(">", "&gt;") in never


def test_a_result_that_was_stored_without_the_lists_claims_nothing():
    stored = json.loads(eval_result(rates({"never": (0, 0)})).model_dump_json())
    del stored["met_without_skill"], stored["never_met"]
    result = EvalResult.model_validate(stored)

    assert (weak_findings(result), list(weak_finding_lines(result))) == ([], [])


def test_an_eval_has_the_lists_only_against_no_skill(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, tasks=3)
    monkeypatch.setattr(
        "tests.support.world._answer", lambda spec: f"{spec.trial_id} did-greet" + " did-thank" * bool(spec.text)
    )
    result = world.run("evaluate", vs_no_skill=True)

    assert [each.text for each in result.met_without_skill] == ["It does greet"]
    assert [each.text for each in result.never_met] == ["It does sign"]
    assert world.run("evaluate").never_met is None
