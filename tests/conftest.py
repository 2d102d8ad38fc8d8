"""Every test starts from a cleared environment with a dummy key and an empty home."""

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

USER_ENVIRONMENT = dict(os.environ)


def pytest_configure(config):
    home = tempfile.mkdtemp(prefix="skillopt-home-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    # A background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.environ.clear()
    os.environ.update(
        PATH=os.pathsep.join([str(Path(sys.executable).parent), USER_ENVIRONMENT.get("PATH", os.defpath)]),
        HOME=home,
        LANG="C.UTF-8",
        OPENBLAS_NUM_THREADS="1",  # on small matrices, threads only fight for the cores
        ANTHROPIC_API_KEY="sk-dummy-test-key-0123456789",
        ANTHROPIC_BASE_URL="http://127.0.0.1:9",  # nothing listens: a test that needs a model starts its own
        SKILLOPT_CLAUDE="bundled",
        SKILLOPT_SCRIPTED="1",
    )


@pytest.fixture
def user_environment():
    """The environment that pytest was started in. Only the `live` test may use it."""
    return USER_ENVIRONMENT


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A project after one real, judged `skillopt-run` that ended `improved`. Copy its folder before changing it."""
    from skillopt.demo.server import ModelServer
    from tests.support.project import make_project, script

    with ModelServer(script) as server:
        settings = {"budget": {"max_trials": 24}, "search": {"width": 1}}
        project = make_project(tmp_path_factory.mktemp("finished"), server, judged=True, settings=settings)
        project.run("skillopt-run")
    return project
