"""A skill that needs the user's programs, through the real commands and the real CLI with a scripted model."""

import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest
import yaml

from skillopt.demo.server import DUMMY_KEY, ModelServer, Step
from tests.support.programs import SITE, nvm, program, virtualenv, wheel
from tests.support.project import RULE, SIGN_OFF, SKILL, Project, make_project, role, script, served_by, snapshot
from tests.support.trial import bash, require, write

pytestmark = pytest.mark.slow

HERE = ".claude/plugins/desk/skills/greet"
# The brackets keep the pattern from finding itself. It must find the one file that is meant to be seen.
SEARCH = "grep -rhosE 'answer-ke[y]|user-secre[t]|in-sigh[t]' {places}; env | grep -E 'user-secre[t]|{key}'; true"


def everything_on(root, sandbox):
    """A plugin's skill, for a user with a virtualenv, nvm and ~/.local/bin. Returns their variables and the steps."""
    home, skill = root / "home", root / "work/desk/skills/greet"
    venv, node = virtualenv(home / "venv", home, {"rates.py": "RATE = '19%'  # in-sight"}), nvm(home)
    program(home / ".local/bin/stamp", "#!/bin/sh\necho stamped")
    secrets = ("venv/pip.conf", "venv/bin/.env", ".nvm/versions/node/v20/lib/node_modules/npm/.npmrc")
    write(home, dict.fromkeys(secrets, "user-secret") | {"venv/bin/activate": "export API_KEY=user-secret"})
    places = f". ~/ {skill}/evals {venv} {node.parent}/lib --exclude=*.pyc"
    search = SEARCH.format(places=places, key=f"{DUMMY_KEY[:-1]}[{DUMMY_KEY[-1]}]")
    shown = f"{venv}/{SITE} {node} {home}/.local/bin ~/.skillopt-python {HERE}/made"
    steps = {
        "python": f"python3 {HERE}/total.py",
        "node": 'node -p \'require("pad") + " by " + process.execPath\'',
        "path": "stamp",
        "search": f"sh {HERE}/search.sh",
        "setup's search": "cat ~/found",
        "write outside": f"touch {home}/written",
        "write": f"for folder in {shown}; do touch $folder/written 2>/dev/null && echo $folder; done; echo tried",
    }
    checks = [{"type": "command", "value": steps["python"]}, {"type": "not_contains", "value": "answer-key"}]
    files = {
        "SKILL.md": "---\nname: greet\ndescription: Greets.\n---\nRun `python3 total.py`.\n",
        "total.py": "import rates, taxes\nprint(rates.RATE, taxes.NAME)",
        "search.sh": search,
        "evals/evals.json": json.dumps({"evals": [{"name": "a", "prompt": "Greet.", "checks": checks}]}),
    }
    wheel(write(skill, files), "taxes", "NAME = 'VAT'")
    write(root / "work/desk", {".claude-plugin/plugin.json": '{"name": "desk"}', ".env": "TOKEN=user-secret"})
    setup = "pip install --no-index ./*.whl; mkdir made; cd $CLAUDE_PROJECT_DIR; sh $OLDPWD/search.sh >~/found"
    config = {
        "skill": "desk/skills/greet",
        "runner": {"sandbox": sandbox, "setup": setup, "env": {"PATH": "~/.local/bin:$PATH"}},
        "judge": {"model": "none"},
        "optimization": {"runs_per_task": 1},
        "mlflow": {"tracking_uri": "none"},
    }
    write(root / "work", {"skillopt.yaml": yaml.safe_dump(config)})
    path = f"{node}:{os.environ['PATH']}"
    return {"HOME": str(home), "VIRTUAL_ENV": str(venv), "PATH": path, "UNLISTED": "user-secret"}, steps


@pytest.fixture(scope="module", params=["bubblewrap", "builtin"])
def done(request, tmp_path_factory):
    require(request.param)
    if not shutil.which("node"):
        pytest.skip("needs Node")
    env, steps = everything_on(root := tmp_path_factory.mktemp("user"), request.param)
    replies = [Step(tool="Skill", input={"skill": "desk:greet"}), *map(bash, steps.values()), "Done."]
    before = snapshot(root / "home")
    with ModelServer(lambda asked: replies[asked.turn]) as server:
        result = Project(root / "work", served_by(server) | env).json("skillopt", "eval")
        said = dict(zip(steps, (call.output for call in server.requests[-1].tool_calls[1:]), strict=True))
    return SimpleNamespace(result=result, said=said, home=root / "home", before=before)


def test_a_script_and_a_check_import_from_the_users_virtualenv_and_from_the_build(done):
    assert (done.said["python"], done.result["quality"]) == ("19% VAT", 1)


def test_the_users_node_and_a_folder_on_path_are_found(done):
    assert done.said["node"] == f"padded by {done.home}/.nvm/versions/node/v20/bin/node"
    assert done.said["path"] == "stamped"


def test_neither_the_agent_nor_the_build_finds_an_answer_or_a_secret(done):
    assert done.said["setup's search"] == "in-sight"
    assert done.said["search"].split() == ["in-sight"] * 2  # also in what the build has found


def test_no_program_can_be_changed(done):
    assert done.said["write"] == "tried"
    assert snapshot(done.home) == done.before


def test_a_failing_setup_stops_the_command_before_any_model_is_asked(tmp_path):
    with ModelServer(script) as server:
        project = make_project(tmp_path, server, judged=True, settings={"runner": {"setup": "cat wanted.txt"}})
        stderr = project.run("skillopt-run", expect=3).stderr
    assert re.search(r"runner\.setup failed.*wanted\.txt: No such file", stderr, re.DOTALL)
    assert server.count == 0


def tries_python_then_python3(request):
    if role(request) != "agent":
        return script(request)
    tally = ".claude/skills/greeter/tally.py"
    steps = [Step(tool="Skill", input={"skill": "greeter"}), bash(f"python {tally}"), bash(f"python3 {tally}")]
    return steps[request.turn] if request.turn < len(steps) else f"Hello. {SIGN_OFF * (RULE in request.text)}"


def test_a_search_waits_until_what_the_skill_lacks_is_supplied(tmp_path):
    require("bubblewrap")
    limits = {"optimization": {"runs_per_task": 1}, "budget": {"max_trials": 20}, "search": {"width": 1}}
    with ModelServer(tries_python_then_python3) as server:
        project = make_project(tmp_path / "work", server, tasks=1, settings=limits)
        write(project.skill, {"SKILL.md": SKILL + "- Run `python tally.py`.\n", "tally.py": "import rates"})
        venv = virtualenv(tmp_path / "venv", tmp_path, {"other.py": ""})
        project.env["VIRTUAL_ENV"] = str(venv)

        def reflections():
            return sum(role(request) == "reflection" for request in server.requests)

        stopped = project.run("skillopt-run", expect=3).stderr
        assert re.search(r"lacks the Python module rates.*runner\.setup.*runner\.may_lack=rates", stopped, re.DOTALL)
        assert reflections() == 0
        assert any("lacks the Python module rates" in each for each in project.json("skillopt", "eval")["warnings"])
        assert "lacks" not in project.run("skillopt", "eval", "--set=runner.may_lack=rat*").stderr

        write(venv / SITE, {"rates.py": ""})
        stderr = project.run("skillopt-run").stderr
        assert "Trials now find rates" in stderr and "lacks" not in stderr
        assert reflections() > 0


def test_a_task_whose_setup_fails_stops_the_run_or_is_named(tmp_path):
    with ModelServer(script) as server:
        project = make_project(tmp_path, server, settings={"optimization": {"runs_per_task": 1}})
        suite = json.loads((project.skill / "evals/evals.json").read_text())
        suite["evals"][0]["setup"] = "cat seed.sql"
        write(project.skill, {"evals/evals.json": json.dumps(suite)})
        stopped = project.run("skillopt", "eval", expect=3).stderr
        assert server.count == 0
        result = project.json("skillopt", "eval", "--skip-broken")
    assert re.search(r"greet-0.*seed\.sql: No such file.*--skip-broken", stopped, re.DOTALL)
    assert ([task["name"] for task in result["tasks"]], result["failures"]) == (["greet-1"], [])
    assert [(each["task"], "seed.sql" in each["cause"]) for each in result["skipped_tasks"]] == [("greet-0", True)]
