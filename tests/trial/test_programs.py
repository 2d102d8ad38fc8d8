"""The user's programs and what runner.setup builds, as a command in the real sandbox finds them."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from skillopt.agents.claude import invocation
from skillopt.agents.claude.agent import ClaudeAgent
from skillopt.agents.claude.credentials import find_credentials
from skillopt.agents.claude.sandbox import make_sandbox
from skillopt.agents.claude.setup import ClaudeSetup
from skillopt.config.settings import RunnerConfig
from skillopt.core.errors import InputError
from skillopt.core.failures import Failure, Unprepared
from skillopt.trial import build_cache
from skillopt.trial.build import network_variables
from skillopt.trial.build_cache import CachedBuild
from skillopt.trial.process import run_briefly
from skillopt.trial.programs import find_programs
from skillopt.trial.spec import Original, TrialSpec
from skillopt.trial.workspace import Workspace
from tests.support.programs import SITE, editable, program, python_in_home, virtualenv
from tests.support.trial import SKILL, require, write


@pytest.fixture
def home(tmp_path, monkeypatch):
    require("bubblewrap")
    monkeypatch.setenv("HOME", str(home := write(tmp_path / "home", {"notes": "private"})))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    return home


def output(home, script, project=None, skill=None, spec=None, **runner):
    """`project` and `skill` are folders."""
    runner = RunnerConfig(**runner)
    programs = find_programs(runner, [folder for folder in (project, skill) if folder])
    network_env, withheld = network_variables()
    setup = ClaudeSetup(runner, find_credentials(), "bubblewrap", 60, 1, programs=programs)
    setup = replace(setup, network_env=network_env, withheld_env=withheld)
    bundles = {"skill": skill}
    if project:
        left_out = shutil.ignore_patterns(".venv", "node_modules")
        bundles["project"] = shutil.copytree(project, home.parent / "copy", ignore=left_out, dirs_exist_ok=True)
    given = TrialSpec("", "", "greet", SKILL, ("skill",) * bool(skill), project=project and "project")
    spec = replace(given, **spec or {})
    with closing(make_sandbox(setup, home.parent / "runners/0")) as sandbox:
        sandbox.reset()
        provide = partial(sandbox.provide, spec, bundles, lambda: False)
        Workspace(sandbox.workspace, sandbox.git_objects).prepare(
            spec, bundles, invocation.placement(setup, spec), provide
        )
        return run_briefly(sandbox.check_command(script), 60)[1]


def lacking(*modules, folders=(), programs=(), **runner):
    return ClaudeAgent.lacking(RunnerConfig(**runner), folders, programs, modules, ())


def shim(home):
    """As pyenv's, which needs more of the home than a trial gets."""
    manager = program(home / ".pyenv/libexec/pyenv", f'#!/bin/sh\necho >> ~/asked\nexec {python_in_home(home)} "$@"')
    return program(home / ".pyenv/shims/python3", f'#!/bin/sh\nexec {manager} "$@"').parent


@pytest.mark.parametrize("found_by", ["VIRTUAL_ENV", "PATH", "project", "project, under uvx"])
def test_the_users_virtualenv_is_the_trials_python(home, monkeypatch, found_by):
    folder = virtualenv(home / "app/.venv", home, {"rates.py": "print('19%')", "Tax_Rates-1.dist-info/RECORD": ""})
    project = home / "app" if found_by.startswith("project") else None
    if found_by == "VIRTUAL_ENV":
        monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    elif found_by != "project":
        monkeypatch.setenv("PATH", f"{sys.prefix if project else folder}/bin", prepend=":")
    assert output(home, f"python3 -m rates; cat {home}/notes 2>/dev/null", project) == "19%"
    assert lacking("rates", "tax-rates", "absent", folders=[project] * bool(project)) == {"absent"}


@pytest.mark.skipif(sys.base_prefix in ("/usr", "/usr/local"), reason="needs a Python that is not the system's")
@pytest.mark.parametrize("env", [{}, {"PATH": None}], ids=["by default", "with the user's PATH"])
def test_the_python_behind_a_shim_has_the_users_own_packages(home, monkeypatch, env):
    monkeypatch.setenv("PATH", str(shim(home)), prepend=":")
    write(home / ".local", {f"{SITE}/rates.py": "print('19%')", "lib/python2.7/site-packages/old.py": ""})
    virtualenv(home / "app/.venv", home, {"local.py": "print('local')"})
    script = "python3 -m rates; .venv/bin/python -m local; python3 -c 'import sys; print(sys.version)'"
    assert output(home, script, home / "app", env=env).splitlines() == ["19%", "local", sys.version]
    assert lacking("rates", "old", "local", folders=[home / "app"], env=env) == {"old", "local"}
    assert (home / "asked").read_text() == "\n"  # once, however many skills are checked


def test_a_conda_environment_comes_without_its_neighbours(home, monkeypatch):
    files = {"conda-meta/history": "", "share/greeting": "hello", ".condarc": "token", "envs/other/share/x": "other"}
    prefix = write(home / "miniconda", files)
    program(prefix / "bin/greet", '#!/bin/sh\ncat "$CONDA_PREFIX/share/greeting"')
    monkeypatch.setenv("CONDA_PREFIX", str(prefix))
    assert output(home, f"greet; cat {prefix}/.condarc {prefix}/envs/other/share/x 2>/dev/null") == "hello"


def test_an_editable_install_brings_its_package_and_not_its_repository(home, monkeypatch):
    say = "print(__file__)"
    write(home, {"app/src/own/__init__.py": say, "flat/flat/__init__.py": say, "mapped/code/tool.py": say})
    write(home, dict.fromkeys(("flat/settings.py", "flat/flat/.env", "mapped/code/keys.py"), "secret"))
    finder = f"MAPPING: dict[str, str] = {{'tool': '{home}/mapped/code/tool'}}"
    packages = editable("my_app", "app.pth", f"{home}/app/src") | editable("flat", "flat.pth", f"{home}/flat")
    folder = virtualenv(home / "venv", home, packages | editable("mapped", "__editable___finder.py", finder))
    monkeypatch.setenv("VIRTUAL_ENV", str(folder))
    script = f"python3 -c 'import own, flat'; python3 {home}/mapped/code/tool.py; grep -rs secret {home}/[fm]*"
    assert output(home, script, home / "app").splitlines() == [
        "/workspace/src/own/__init__.py",
        f"{home}/flat/flat/__init__.py",
        f"{home}/mapped/code/tool.py",
    ]
    assert lacking("own", "flat", "tool", "settings") == {"settings"}


@pytest.mark.parametrize("start", ["~", "$HOME", "${HOME}"])
def test_a_folder_on_path_brings_what_its_programs_need(home, start):
    for name in ("linked", "named"):
        folder = virtualenv(home / name, home, {"code_of_tool.py": f"print('{name}')"})
        tool = program(folder / "bin/tool", f"#!{folder}/bin/python\nimport code_of_tool")
    shutil.copy(tool, write(home / ".local/bin", {"readme": ""}) / "named")
    (home / ".local/bin/linked").symlink_to(home / "linked/bin/tool")
    env = {"PATH": f"{start}/.local/bin:$PATH"}
    assert output(home, "linked; named", env=env).split() == ["linked", "named"]
    assert (lacking(programs=["linked"]), lacking(programs=["linked"], env=env)) == ({"linked"}, set())


@pytest.mark.parametrize(
    ("path", "message"), [("$NOWHERE/bin", "which is not set"), ("~", "too much"), ("~/evals", "among answers")]
)
def test_a_path_that_cannot_be_given_is_refused(home, path, message):
    write(home, {"evals/evals.json": ""})
    with pytest.raises(InputError, match=rf"runner\.env\.PATH.*{message}"):
        find_programs(RunnerConfig(env={"PATH": f"{path}:$PATH"}), (), [home / "evals"])


def test_a_build_is_reused_until_what_it_is_made_from_changes(home):
    skill = write(home / "greet", {"wanted.txt": "one", "guide.md": "Old."})
    setup = "echo $(cat wanted.txt) $RANDOM$RANDOM > ~/built"
    built = partial(output, home, "cat ~/built", skill=skill)
    first = built(setup=setup)
    write(skill, {"guide.md": "New."})
    without_skill = {"text": None, "files": (), "original": Original("Another text.", ("skill",))}
    assert built(setup=setup) == built(setup=setup, spec=without_skill) == first
    assert built(setup=f"{setup}; true") != first
    write(skill, {"wanted.txt": "two"})
    assert (first.split()[0], built(setup=setup).split()[0]) == ("one", "two")


def test_a_failed_build_tells_its_output_and_the_variable_that_it_did_not_get(home, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:dummy-password@127.0.0.1:1")
    monkeypatch.setenv("PIP_NO_INDEX", "yes")
    with pytest.raises(Unprepared) as raised:
        output(home, "", setup='echo "[$PIP_NO_INDEX$PIP_INDEX_URL$ANTHROPIC_API_KEY]"; false | cat; echo went on')
    assert raised.value.failure == Failure(
        "setup_failed", "exit 1: [yes]\nIt did not get PIP_INDEX_URL, which may hold a secret: name it in runner.env."
    )


def test_of_all_that_ask_at_once_one_builds(tmp_path):
    built = []
    with ThreadPoolExecutor(4) as threads:
        asks = [threads.submit(CachedBuild(tmp_path / "key").obtain, built.append, lambda: False) for _ in range(4)]
    for ask in asks:
        ask.result().release()
    assert built == [tmp_path / "key"]


def test_old_builds_make_room_unless_they_are_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(build_cache, "MOST_BUILDS", 2)
    in_use = CachedBuild(tmp_path / "a").obtain(Path.touch, lambda: False)
    for age, name in enumerate("bcd", 1):
        CachedBuild(tmp_path / name).obtain(Path.touch, lambda: False).release()
        for earlier, when in (("a", 1), (name, 1 + age)):
            os.utime(tmp_path / earlier / "ready", (when, when))
    in_use.release()
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["a", "c", "d"]
