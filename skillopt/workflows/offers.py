"""What the owner of a skill that passes its evals can do instead of a search, with prices."""

from dataclasses import replace

from skillopt.core.text import dollars, plural
from skillopt.search.improve import Outlook
from skillopt.workflows.forecast import unspent_ledger
from skillopt.workflows.harder_size import USUAL_QUESTIONS, USUAL_TRIALS
from skillopt.workflows.inputs import Inputs
from skillopt.workflows.measured import Measured
from skillopt.workflows.shortening import planned_shortening

OFFERED = (
    ("skillopt draft-tasks", "--harder"),
    ("skillopt draft-tasks", "--from-sessions"),
    ("skillopt-run", "--goal shorter"),
)
_SESSION_QUESTIONS = 7  # as many as the command itself prices for a suite of four tasks


def offers(inputs: Inputs, measured: Measured, outlook: Outlook) -> str:
    search = inputs.config.search.model_copy(update={"goal": "shorter"})
    inputs = replace(inputs, config=inputs.config.model_copy(update={"search": search}))
    ledger = unspent_ledger("optimize", inputs, measured)
    prices, shorter = ledger.expected, planned_shortening(inputs, ledger.affordable(), replace(outlook, attempt=1))

    trials_to_shorten = shorter.search_trials + shorter.verdict_trials

    def priced(trials: int, questions: int) -> str:
        usd = min(trials * prices.trial + questions * prices.usd["reflection"], inputs.config.budget.max_usd)
        size = plural(trials, "trial") if trials else "no trials"
        return size if prices.unpriced else f"{size}, about {dollars(usd)}"

    return (
        f"To find where it fails: `skillopt draft-tasks --harder` ({priced(USUAL_TRIALS, USUAL_QUESTIONS)}), or "
        f"`skillopt draft-tasks --from-sessions` ({priced(0, _SESSION_QUESTIONS)}). To find which of its text is "
        f"needed: `skillopt-run --goal shorter` (up to {priced(trials_to_shorten, shorter.edits)})."
    )
