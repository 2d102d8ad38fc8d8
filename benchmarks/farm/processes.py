"""CPU and memory of a running `skillopt` command, by the kind of process."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import psutil

# helpers: what the driver starts beside Ray, such as the MLflow mirror. agents: sandboxes and Claude CLIs.
Kind = Literal["driver", "helpers", "ray", "actors", "agents"]


class Meter:
    def __init__(self, pid: int) -> None:
        self.driver_peak_mb = 0.0
        self._driver = psutil.Process(pid)
        self._own: dict[int, tuple[Kind, float]] = {}
        self._reaped: dict[int, float] = {}

    def sample(self) -> None:
        for kind, process in self._processes(with_agents=False):
            with suppress(psutil.Error):
                times = process.cpu_times()
                self._own[process.pid] = (kind, times.user + times.system)
                if kind == "actors":
                    self._reaped[process.pid] = times.children_user + times.children_system
                if kind == "driver":
                    self.driver_peak_mb = max(self.driver_peak_mb, process.memory_info().rss / 1e6)

    def cpu_s(self) -> dict[Kind, float]:
        """Up to the last sample. An agent is counted once it has ended."""
        totals: dict[Kind, float] = {"driver": 0, "helpers": 0, "ray": 0, "actors": 0}
        for kind, seconds in self._own.values():
            totals[kind] += seconds
        return {**totals, "agents": sum(self._reaped.values())}

    def memory_mb(self) -> dict[Kind, int]:
        """Proportional set size, which counts a shared page once."""
        totals: Counter[Kind] = Counter()
        for kind, process in self._processes(with_agents=True):
            with suppress(psutil.Error):
                totals[kind] += process.memory_full_info().pss
        return {kind: round(size / 1e6) for kind, size in totals.items()}

    def _processes(self, *, with_agents: bool) -> Iterator[tuple[Kind, psutil.Process]]:
        kinds: dict[int, Kind] = {self._driver.pid: "driver"}
        yield "driver", self._driver
        with suppress(psutil.Error):
            for process in self._driver.children(recursive=True):  # parents come before their children
                with suppress(psutil.Error):
                    kinds[process.pid] = kind = _kind(process, kinds.get(process.ppid(), "agents"))
                    if with_agents or kind != "agents":
                        yield kind, process


def _kind(process: psutil.Process, parent: Kind) -> Kind:
    if parent in ("actors", "agents"):
        return "agents"
    name = process.name()
    if name.startswith(("ray::Trial", "ray::Judge")):
        return "actors"
    return "ray" if parent == "ray" or name in ("raylet", "gcs_server") else "helpers"
