"""A run's books without a session around them."""

from skillopt.measure.books import open_books
from skillopt.measure.ledger import Ledger, estimate
from skillopt.measure.progress import Progress
from skillopt.store.records import RunRecord


def run_record(config, run_id="run", kind="eval", digest=""):
    described = {"skill_name": "s", "skill_dir": "", "skill_digest": digest, "original_text": "text", "started_at": 0}
    return RunRecord(run_id=run_id, kind=kind, config=config, **described)


def books_for(run, store, *roles):
    progress = Progress(visible=False, cap_usd=run.config.budget.max_usd)
    return open_books(run, store, Ledger(run.config, estimate(run.config, roles)), progress)
