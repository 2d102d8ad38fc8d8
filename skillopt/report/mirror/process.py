"""The mirror process: a request and later an ending come in on stdin; statuses go out on stdout."""

import json
import os
import queue
import sys
import threading
from contextlib import suppress

from filelock import FileLock

from skillopt.report.mirror.messages import MirrorRequest, Status
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store

POLL_S = 3.0  # trials gather into batches, and few are left to copy when the run ends
RETRY_S = 10.0


def main() -> None:
    request = MirrorRequest.model_validate_json(sys.stdin.buffer.readline())
    endings: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_watch_driver, args=(endings,), daemon=True).start()
    try:
        _tell(_check(request) if request.run_id is None else _follow(request, request.run_id, endings))
    except Exception as error:
        _tell(_failure(error))
    os._exit(0)  # MLflow's exit handlers and the thread that holds stdin would only delay this


def _watch_driver(endings: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin.buffer:
        endings.put(line.decode().strip())
    os._exit(1)


def _check(request: MirrorRequest) -> Status:
    from skillopt.report.mirror.destination import connect

    connect(request).search_experiments(max_results=1)
    return Status(done=True)


def _follow(request: MirrorRequest, run_id: str, endings: queue.SimpleQueue[str]) -> Status:
    store = Store(request.store)
    ending = _next_ending(endings, 0.1)
    # Loading MLflow takes seconds of CPU, which Ray's start needs more.
    while not ending and not store.entries_after(run_id, TrialEntry, 0):
        ending = _next_ending(endings, POLL_S)
    if not ending:
        os.nice(5)

    from skillopt.report.mirror.copier import Copier

    copier: Copier | None = None
    with FileLock(store.root / "locks" / f"{run_id}.mlflow", timeout=30):
        while not ending:
            try:
                copier = copier or Copier(store, run_id, request)
                _tell(Status())
                copier.catch_up()
            except Exception as error:
                copier = None  # the failed call may have taken effect: the next copier asks MLflow what it has
                _tell(_failure(error))
            ending = _next_ending(endings, POLL_S if copier else RETRY_S)
        return (copier or Copier(store, run_id, request)).finish(ending)


def _next_ending(endings: queue.SimpleQueue[str], timeout: float) -> str | None:
    with suppress(queue.Empty):
        return endings.get(timeout=timeout)
    return None


def _failure(error: BaseException) -> Status:
    """The innermost cause is the short one: "Connection refused" rather than three wrappers around it."""
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return Status(error=str(error) or type(error).__name__)


def _tell(status: Status) -> None:
    print(f"\n{json.dumps(status.model_dump())}", flush=True)


if __name__ == "__main__":
    main()
