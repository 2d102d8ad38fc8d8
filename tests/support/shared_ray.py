"""One Ray for all the commands that the tests run. It starts when the first of them asks, and ends with pytest."""

import json
import os
import secrets
import select
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

FOLDER_VARIABLE = "SKILLOPT_TEST_FOLDER"
SLOTS = 32


@contextmanager
def on_call(folder):
    command = [sys.executable, __file__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):  # it ends when its input closes
        yield


def environment():
    """The variables with which a command joins it."""
    folder = Path(os.environ[FOLDER_VARIABLE])
    (folder / "ray-wanted").touch()
    deadline = time.monotonic() + 120
    while not (folder / "ray.json").exists():
        assert time.monotonic() < deadline, "the shared Ray did not start"
        time.sleep(0.1)
    return json.loads((folder / "ray.json").read_text())


def _serve(folder):
    while not (folder / "ray-wanted").exists():
        if select.select([sys.stdin], [], [], 0.2)[0]:
            return
    # The second keeps those who join on loopback.
    joining = {
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
    }
    os.environ.update(joining)
    from skillopt.farm.connection import connected, ray_environment

    with ray_environment(local=True), connected(SLOTS):
        import ray

        (folder / "ray.new").write_text(json.dumps(joining | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}))
        (folder / "ray.new").replace(folder / "ray.json")
        sys.stdin.read()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
