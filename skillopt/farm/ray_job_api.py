"""Runs a command on a cluster's head through Ray's job API, the one door that every submitter has."""

import logging
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress

from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.farm.ray_job import VOLUME_VARIABLE

_FORWARDED_PORT = "http://127.0.0.1:8265"
_PATIENCE_SECONDS = 600


def run_beside(job_id: str, command: Sequence[str], address: str | None) -> str:
    """The log of `command`, run with the volume that job `job_id` had."""
    if address:
        os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray lets its variables win over an argument
    logging.getLogger("ray").setLevel(logging.ERROR)
    try:
        client = JobSubmissionClient(_FORWARDED_PORT)
        helper = client.submit_job(entrypoint=shlex.join(command), runtime_env={"env_vars": _volume(client, job_id)})
        status = _await(client, helper)
        log: str = client.get_job_logs(helper)
        client.delete_job(helper)
    except AuthenticationError as error:
        raise InfrastructureError(
            "The cluster did not accept Ray's token. Set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH as for `ray job submit`."
        ) from error
    except (OSError, RuntimeError, ValueError) as error:
        raise InfrastructureError(
            f"Ray's job API cannot be used: {error} Pass the --address that you gave `ray job submit`."
        ) from error
    if status == JobStatus.SUCCEEDED:
        return log
    _, ours, message = log.rpartition("\nerror: ")
    if ours:
        raise InputError(message.strip())
    raise InfrastructureError(f"`{shlex.join(command)}` failed on the head:\n{log[-2000:]}")


def _volume(client: JobSubmissionClient, job_id: str) -> dict[str, str]:
    with suppress(RuntimeError):  # a restarted head has forgotten the job, but still has its files
        variables = (client.get_job_info(job_id).runtime_env or {}).get("env_vars", {})
        if VOLUME_VARIABLE in variables:
            return {VOLUME_VARIABLE: variables[VOLUME_VARIABLE]}
    return {}


def _await(client: JobSubmissionClient, job_id: str) -> JobStatus:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (status := client.get_job_status(job_id)).is_terminal():
        if time.monotonic() > deadline:
            client.stop_job(job_id)
            raise InfrastructureError(f"The head did not answer in {_PATIENCE_SECONDS} s. See `ray job logs {job_id}`.")
        time.sleep(0.2)
    return status
