"""Which skills and tasks a change calls for, in real git repositories."""

import shutil
import subprocess
from pathlib import Path

import pytest

from skillopt.core.errors import InputError
from tests.support.repository import PLUGIN, SHARED, case, skill_text


def touched(plan):
    return {skill.name: (skill.change, skill.tasks_to_run) for skill in plan.skills}


def test_a_reference_file_touches_its_skill_alone_committed_or_not(repository, plan):
    repository.break_rule("topic02")
    assert touched(plan()) == {"topic02": ("edited", 2)}
    repository.commit()
    (subject,) = plan().subjects
    rules = [side.artifact.components["references/rules.md"] for side in (subject.before, subject.after)]
    assert ["order number" in text for text in rules] == [True, False]


def test_files_that_no_trial_gets_touch_nothing_and_the_base_is_not_checked_out(repository, plan):
    repository.write("docs/old.txt", "To be deleted.")
    repository.write(f"{PLUGIN}/shared/unused.md", "No skill refers to this.")
    repository.replace(
        repository.folder("topic02") / "SKILL.md", "answer.", "answer. Call the API as topic01 does. See plugin.json."
    )
    repository.replace("evals/topic02/evals.json", "letter about", "README.md about")
    repository.settle()
    repository.write("README.md", "New words.")
    repository.write(f"{PLUGIN}/shared/unused.md", "Still none.")
    repository.replace(f"{PLUGIN}/.claude-plugin/plugin.json", "1.0.0", "1.0.1")
    (repository.root / "docs/old.txt").unlink()
    found = plan()
    assert (touched(found), found.change.base_folder.exists()) == ({}, False)
    repository.break_rule("topic01")
    assert list(touched(plan())) == ["topic01"]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_shared_file_touches_the_skills_that_refer_to_it(repository, plan, is_deleted):
    (repository.root / SHARED).unlink() if is_deleted else repository.write(SHARED, "Other words.")
    found = plan()
    assert {skill.name: skill.files for skill in found.skills} == {"topic00": [SHARED], "topic01": [SHARED]}


def test_a_plugins_file_is_found_through_another_or_by_its_name_alone(repository, plan):
    repository.write(SHARED, "See [the tone](tone.md).")
    repository.write(f"{PLUGIN}/shared/tone.md", "Be kind.")
    repository.write(f"{PLUGIN}/bin/look-up", "#!/bin/sh\n")
    repository.replace(repository.folder("topic02") / "SKILL.md", "answer.", "answer. Run look-up.")
    repository.settle()
    repository.write(f"{PLUGIN}/shared/tone.md", "Be curt.")
    assert list(touched(plan())) == ["topic00", "topic01"]
    repository.settle()
    repository.write(f"{PLUGIN}/bin/look-up", "#!/bin/sh\nexit 1\n")
    assert list(touched(plan())) == ["topic02"]


def test_what_the_base_has_gained_since_is_no_part_of_the_change(repository, plan):
    repository.git("checkout", "--quiet", "main")
    repository.break_rule("topic00")
    repository.commit()
    repository.git("checkout", "--quiet", "change")
    assert touched(plan()) == {}


def test_a_change_to_tasks_runs_the_new_and_different_ones_and_names_the_rest(repository, plan):
    first, second = repository.cases("topic00")
    kept, gone = case("kept", "topic00", "thank you"), case("gone", "topic00", "thank you")
    repository.set_cases("topic00", first, second, kept, gone)
    repository.settle()
    weaker = first | {"checks": first["checks"][:1]}
    repository.set_cases("topic00", weaker, second | {"prompt": "Other words."}, kept, case("added", "topic00", "hi"))
    found = plan()
    (skill,), (subject,) = found.skills, found.subjects
    assert (skill.added_tasks, skill.removed_tasks, skill.changed_tasks) == (["added"], ["gone"], ["second"])
    assert [(each.task, each.lost) for each in skill.weakened_tasks] == [("first", ["check contains: kind regards"])]
    assert ([task.name for task in subject.after.tasks], subject.before) == (["first", "second", "added"], None)


def test_tasks_that_are_only_renumbered_have_not_changed(repository, plan):
    def numbered(*cases):
        return [{"id": number, **each, "name": None} for number, each in enumerate(cases, 1)]

    cases = repository.cases("topic02")
    repository.set_cases("topic02", *numbered(*cases))
    repository.settle()
    repository.set_cases("topic02", *numbered(case("new", "topic02", "hello"), *cases))
    (skill,) = plan().skills
    assert (skill.added_tasks, skill.removed_tasks, skill.weakened_tasks, skill.changed_tasks) == (["1"], [], [], [])


def test_a_fixture_far_from_the_evals_changes_its_task_and_a_lost_one_is_refused(repository, plan):
    first, second = repository.cases("topic02")
    repository.write("samples/order.txt", "Order 1")
    repository.set_cases("topic02", first | {"files": ["samples/order.txt"]}, second)
    repository.settle()
    repository.write("samples/order.txt", "Order 2")
    assert [skill.changed_tasks for skill in plan().skills] == [["first"]]
    (repository.root / "samples/order.txt").unlink()
    with pytest.raises(InputError, match=r"topic02: .*order\.txt.*--skip-broken"):
        plan()


def test_deleted_evals_and_a_deleted_skill_are_named(repository, plan):
    shutil.rmtree(repository.root / "evals/topic01")
    shutil.rmtree(repository.folder("topic02"))
    found = plan()
    assert touched(found) == {"topic01": ("tasks", 0), "topic02": ("removed", 0)}
    assert [skill.removed_tasks for skill in found.skills] == [["first", "second"]] * 2


def test_a_renamed_skill_is_compared_with_what_it_was_and_a_new_one_with_nothing(repository, plan):
    repository.folder("topic02").rename(repository.folder("refunds"))
    (repository.root / "evals/topic02").rename(repository.root / "evals/refunds")
    for path in (repository.folder("refunds") / "SKILL.md", "evals/refunds/evals.json"):
        repository.replace(path, "topic02", "refunds")
    repository.add_skill("fresh")
    repository.write(repository.folder("fresh") / "SKILL.md", "---\nname: fresh\ndescription: New.\n---\nA\nB\nC\nD\n")
    found = plan()
    assert touched(found) == {"fresh": ("new", 2), "refunds": ("renamed", 2)}
    assert found.skills[1].renamed_from == f"{PLUGIN}/skills/topic02"
    fresh, renamed = found.subjects
    assert fresh.before is None
    assert [side.tasks[0].prompt[-8:] for side in (renamed.before, renamed.after)] == ["topic02.", "refunds."]
    assert touched(plan(repository.folder("refunds"))) == {"refunds": ("renamed", 2)}


def test_a_new_description_runs_the_prompts_that_it_could_take_from_siblings(repository, plan):
    triggers = [{"name": f"t{n}", "prompt": f"Prompt {n}", "should_trigger": bool(n)} for n in range(2)]
    repository.set_cases("topic01", *repository.cases("topic01"), *triggers)
    repository.settle()
    repository.write(repository.folder("topic02") / "SKILL.md", skill_text("topic02", topic="everything"))
    found = plan()
    assert touched(found) == {"topic01": ("neighbour", 1), "topic02": ("edited", 2)}
    assert [task.name for task in found.subjects[0].before.tasks] == ["t1"]
    assert touched(plan(repository.folder("topic01"))) == {"topic01": ("neighbour", 1)}
    repository.settle()
    repository.replace(repository.folder("topic02") / "SKILL.md", "answer.", "reply.")
    assert list(touched(plan())) == ["topic02"]


def test_unreadable_evals_stop_the_gate_only_if_the_change_is_at_fault(repository, plan):
    repository.write("evals/topic01/evals.json", "{ broken")
    with pytest.raises(InputError, match=r"evals/topic01/evals\.json"):
        plan()
    repository.settle()
    repository.break_rule("topic02")
    assert list(touched(plan())) == ["topic02"]
    repository.write(SHARED, "Other words.")
    with pytest.raises(InputError, match=r"evals/topic01/evals\.json"):
        plan()


def test_the_base_gets_the_files_that_git_ignores(repository, plan):
    repository.write(".gitignore", "*.built\n")
    repository.write(repository.folder("topic02") / "index.built", "Made by a script.")
    repository.settle()
    repository.break_rule("topic02")
    assert "index.built" in plan().subjects[0].before.artifact.manifest.hashes


def test_paths_and_cases_narrow_the_gate_from_any_folder(repository, plan, monkeypatch):
    repository.write(SHARED, "Other words.")
    monkeypatch.chdir(repository.root / PLUGIN)
    assert list(touched(plan(Path("skills/topic01/SKILL.md"), config=Path("../../skillopt.yaml")))) == ["topic01"]
    found = plan(cases=["topic00/f*", "second"])
    assert touched(found) == {"topic00": ("edited", 2), "topic01": ("edited", 1)}
    assert found.notes == ["--case leaves out 1 task: topic01/first."]
    with pytest.raises(InputError, match="--case third matches no task"):
        plan(cases=["third"])
    with pytest.raises(InputError, match="does not exist, here or in main"):
        plan(Path("skils"))


def test_the_configs_own_file_is_gated_beside_the_skills(repository, plan):
    repository.write("CLAUDE.md", "Be brief.\n")
    repository.write(
        "house.json", '[{"name": "brief", "prompt": "Hi", "checks": [{"type": "contains", "value": "a"}]}]'
    )
    repository.replace("skillopt.yaml", "farm:", "skill: CLAUDE.md\nevals: house.json\nfarm:")
    repository.settle()
    repository.write("CLAUDE.md", "Be long.\n")
    repository.break_rule("topic02")
    assert touched(plan()) == {"CLAUDE": ("edited", 1), "topic02": ("edited", 2)}
    repository.replace("skillopt.yaml", "skill: CLAUDE.md\nevals: house.json\n", "")
    assert plan().skills[0].removed_tasks == ["brief"]


def test_a_shallow_clone_and_an_unknown_ref_name_the_fix(repository, plan, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"no commit mian .* git fetch origin mian"):
        plan(base="mian")
    repository.break_rule("topic02")
    repository.commit()
    clone = ["git", "clone", "--quiet", "--depth=1", "--no-single-branch", repository.root.as_uri(), tmp_path / "clone"]
    subprocess.run(clone, check=True)
    monkeypatch.chdir(tmp_path / "clone")
    with pytest.raises(InputError, match="it knows origin/main"):
        plan()
    with pytest.raises(InputError, match=r"git fetch --unshallow.*fetch-depth: 0"):
        plan(base="origin/main")
    subprocess.run(["git", "fetch", "--quiet", "--unshallow"], check=True)
    assert list(touched(plan(base="origin/main"))) == ["topic02"]
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="not a git repository"):
        plan()


@pytest.mark.parametrize(
    "words",
    ["First invoke desk:topic02.", "Use the `topic02` skill.", "Hand the rest over to **/topic02**.", "Skill(topic02)"],
)
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_skill_that_calls_a_sibling_is_run_with_it(repository, plan, words, is_deleted):
    repository.replace(repository.folder("topic00") / "SKILL.md", "answer.", f"answer.\n{words}")
    repository.settle()
    shutil.rmtree(repository.folder("topic02")) if is_deleted else repository.break_rule("topic02")
    assert list(touched(plan())) == ["topic00", "topic02"]


def test_a_projects_files_count_with_a_project_root_and_are_pointed_out_without(repository, plan):
    repository.replace(repository.folder("topic02") / "SKILL.md", "answer.", "answer. Run `python tools/x.py`.")
    for path, text in (("tools/x.py", "import y\n"), ("tools/y.py", ""), ("CLAUDE.md", "Be kind.")):
        repository.write(path, text)
    repository.settle()
    repository.write("tools/y.py", "raise SystemExit\n")
    assert list(touched(plan(overrides=["project_root=."]))) == ["topic02"]
    repository.write("CLAUDE.md", "Be curt.")
    assert len(touched(plan(overrides=["project_root=."]))) == 3
    for alter in (lambda file: file.write_text("pass\n"), Path.unlink):
        alter(repository.root / "tools/x.py")
        found = plan()
        assert (touched(found), "names tools/x.py, which trials get only with" in found.notes[0]) == ({}, True)


def test_a_rename_that_leaves_its_evals_behind_is_refused(repository, plan):
    repository.folder("topic02").rename(repository.folder("refunds"))
    with pytest.raises(InputError, match="refunds no longer finds its tasks in evals/topic02"):
        plan()


def test_stored_trials_outlast_a_push_that_would_not_touch_their_skill(repository, plan):
    repository.break_rule("topic00")
    first = plan().subjects[0].fingerprints
    repository.write(f"{PLUGIN}/CHANGELOG.md", "1.0.1")
    repository.replace(f"{PLUGIN}/.claude-plugin/plugin.json", "1.0.0", "1.0.1")
    repository.break_rule("topic02")
    assert plan().subjects[0].fingerprints == first
    repository.write(repository.folder("topic02") / "SKILL.md", skill_text("topic02", topic="everything"))
    second = plan().subjects[0].fingerprints
    repository.write(SHARED, "Other words.")
    assert len({first, second, plan().subjects[0].fingerprints}) == 3
