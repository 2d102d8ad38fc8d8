"""The private Ray that a run starts, seen from outside its process."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from skillopt.agents.chat import ChatAgent
from skillopt.config.settings import FarmConfig, RunnerConfig
from skillopt.core.errors import InfrastructureError, InputError
from skillopt.demo.server import ModelServer, Step
from skillopt.farm.connection import uses_cluster
from skillopt.farm.farm import Farm
from tests.support.project import alive, descendants, make_project, wait_until

START_AND_STOP = """
import os, sys
from skillopt.farm.connection import connected, ray_environment

with ray_environment(local=True), connected(2):
    import ray
    from ray._private.authentication.authentication_utils import is_token_auth_enabled

    assert is_token_auth_enabled()
    assert ray.get(ray.remote(lambda: print("from a worker") or sys.prefix).remote()) == sys.prefix
    print(ray._private.worker._global_node.get_session_dir_path(), end="")
assert not {"RAY_AUTH_TOKEN", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"} & set(os.environ)
"""


def start_and_stop(tmp_path, *launcher):
    home, temp = tmp_path / "home", tmp_path / ("long" * 30)
    home.mkdir()
    temp.mkdir()
    environment = os.environ | {"HOME": str(home), "TMPDIR": str(temp)}
    done = subprocess.run(
        [*launcher, sys.executable, "-c", START_AND_STOP], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(r"/tmp/skillopt-farm-\w+/session_[\w-]+", done.stdout)  # nothing else was printed
    assert not Path(done.stdout).parent.exists()
    assert not list(home.glob("*ray*"))


@pytest.mark.slow
def test_a_private_ray_is_quiet_contacts_only_loopback_and_leaves_no_files(tmp_path):
    log = tmp_path / "calls"
    strace = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmmsg", "-s", "0", "-o", log]
    if not shutil.which("strace") or subprocess.run([*strace, "true"], capture_output=True).returncode:
        pytest.skip("needs strace")

    start_and_stop(tmp_path, *strace)

    calls = log.read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', calls))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls  # a resolver on loopback would pass the question on


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
@pytest.mark.slow
def test_workers_use_the_drivers_environment_under_uv_run(tmp_path):
    start_and_stop(tmp_path, "uv", "run", "--no-project", "--offline", "--quiet", "--python", sys.executable)


def test_a_farm_that_gets_no_job_never_imports_ray():
    program = (
        "import sys; from skillopt.config.settings import FarmConfig; from skillopt.farm.farm import Farm\n"
        "with Farm(FarmConfig(), None, None) as farm: assert farm.slots == 8\n"
        "assert 'ray' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_trial_actor_imports_nothing_heavy():
    program = (
        "import sys, skillopt.farm.actors, skillopt.agents.kinds\n"
        "from skillopt.core.trace import TraceStep, to_table\n"
        "to_table([TraceStep('text')])\n"
        "print(*{'litellm', 'mlflow', 'scipy', 'pandas', 'opentelemetry.sdk'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize(("address", "expected"), [("", False), ("local", False), ("auto", True), ("head:6379", True)])
def test_ray_address_chooses_the_cluster(monkeypatch, address, expected):
    monkeypatch.setenv("RAY_ADDRESS", address)
    assert uses_cluster() is expected


@pytest.mark.parametrize("address", ["http://127.0.0.1:8265", "ray://127.0.0.1:10001"])
def test_an_address_for_submitting_jobs_is_refused_with_the_fix(monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(InputError, match="ray job submit"):
        uses_cluster()


def test_a_dead_cluster_is_reported_with_the_fix(monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{unused.getsockname()[1]}")
        refused = pytest.raises(InfrastructureError, match=r"(?s)Cannot join the Ray cluster.*unset RAY_ADDRESS")
        with Farm(FarmConfig(slots=1), [ChatAgent(RunnerConfig(), *[None] * 4)], None) as farm, refused:
            farm.start()
            farm.next_event(timeout=60)


def has_raylet(driver):
    with suppress(psutil.NoSuchProcess):
        return any(child.name() == "raylet" for child in descendants(driver))
    return False


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
@pytest.mark.parametrize("moment", ["starting", "running"])
def test_no_process_outlives_the_driver(tmp_path, sent, code, moment):
    with ModelServer(lambda _: Step(hang=True)) as server:
        driver = make_project(tmp_path, server, own_ray=True).start("skillopt", "eval")
        if moment == "starting":
            wait_until(lambda: has_raylet(driver), "Ray to begin")
        else:
            wait_until(lambda: server.in_flight == 2, "both trials to run")
        processes = descendants(driver)

        driver.send_signal(sent)

        _, errors = driver.communicate(timeout=60)
        assert driver.returncode == code
        assert "Traceback" not in errors
        # Ray's agents give up by themselves after a minute.
        wait_until(lambda: not alive(processes), "every process to end", seconds=30)
