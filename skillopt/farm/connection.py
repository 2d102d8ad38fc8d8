"""Joins the Ray cluster that there is, or starts a private one that contacts nothing outside this machine."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch
from urllib.parse import urlsplit

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.farm.ray_job import in_job
from skillopt.farm.scratch import Scratch

if TYPE_CHECKING:
    from ray.job_config import JobConfig

SLOT = "slot"
_OBJECT_STORE_BYTES = 1 << 30  # only a ceiling; what does not fit goes to disk
_LOCAL_CONFIG = {
    "enable_metrics_collection": False,  # no dashboard reads either of these
    "task_events_report_interval_ms": 0,
    "worker_niceness": 0,  # at Ray's 15, anything else on the machine starves the actors
}
_MOST_LOCAL_SLOTS = 4096
_CONNECT_WAIT_S = 15
_LONGEST_PARENT = 16  # a socket's path may have 103 bytes, and Ray's lie 87 below the parent


def uses_cluster() -> bool:
    """Also true when the calling program has started Ray itself."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return True
    address = os.environ.get("RAY_ADDRESS", "")
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, which is an address to submit jobs to. Run this command with "
            "`ray job submit --working-dir . -- ...`, or unset RAY_ADDRESS to run it on this machine."
        )
    return address not in ("", "local")


def require_room(slots: int | None) -> None:
    """A private Ray starts the actors for all of its slots at once. On a cluster the number is only a ceiling."""
    if slots and slots > _MOST_LOCAL_SLOTS and not uses_cluster():
        raise InputError(
            f"farm.slots is {slots:,}, and one machine takes {_MOST_LOCAL_SLOTS:,} at most. Lower it, or use a cluster."
        )


@contextmanager
def ray_environment(*, local: bool) -> Iterator[None]:
    """Settings that Ray takes from the environment alone, in this process and in those that it starts."""
    wanted = {
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or workers get a new venv, and the working directory is uploaded
        "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # or SIGTERM prints a native stack trace
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    if local:
        wanted["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # use loopback, and do not look for a route to 8.8.8.8
        if not _has_token():
            wanted["RAY_AUTH_TOKEN"] = _own_token()  # or Ray writes one into the home directory
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def connected(local_slots: int | None) -> Iterator[None]:
    """Enter on a thread that lasts as long as the block: Linux ends Ray's processes with the thread that began them."""
    import ray
    from ray._private import ray_constants

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        # These two were read at import, which may have come before ray_environment.
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        if local_slots:
            stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
            scratch = Scratch(_short_temp_dir(), secrets.token_hex(4))
            stack.callback(scratch.release)
            scratch.sweep()
            group = stack.enter_context(_process_group())
            stack.callback(ray.shutdown, wait_for_processes=True)
            _start_local(local_slots, scratch.path, group)
        else:
            stack.callback(ray.shutdown)
            _join(os.environ["RAY_ADDRESS"])
        yield


@contextmanager
def _process_group() -> Iterator[int]:
    """A new process group that is killed when the block ends or this process dies, however it dies.

    Left to themselves, two of Ray's agents outlive a killed driver by a minute.
    """
    with subprocess.Popen(["/bin/sh", "-c", "read -r _; kill -9 0"], stdin=subprocess.PIPE, process_group=0) as leader:
        yield leader.pid


def _start_local(slots: int, directory: Path, group: int) -> None:
    import ray
    from ray._private import services
    from ray._private.node import Node

    # Even with the dashboard and usage statistics off, the API server asks three clouds' metadata services
    # where it is, and Ray has no option against that. The monitors only cost start-up time here, and the process
    # group does the reaper's work.
    unneeded = ("start_api_server", "start_monitor", "start_log_monitor", "start_reaper_process")
    try:
        with ExitStack() as patches:
            for name in unneeded:
                patches.enter_context(patch.object(Node, name))
            in_group = partial(services.ConsolePopen, process_group=group)
            patches.enter_context(patch.object(services, "ConsolePopen", in_group))
            ray.init(
                address="local",
                job_config=_job_config(),
                num_cpus=2,  # nothing asks for CPUs: this is how many worker processes are started ahead
                num_gpus=0,
                resources={SLOT: slots, "TPU": 0},  # looking for TPUs can ask a metadata service too
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                _system_config=dict(_LOCAL_CONFIG),
                _temp_dir=str(directory),
            )
    except Exception as error:
        raise InfrastructureError(
            f"Ray did not start on this machine: {error}\nCheck that {directory.parent} and /dev/shm have free space."
        ) from error


def _join(address: str) -> None:
    import ray
    from ray._private.services import canonicalize_bootstrap_address

    try:
        head = urlsplit(f"//{canonicalize_bootstrap_address(address) if address == 'auto' else address}")
        # Ray itself would go on trying a dead address for many minutes.
        socket.create_connection((head.hostname, head.port or 0), _CONNECT_WAIT_S).close()
        ray.init(address=address, job_config=_job_config(), log_to_driver=False, logging_level=logging.CRITICAL)
    except Exception as error:
        raise InfrastructureError(
            f"Cannot join the Ray cluster at {address}: {error}\nRun this on one of its nodes, with its token in "
            "~/.ray/auth_token, or unset RAY_ADDRESS to run on this machine."
        ) from error


def _job_config() -> "JobConfig":
    """Ray puts the current folder first on its workers' path, where a user's own regex.py would stand in for ours."""
    from ray.job_config import JobConfig

    # It does not for a client's job. One that was submitted has its own working folder, and is left as it is.
    return JobConfig(_client_job=not in_job() and Path.cwd() not in (Path(each).absolute() for each in sys.path))


def _short_temp_dir() -> Path:
    chosen = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    return Path(chosen if len(os.fsencode(chosen)) <= _LONGEST_PARENT else "/tmp")


def _has_token() -> bool:
    return "RAY_AUTH_TOKEN_PATH" in os.environ or (Path.home() / ".ray" / "auth_token").is_file()


@cache
def _own_token() -> str:
    """One for the life of the process, because Ray reads it only once."""
    return secrets.token_hex(32)
