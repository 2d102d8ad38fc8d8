"""What was tested is what is claimed, written out and applied. The model is scripted."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

import skillopt
from skillopt.core.figures import EvaluationStats
from skillopt.core.results import OptimizeResult
from skillopt.demo.server import ModelServer, Step
from skillopt.farm.farm import Farm
from skillopt.store.records import RunRecord
from skillopt.store.store import Store
from skillopt.targets.skill import SkillTarget
from skillopt.workflows.arguments import Arguments
from skillopt.workflows.inputs import load_inputs
from skillopt.workflows.output import write_output
from skillopt.workflows.pairing import read_pair
from skillopt.workflows.request import RunRequest
from skillopt.workflows.retest import Retest, find_retest
from tests.support.project import RULE, SIGN_OFF, SKILL, Project, make_project, role, script, served_by
from tests.support.stored_run import finish_run, start_run_on
from tests.support.user_files import refusal_of, write

CHAT = {"agent": "chat", "model": "openai/gpt-4o", "sandbox": "auto"}
HELD_OUT_FINDING = "Thanks the customer for order 4471 in the first line"
TONE = "Be warm.\n"


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    """A run on a draft that has a report.html of its own, while its owner edits and adds references."""
    root = tmp_path_factory.mktemp("whole")

    def model(request):
        if role(request) == "agent":
            write(root / "greeter/references/tone.md", "Edited during the run.\n")
            write(root / "greeter/references/late.md", "Added during the run.\n")
            return "Hello." + f" {SIGN_OFF}." * (RULE in request.system)
        if role(request) != "reflection":
            return script(request)
        note = {"evidence": "No closing.", "hypothesis": "It helps.", "dimension": "", "summary": "Close politely"}
        edits = [
            {"file": "references/closing.md", "op": "create", "target": "", "text": f"{RULE}\n- {HELD_OUT_FINDING}."},
            {"file": "references/tone.md", "op": "insert_after", "target": "", "text": "See closing.md."},
        ]
        return Step(data={"diagnosis": "Abrupt.", "changes": [note | {"edit": edit} for edit in edits]})

    with ModelServer(model) as server:
        settings = {
            "runner": CHAT,
            "budget": {"max_trials": 24},
            "search": {"width": 1},
            "skillopt": {"max_iterations": 1},
        }
        project = make_project(root, server, settings=settings)
        suite = json.loads((project.skill / "evals/evals.json").read_text())
        suite["evals"][1] |= {"split": "test", "expected_findings": [HELD_OUT_FINDING]}
        write(project.skill / "evals/evals.json", suite)
        for path, text in {
            "draft.md": SKILL + "A draft.\n",
            "report.html": "<p>Mine.",
            "references/tone.md": TONE,
        }.items():
            write(project.skill / path, text)
        printed = project.run("skillopt-run", "greeter/draft.md", "--guidance", "Stay formal.").stdout
    return project, printed, server.requests


@pytest.mark.slow
def test_the_search_reads_no_held_out_task_not_even_to_refuse_an_edit(whole_run):
    project, _, requests = whole_run
    (reflection,) = (request for request in requests if role(request) == "reflection")
    assert "Stay formal." in reflection.text and "4471" not in reflection.text and "number 1" not in reflection.text
    assert {each["status"] for each in project.benchmark()["hypotheses"]} == {"supported"}
    with Store(project.store) as store:
        searched = store.entries(project.benchmark()["run_id"], EvaluationStats)
    assert {stats.overfit_penalty for stats in searched} == {0}


@pytest.mark.slow
def test_the_output_holds_the_tested_bytes(whole_run):
    project, printed, _ = whole_run
    result = project.benchmark()
    assert (result["verdict"]["outcome"], result["verdict"]["scope"]) == ("improved", "held_out")
    written = SkillTarget().read(project.out / "SKILL.md")[0]
    assert (written.digest, written.id) == (result["proof"]["after"], result["finalist"])
    assert sorted(written.manifest.hashes) == ["references/closing.md", "references/tone.md", "report.html"]
    assert (project.out / "references/tone.md").read_text() == TONE + "See closing.md.\n"
    assert (project.out / "report.html").read_text() == "<p>Mine."
    assert "skillopt-report.html" in printed and "closing.md" in (project.out / "skillopt-report.html").read_text()
    assert (project.out / "evals/evals.json").is_file()


@pytest.mark.slow
def test_apply_names_what_was_edited_during_the_run(whole_run):
    assert "(references/late.md, references/tone.md)" in whole_run[0].run("skillopt", "apply", expect=1).stderr


@pytest.fixture
def copied_run(finished_run, tmp_path, monkeypatch):
    project = Project(shutil.copytree(finished_run.root, tmp_path / "copy"))
    monkeypatch.chdir(project.root)
    return project


def upgrade_the_reflection_prompt(monkeypatch):
    monkeypatch.setattr(SkillTarget, "paragraph", "A later release words this better.")


class NeedsTheFarm(Exception):
    pass


def refuse_the_farm(monkeypatch):
    def start(_):
        raise NeedsTheFarm

    monkeypatch.setattr(Farm, "start", start)


def test_after_an_upgrade_a_result_stands_and_a_new_search_is_a_later_attempt(copied_run, monkeypatch):
    upgrade_the_reflection_prompt(monkeypatch)
    refuse_the_farm(monkeypatch)
    with Store(copied_run.store) as store:
        (stored,) = store.all(OptimizeResult)
        again = skillopt.optimize(progress=False)
        assert (again.run_id, again.verdict, again.spent_now_usd) == (stored.run_id, stored.verdict, 0)
        with pytest.raises(NeedsTheFarm):
            skillopt.optimize(fresh=True, progress=False)
        assert store.all(OptimizeResult) == [stored]
        assert [(run.run_id == stored.run_id, run.attempt) for run in store.all(RunRecord)] == [(True, 1), (False, 2)]


@pytest.mark.slow
def test_after_an_upgrade_an_unfinished_run_is_taken_over_with_its_trials(copied_run, monkeypatch):
    with Store(copied_run.store) as store:
        (stored,) = store.all(OptimizeResult)
        store.remove(OptimizeResult, stored.run_id)
    refuse_the_farm(monkeypatch)
    upgrade_the_reflection_prompt(monkeypatch)
    with ModelServer(script) as server, patch.dict(os.environ, server.environment()):
        result = skillopt.optimize(progress=False)
    assert (result.run_id, result.verdict, result.trials.executed) == (f"{stored.run_id}-2", stored.verdict, 0)
    assert set(map(role, server.requests)) == {"reflection"}


@pytest.fixture
def unproven(tmp_path, monkeypatch):
    """A project whose run ended inconclusive, and `finalist/`, which holds that run's finalist."""
    monkeypatch.chdir(tmp_path)
    project = make_project(tmp_path, settings={"runner": CHAT})
    write("greeter/references/tone.md", TONE)
    with Store(project.store) as store:
        finish_run(store, start_run_on(store, load_inputs()), finalist=SKILL + "- Be brief.\n", outcome="inconclusive")
    write(shutil.copytree("greeter", Path("finalist")) / "SKILL.md", SKILL + "- Be brief.\n")
    return project


def retest(project, *overrides, digest="", **sides):
    inputs, after = read_pair(Path("greeter"), Path("finalist"), Arguments(overrides=overrides), **sides)
    with Store(project.store) as store:
        return find_retest(store, inputs, after, digest)


def test_a_comparison_proves_a_finalist_only_on_its_tasks_and_models(unproven):
    assert (
        retest(unproven) == retest(unproven, "optimization.runs_per_task=9", "budget.max_usd=50") == Retest(2, "run1")
    )
    easier = write(
        "easier.json", [{"name": "greet-0", "prompt": "Hi.", "checks": [{"type": "contains", "value": "H"}]}]
    )
    others = {
        "the agent's model": [
            retest(unproven, "runner.model=openai/o3"),
            retest(unproven, set_b=["runner.model=openai/o3"]),
        ],
        "the judge": [retest(unproven, "judge.model=openai/o3")],
        "the tasks": [retest(unproven, f"evals={easier}")],
        "the project": [retest(unproven, digest="another")],
    }
    for why, found in others.items():
        assert all((each.run_id, each.attempt) == (None, 2) and why in each.warning for each in found)


@pytest.mark.slow
def test_a_gain_from_another_reference_file_does_not_prove_the_finalist(unproven):
    write("finalist/references/tone.md", RULE)
    with ModelServer(lambda request: SIGN_OFF if RULE in request.system else "Hello.") as server:
        unproven.env = served_by(server)
        compared = unproven.json("skillopt", "compare", "greeter", "finalist", "--set", "optimization.runs_per_task=4")
    assert compared["verdict"]["outcome"] == "improved"
    digests = [SkillTarget().read(Path(name, "SKILL.md"))[0] for name in ("greeter", "finalist")]
    proof = compared["proof"]
    assert [proof["before"], proof["after"]] == [replace(each, name="greeter").digest for each in digests]
    assert (proof["models"]["after"], proof["retests"]) == ("openai/gpt-4o", None)
    assert "unproven" in unproven.run("skillopt", "apply", expect=1).stderr


def test_an_unproven_finalist_of_several_files_is_written_whole_and_can_be_retested(unproven):
    inputs = load_inputs()
    with Store(unproven.store) as store:
        run = start_run_on(store, inputs, "run2")
        result = finish_run(store, run, finalist=SKILL, files={"references/tone.md": RULE}, outcome="inconclusive")
        write_output(inputs, result, store)
        pair = read_pair(Path("greeter"), unproven.out / "SKILL.candidate", Arguments())
        assert find_retest(store, *pair, "").run_id == "run2"
    assert (unproven.out / "references/tone.md").read_text() == TONE
    assert "The unproven finalist is" in read_pair(Path("greeter"), unproven.out, Arguments())[0].warnings[-1]


@pytest.mark.parametrize("lone", ["edited/SKILL.md", "v2.md"])
@pytest.mark.parametrize("side", ["A", "B"])
def test_a_lone_file_takes_the_other_sides_files_and_the_output_says_so(unproven, lone, side):
    write(lone, SKILL + RULE)
    inputs, after = read_pair(*map(Path, (lone, "greeter") if side == "A" else ("greeter", lone)), Arguments())
    whole, alone = (after, inputs.artifact) if side == "A" else (inputs.artifact, after)
    assert alone == replace(whole, text=SKILL + RULE) and (whole.name, len(whole.files), len(inputs.tasks)) == (
        "greeter",
        1,
        2,
    )
    assert inputs.warnings[-1].startswith(f"{side} is a lone file") and "references/tone.md" in inputs.warnings[-1]


def test_a_folder_is_compared_as_it_is_and_what_it_lacks_is_named(unproven):
    inputs, after = read_pair(Path("greeter"), write("bare/SKILL.md", SKILL).parent, Arguments())
    assert (after.files, inputs.warnings[-1]) == ((), "B runs without these files of A's: references/tone.md.")


@pytest.mark.slow
def test_two_models_get_a_paired_test(tmp_path):
    def only_opus_signs_off(request):
        return SIGN_OFF if "opus" in request.model else "Hello."

    with ModelServer(only_opus_signs_off) as server:
        project = make_project(tmp_path, server, tasks=1, settings={"optimization": {"runs_per_task": 4}})
        sides = [
            "--set-a",
            "runner.agent=chat",
            "--set-a",
            "runner.model=openai/gpt-4o",
            "--set-b",
            "runner.model=opus",
        ]
        result = project.json("skillopt", "compare", "greeter", "greeter", *sides)
    assert (result["verdict"]["outcome"], result["verdict"]["gain"]) == ("improved", 1)
    assert result["models"] == {"agent": "openai/gpt-4o", "agent_b": "opus"}
    assert sorted(request.protocol for request in server.requests) == ["anthropic"] * 4 + ["openai"] * 4
    assert not any("identical" in warning for warning in result["warnings"])


def test_only_the_agent_may_differ_between_the_sides(unproven):
    assert "--set" in refusal_of(read_pair, Path("greeter"), Path("greeter"), Arguments(), set_b=["judge.model=none"])


def test_a_draft_in_the_skills_folder_is_no_part_of_the_other_side(unproven):
    inputs, after = read_pair(Path("greeter"), write("greeter/SKILL.new.md", SKILL + RULE), Arguments())
    assert (after, inputs.warnings) == (replace(inputs.artifact, text=SKILL + RULE), ())


@pytest.mark.parametrize(("path", "kind"), [("CLAUDE.md", "instructions"), (".claude/agents/x.md", "subagent")])
def test_a_copy_of_a_file_is_tested_as_what_the_original_is(unproven, path, kind):
    inputs, _ = read_pair(write("old.md", SKILL), write(path, SKILL + RULE), Arguments(evals="greeter/evals"))
    assert (inputs.target.kind, inputs.artifact.text) == (kind, SKILL)


def test_a_comparison_of_two_servers_is_not_that_of_two_others(unproven):
    def variant(first, second):
        sides = ([f"runner.api_base=http://127.0.0.1:{port}"] for port in (first, second))
        inputs, after = read_pair(Path("greeter"), Path("greeter"), Arguments(), *sides)
        return RunRequest("compare", inputs, unproven.store, False, False, after=after).variant

    assert variant(1, 2) != variant(2, 1) != variant(1, 1) == variant(2, 2)
