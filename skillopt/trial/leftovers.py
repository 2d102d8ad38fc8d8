"""Without a pid namespace, the processes of a trial or a model call are known by a variable that they inherit.

Also run as a script, by the watchdog, so it imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

_VARIABLE = "SKILLOPT_RUNNER"


class Watchdog:
    """A sleeping shell. If this process dies unannounced, it ends the marked ones and then removes `folders`."""

    def __init__(self, *folders: Path) -> None:
        self._mark = uuid.uuid4().hex
        self.env = {_VARIABLE: self._mark}
        # In the background, since Ray kills an actor's direct children along with it. Waited for, since nothing
        # reaps an orphan in a container that has no init.
        script = 'exec 3<&0; (read -r _ <&3 || exec "$@") & wait'
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", script, "sh", sys.executable, "-I", __file__, self._mark, *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            cwd="/",
            start_new_session=True,
        )

    def sweep(self) -> None:
        _end_marked(self._mark)

    def close(self) -> None:
        self._shell.communicate(b"\n")


def _end_marked(mark: str) -> None:
    for _ in range(100):  # one may have forked since it was listed
        marked = _marked(f"{_VARIABLE}={mark}".encode())
        if not marked:
            return
        for pid in marked:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _marked(setting: bytes) -> list[int]:
    if sys.platform == "darwin":
        listing = subprocess.run(["/bin/ps", "-xEww", "-o", "pid=,command="], capture_output=True).stdout
        return [int(line.split()[0]) for line in listing.splitlines() if setting in line]
    marked = []
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and setting in (process / "environ").read_bytes():
                marked.append(int(process.name))
    return marked


if __name__ == "__main__":
    _end_marked(sys.argv[1])
    for folder in sys.argv[2:]:  # only now, since a process that still ran would write its files again
        shutil.rmtree(folder, ignore_errors=True)
