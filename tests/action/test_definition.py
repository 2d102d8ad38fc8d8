"""What action.yml and the sample workflow declare."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.action.job import ACTION, ROOT, STEPS

WORKFLOW = (ROOT / "configs" / "github-workflow.yml").read_text()
PLACEHOLDER = "OWNER/skillopt@COMMIT_SHA"


def lint(program, *arguments, cwd=ROOT):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on PATH; conda-forge has it")
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_passes_the_workflow_and_the_action(tmp_path):
    """It checks a local action's inputs, but not its steps. So those are given to it as a workflow too."""
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    uncommented = re.sub(r"# (comment|pull-requests):", r"\1:", WORKFLOW)
    (workflows / "sample.yml").write_text(WORKFLOW)
    (workflows / "local.yml").write_text(uncommented.replace(PLACEHOLDER, "./"))
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    as_workflow = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"action": {"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": STEPS}},
    }
    (workflows / "steps.yml").write_text(yaml.dump(as_workflow))
    lint("actionlint", cwd=tmp_path)


def test_shellcheck_passes_the_scripts():
    lint("shellcheck", *(ROOT / "action").glob("*.sh"))


def test_every_action_is_pinned_and_no_script_holds_an_expression():
    steps = [*STEPS, *yaml.safe_load(WORKFLOW)["jobs"]["skill-gate"]["steps"]]
    unpinned = [step["uses"] for step in steps if not re.search(r"@[0-9a-f]{40}$|^$", step.get("uses", ""))]
    assert unpinned == [PLACEHOLDER]
    assert [step["name"] for step in steps if "${{" in step.get("run", "")] == []


def test_the_sample_grants_the_least():
    workflow = yaml.safe_load(WORKFLOW)
    job = workflow["jobs"]["skill-gate"]
    assert workflow[True] == "pull_request"  # YAML 1.1 reads `on` as true
    assert (workflow["permissions"], job["permissions"]) == ({}, {"contents": "read"})
    assert job["steps"][0]["with"] == {"fetch-depth": 0, "persist-credentials": False}


def test_the_docs_name_every_input_and_output():
    docs = (ROOT / "docs" / "github.md").read_text()
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in docs] == []
