"""The mirror against a real `mlflow server`, and against one that is down or hangs."""

import os
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

import psutil
import pytest

from skillopt.config.settings import MlflowConfig
from skillopt.demo.server import ModelServer
from skillopt.report.tracking import check_tracking, mirror
from skillopt.store.store import Store
from tests.support.browser import chromium
from tests.support.mlflow_reader import Mirrored
from tests.support.project import SIGN_OFF, make_project, script, wait_until
from tests.support.stored_run import stored_optimization

pytestmark = pytest.mark.slow


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def mlflow_server(folder, port):
    def answers():
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
            return True

    command = ["mlflow", "server", "--backend-store-uri", "sqlite:///server.db", "--workers", "1", "--port", str(port)]
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with psutil.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(answers, "mlflow server", seconds=300)
            yield
        finally:
            for process in (*server.children(recursive=True), server):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def test_a_run_with_the_server_down_is_filled_in_once_and_its_trace_shows_in_the_ui(tmp_path):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    settings = {"budget": {"max_trials": 24}, "mlflow": {"tracking_uri": f"http://me:s3cret@127.0.0.1:{port}"}}
    with ModelServer(script) as model:
        project = make_project(tmp_path / "project", model, judged=True, settings=settings)
        first = project.run("skillopt-run")
        assert f"warning: MLflow at {uri} could not be written to" in first.stderr

        with mlflow_server(tmp_path, port):
            check_tracking(project.store, MlflowConfig(tracking_uri=uri))
            repeated = project.run("skillopt-run")
            once = Mirrored(uri, "greeter")
            filled = project.run("skillopt", "report", "--mlflow")
            twice = Mirrored(uri, "greeter")

            assert f"MLflow: {uri}/#/experiments/" in repeated.stderr
            assert not any("s3cret" in done.stdout + done.stderr for done in (first, repeated, filled))
            assert len(once.of_type("trial")) == len(twice.traces()) == project.benchmark()["trials"]["total"]
            assert {run.info.run_id for run in once.runs} == {run.info.run_id for run in twice.runs}

            run = next(run for run in once.of_type("trial") if run.data.tags["purpose"] == "finalist")
            with chromium() as browser:
                page = browser.new_page(viewport={"width": 1500, "height": 900})
                page.set_default_timeout(120_000)
                page.goto(f"{uri}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}/traces")
                page.get_by_text(once.traces(run)[0].info.trace_id[:10]).first.click()
                drawer = page.get_by_role("dialog")
                for shown in ("Greet customer number", SIGN_OFF, "Skill", "judgment"):
                    drawer.get_by_text(shown).first.wait_for()


def test_a_server_that_never_answers_ends_in_a_warning(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent, Store(tmp_path) as store:
        stored_optimization(store)
        with mirror(
            store, "run1", MlflowConfig(tracking_uri=f"http://127.0.0.1:{silent.getsockname()[1]}")
        ) as tracking:
            pass
    assert "timed out" in tracking.warning
