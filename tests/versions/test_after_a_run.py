"""The real commands, with no arguments, on the store of a real run with a scripted model."""

import shutil

from tests.support.project import RULE, SKILL, Project, snapshot


def test_review_apply_and_undo(finished_run, tmp_path):
    project = Project(shutil.copytree(finished_run.root, tmp_path / "copy"))
    result, untouched = project.benchmark(), snapshot(project.skill)

    versions = {version["id"]: version for version in project.json("skillopt", "history")["versions"]}
    assert set(versions) == {candidate["id"] for candidate in result["candidates"]}
    assert versions[result["finalist"]]["hypotheses"][0]["edit"]["summary"] == "Add a closing rule"
    assert f"\n+{RULE}\n" in project.run("skillopt", "diff").stdout

    assert result["verdict"]["summary"] in project.run("skillopt", "apply").stdout
    assert (project.skill / "SKILL.md").read_bytes() == (project.out / "SKILL.md").read_bytes()
    assert (finished_run.skill / "SKILL.md").read_text() == SKILL

    project.run("skillopt", "rollback")
    assert snapshot(project.skill) == untouched
