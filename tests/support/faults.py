"""For tests that break a run at a known moment, and then look at what it counted and what it left."""

import asyncio
import json
import sqlite3
from collections import Counter
from contextlib import closing

from skillopt.demo.server import ModelServer, Request, Step
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store
from tests.support.project import has_sandbox, make_project, role, script, wait_until

# Those of the `finished_run` fixture, which is then the unbroken run to compare with.
SETTINGS = {"budget": {"max_trials": 24}, "search": {"width": 1}}
DETACHED = "sleep 86399"
# All of a result but what depends on time, place and money lost to faults.
_DECISIONS = ("run_id", "verdict", "finalist", "adopted", "candidates", "hypotheses")


def twin_of_finished_run(root, server=None, **settings):
    return make_project(root, server, judged=True, settings=SETTINGS | settings, own_ray=True)


class HoldingServer(ModelServer):
    """Keeps a request waiting for as long as `hold(request, sender's address)` is true."""

    def __init__(self, script=script, **options):
        super().__init__(script, **options)
        self.hold = lambda request, sender: False
        self.held = []
        self.answered = []  # (request, sender)

    def await_held(self, count, process):
        def enough():
            assert process.poll() is None, f"the command ended first:\n{process.communicate()}"
            return len(self.held) >= count

        wait_until(enough, f"{count} held requests", seconds=300)
        return list(self.held)

    def release(self):
        self.hold = lambda request, sender: False

    def final_answers(self):
        """How often each trial's agent got as far as its answer."""
        return Counter(request.session_id for request, _ in self.answered if is_last_turn(request))

    async def _handle(self, http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        request = Request(json.loads(await http.read()), headers, "anthropic", 0)
        if self.hold(request, http.remote):
            self.held.append(request)
            try:
                while self.hold(request, http.remote):
                    await asyncio.sleep(0.02)
            finally:
                self.held.remove(request)
        self.answered.append((request, http.remote))
        return await super()._handle(http)


def untidy_script():
    """The usual script, but each agent first starts a process that tries to outlive it."""
    # Only a sandbox can end a process that has left its session.
    command = f"setsid {DETACHED} >/dev/null 2>&1 &" if has_sandbox() else "true"

    def answer(request):
        if role(request) == "agent" and request.turn == 1:
            return Step(tool="Bash", input={"command": command})
        return script(request)

    return answer


def is_last_turn(request):
    """Of an agent under `untidy_script`."""
    return role(request) == "agent" and request.turn == 2


def cells(store, run_id):
    with Store.existing(store) as opened:
        entries = opened.entries(run_id, TrialEntry)
    return Counter((each.purpose, each.candidate, each.task, each.run, each.status, each.quality) for each in entries)


def assert_counted_once(project, unbroken):
    """The project's run has the trials of the unbroken one, each once and none skipped, and so its result."""
    found, expected = project.benchmark(), unbroken.benchmark()
    counted = cells(project.store, found["run_id"])
    wanted = cells(unbroken.store, expected["run_id"])
    assert counted == wanted, f"extra: {counted - wanted}, missing: {wanted - counted}"
    assert set(counted.values()) == {1}
    assert found["trials"]["total"] == found["trials"]["executed"] + found["trials"]["reused"] == len(counted)
    for key in _DECISIONS:
        assert found[key] == expected[key], f"{key}: {found[key]}, but unbroken: {expected[key]}"


def assert_intact(store):
    with closing(sqlite3.connect(store / "store.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def finish(process, expect=0):
    stdout, stderr = process.communicate(timeout=600)
    assert process.returncode == expect, f"exit {process.returncode}\n{stdout}\n{stderr}"
    return stdout + stderr
