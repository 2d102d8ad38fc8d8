"""CPU that the MLflow mirror and the report take on a stored run: `python -m benchmarks.tracking STORE`."""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from skillopt.config.settings import MlflowConfig
from skillopt.report.html import write_report
from skillopt.report.mirror.messages import MirrorRequest
from skillopt.report.stored import find_run
from skillopt.report.tracking import QUIET_ENVIRONMENT
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store


def measure(store: Store, scratch: Path) -> dict[str, float]:
    run_id = find_run(store, None).run_id
    trials = len(store.entries(run_id, TrialEntry))
    os.environ.update(QUIET_ENVIRONMENT)

    start = time.process_time()
    from skillopt.report.mirror.copier import Copier

    copier = Copier(store, run_id, MirrorRequest(store=scratch, run_id=run_id, settings=MlflowConfig()))
    ready = time.process_time()
    copier.finish("FINISHED")
    copied = time.process_time()
    write_report(store, run_id, scratch / "report.html")
    return {
        "trials": trials,
        "mirror_start_cpu_s": round(ready - start, 1),
        "mirror_cpu_ms_per_trial": round(1000 * (copied - ready) / trials, 1),
        "report_cpu_s": round(time.process_time() - copied, 1),
        "report_mb": round((scratch / "report.html").stat().st_size / 1e6, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path, help="its latest run is copied to a temporary MLflow database")
    with Store.existing(parser.parse_args().store) as store, tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(store, Path(scratch))))


if __name__ == "__main__":
    main()
