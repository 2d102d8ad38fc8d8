"""Every test starts from a cleared environment with a dummy key and an empty home."""

import json
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import shared_ray

USER_ENVIRONMENT = dict(os.environ)
MOST_WORKERS = 4


def pytest_xdist_auto_num_workers(config):
    """Cluster and fault tests need the machine to themselves, and the live test the user's own environment."""
    if "not slow" not in config.option.markexpr:
        return 0
    return min(MOST_WORKERS, os.cpu_count() + 1)  # one is usually waiting for a process to start


def pytest_configure(config):
    stack, is_worker = ExitStack(), hasattr(config, "workerinput")
    config.add_cleanup(stack.close)

    def temporary(prefix):
        return stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix, ignore_cleanup_errors=True))

    shared = os.environ[shared_ray.FOLDER_VARIABLE] if is_worker else temporary("skillopt-tests-")
    # A background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(
        {shared_ray.FOLDER_VARIABLE: shared},
        PATH=os.pathsep.join([str(Path(sys.executable).parent), USER_ENVIRONMENT.get("PATH", os.defpath)]),
        HOME=temporary("skillopt-home-"),
        MPLCONFIGDIR=f"{shared}/matplotlib",  # it takes seconds to list the fonts
        LANG="C.UTF-8",
        OPENBLAS_NUM_THREADS="1",  # on small matrices, threads only fight for the cores
        ANTHROPIC_API_KEY="sk-dummy-test-key-0123456789",
        ANTHROPIC_BASE_URL="http://127.0.0.1:9",  # nothing listens: a test that needs a model starts its own
        SKILLOPT_CLAUDE="bundled",
        SKILLOPT_SCRIPTED="1",
    )
    if not is_worker:
        stack.enter_context(shared_ray.on_call(shared))


@pytest.fixture
def user_environment():
    """The environment that pytest was started in. Only the `live` test may use it."""
    return USER_ENVIRONMENT


@pytest.fixture(scope="session")
def finished_run():
    """A project after one judged `skillopt-run` on its own Ray and the real CLI, which ended `improved`.

    All workers share it: copy its folder before changing it.
    """
    from skillopt.demo.server import ModelServer
    from tests.support.project import Project, make_project, script

    shared = Path(os.environ[shared_ray.FOLDER_VARIABLE]).resolve()
    root, done = shared / "finished", shared / "finished.json"
    with FileLock(shared / "finished.lock"):
        if not done.exists():
            with ModelServer(script) as server:
                settings = {"budget": {"max_trials": 24}, "search": {"width": 1}}
                project = make_project(root, server, judged=True, settings=settings, own_ray=True)
                project.run("skillopt-run")
            done.write_text(json.dumps(project.env))
    return Project(root, json.loads(done.read_text()))
