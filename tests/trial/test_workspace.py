import shutil
import subprocess
from pathlib import PurePosixPath

import pytest

from skillopt.trial.spec import TrialSpec
from skillopt.trial.trees import scan
from skillopt.trial.workspace import Placement, Workspace
from tests.support.trial import SKILL, write

SPEC = TrialSpec("1" * 32, "", "greet", SKILL, task_files="task", project="project")
FOLDER = PurePosixPath(".claude/skills/greet")
PLACEMENT = Placement(FOLDER / "SKILL.md", (FOLDER,))
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture
def bundles(tmp_path):
    project = write(tmp_path / "project", {"a": "aaa", "src/b": "bbb", "src/deep/c": "ccc", "shadowed": "project"})
    (project / "link").symlink_to("src/b")
    write(tmp_path / "outside", {"b": "secret"})
    return {"project": project, "task": write(tmp_path / "task", {"shadowed": "task", "src/input": "in"})}


@pytest.fixture
def workspace(tmp_path, bundles):
    workspace = Workspace(tmp_path / "workspace", tmp_path / "objects")
    workspace.prepare(SPEC, bundles, PLACEMENT)
    return workspace


def shell(workspace, command):
    return subprocess.run(
        ["bash", "-ec", command], cwd=workspace.path, check=True, capture_output=True, text=True
    ).stdout


def contents(root):
    return {
        path: (entry.mode, (root / path).is_symlink() or entry.is_folder or (root / path).read_bytes())
        for path, entry in scan(root).items()
        if path != ".git/index"
    }


@pytest.mark.parametrize(
    "mess",
    [
        "echo x > new; mkdir -p x/y; rm a src/deep/c; echo more >> src/b; rm shadowed",
        "sleep 0.02; touch -r a ../time; printf xxx > a; touch -r ../time a",
        "rm -r src; ln -s ../outside src; ln -sf ../outside/b a",
        "rm -r .claude .git; ln -s ../outside .claude; ln -s ../outside .git",
        "rm a; mkdir a; rm -r src; mkfifo src",
        "rm a; ln ../outside/b a",
        "mkdir -p locked/in; chmod 0 locked/in locked a src/deep; chmod 500 src .",
        "mkdir -p $(printf 'd/%.0s' {1..1500})",
        "echo changed > .claude/skills/greet/SKILL.md; mkdir .claude/skills/extra",
        "cd ..; rm -r workspace; ln -s outside workspace",
        pytest.param("echo x > new; git add .; git commit -qm x; git branch b; git gc -q", marks=needs_git),
    ],
)
def test_a_reset_leaves_nothing_of_the_last_trial(tmp_path, workspace, bundles, mess):
    fresh, outside = contents(workspace.path), contents(tmp_path / "outside")
    shell(workspace, mess)
    workspace.prepare(SPEC, bundles, PLACEMENT)
    assert contents(workspace.path) == fresh
    assert contents(tmp_path / "outside") == outside


def test_the_next_trial_has_neither_the_last_tasks_files_nor_its_skill(workspace, bundles):
    workspace.prepare(TrialSpec("2" * 32, "", "greet", None, project="project"), bundles, PLACEMENT)
    assert shell(workspace, "cat shadowed; ls src .claude/skills").split() == [
        "project.claude/skills:",
        "src:",
        "b",
        "deep",
    ]


def test_a_reset_copies_only_what_was_touched(workspace, bundles):
    before = scan(workspace.path)
    shell(workspace, "echo x > a")
    workspace.prepare(SPEC, bundles, PLACEMENT)
    assert scan(workspace.path)["src/deep/c"] == before["src/deep/c"]


def test_changes_are_found_without_following_links(workspace):
    shell(workspace, "sleep 0.02; printf xxx > a; touch src/b shadowed; rm -r src/deep; ln -s ../outside src/deep")
    shell(workspace, r"ln -s ../outside/b peek; mkfifo pipe; printf 'a\0' > blob")
    found = {each.path: each.kind for each in workspace.changes()}
    created = dict.fromkeys(("blob", "peek", "pipe", "src/deep"), "created")
    assert found == {"a": "changed", **created, "src/deep/c": "deleted"}


@needs_git
def test_the_repository_has_one_commit_whatever_the_candidate(workspace, bundles):
    first = shell(
        workspace, "git log --format=%H; git status --porcelain; git fsck --no-dangling; git show HEAD:shadowed"
    )
    assert first.split()[1:] == ["task"]
    workspace.prepare(TrialSpec("2" * 32, "", "greet", None, task_files="task", project="project"), bundles, PLACEMENT)
    assert shell(workspace, "git log --format=%H").split() == first.split()[:1]


def test_the_skill_goes_where_a_linked_skills_folder_leads(tmp_path):
    project = write(tmp_path / "project", {"skills/other/SKILL.md": "other", ".claude/x": ""})
    (project / ".claude/skills").symlink_to("../skills")
    workspace = Workspace(tmp_path / "workspace", tmp_path / "objects")
    workspace.prepare(TrialSpec("1" * 32, "", "greet", SKILL, project="project"), {"project": project}, PLACEMENT)
    assert shell(workspace, "ls .claude/skills/").split() == ["greet", "other"]
