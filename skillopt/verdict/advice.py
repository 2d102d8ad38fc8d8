"""What to do next, as the figures suggest it, and what that costs."""

import math
from collections.abc import Sequence
from typing import Literal

from skillopt.core.failures import BY_JUDGE, OVER_BUDGET
from skillopt.core.figures import Verdict
from skillopt.core.formulas import mean
from skillopt.core.text import dollars, plural
from skillopt.measure.cells import Score
from skillopt.verdict.sizing import top_up_trials

Setting = Literal["search", "comparison"]

# Either side of a comparison may be the newer, and the two may differ only in their model.
PREFER_A = "Prefer A (before) to B (after), and read B's runs that scored lower to see why."
PREFER_B = "Prefer B (after) to A (before)."

HOPELESS_RUNS = 100
_NEAR_ZERO, _NEAR_FULL = 0.1, 0.9
_PRICE_MARGIN = 1.2
_TOP_UP_MARGIN = 1.1  # a top-up keeps some of its amount back for trials that cost more


def next_step(verdict: Verdict, setting: Setting, scores: Sequence[Score]) -> str:
    is_against_nothing = any(score.cell.arm.artifact is None for score in scores)
    if verdict.outcome == "regressed":
        if is_against_nothing:
            return "Read the runs that scored lower with the skill, to see where it misleads the agent."
        if setting == "comparison":
            return PREFER_A
        return "Keep the original, and read the runs that scored lower to see what the change broke."
    if verdict.outcome == "improved":
        if verdict.style_only:
            return "Read a few answers of each side in the report, at no cost, before you choose one."
        if setting == "comparison":
            return "Keep the skill." if is_against_nothing else PREFER_B
        return "Review the edits with `skillopt diff`, then adopt them with `skillopt apply`."
    if verdict.undecided or verdict.gain is None:
        return _make_up(scores)
    tasks = sum(task.in_scope for task in verdict.tasks)
    if verdict.runs_needed is None and verdict.gain:
        return f"One run a side cannot show the noise. {top_up_advice(verdict, scores)}"
    is_lost = setting == "search" and verdict.gain < 0
    if is_lost or verdict.runs_needed is None or verdict.runs_needed > HOPELESS_RUNS:
        why = "The finalist looks no better" if is_lost else "Any difference is too small to prove at a sensible cost"
        return f"{why}. " + (
            at_an_end(scores)
            or f"Both score about {verdict.after:.2f}, so there is room that this change did not use. The report "
            f"shows what the runs missed, at no cost. Then test an edit of your own with `skillopt compare`"
            + price(scores, len(scores), "That")
        )
    lacking = 2 * (tasks * verdict.runs_needed - verdict.look_sizes[-1].pairs)
    if lacking <= top_up_trials(verdict.look_sizes[-1].pairs):
        return (
            f"{top_up_advice(verdict, scores)} That is likely to settle it, if the difference is as large as it looks."
        )
    return (
        f"{top_up_advice(verdict, scores)} It may take several such top-ups: a difference of this size needs about "
        f"{lacking} more trials to show 4 times in 5{price(scores, lacking, 'They')}"
    )


def top_up_advice(verdict: Verdict, scores: Sequence[Score]) -> str:
    trials, usd = top_up_trials(verdict.look_sizes[-1].pairs, verdict.margin), _trial_prices(scores)
    amount = math.ceil(trials * mean(usd) * _TOP_UP_MARGIN) if any(usd) else "USD"
    what = f"about {trials} trials, for up to ${amount}" if any(usd) else f"more; try {trials} trials"
    return f"`skillopt verdict --more {amount}` keeps these runs and adds {what}."


def at_an_end(scores: Sequence[Score]) -> str:
    """Advice for runs at the top or the bottom of the scale, where more of them cannot help. Else nothing."""
    scored = [score for score in scores if score.quality is not None]
    if not scored:
        return ""
    quality = mean([score.quality or 0.0 for score in scored])
    if quality < _NEAR_ZERO:
        return (
            "Nearly every run scores 0, which points at the setup or the tasks. Read one in the report, at no cost: "
            "the agent may lack a tool or a file, or a finding may ask for what the task does not give."
        )
    if all(map(_met_all, scored)):
        top = "Every run met every finding and check"
    elif quality >= _NEAR_FULL:
        top = f"The runs score {quality:.2f}"
    else:
        return ""
    return (
        f"{top}, so a larger budget has little to find. Add harder tasks, for example with "
        "`skillopt draft-tasks --harder`" + price(scores, 1, "Each run of one")
    )


def price(scores: Sequence[Score], trials: int, subject: str) -> str:
    """Ends a sentence, and adds one with the price of that many trials like these, if it is known."""
    usd = _trial_prices(scores)
    return f". {subject} would cost about {dollars(trials * mean(usd))}." if any(usd) else "."


def _make_up(scores: Sequence[Score]) -> str:
    gaps = [score for score in scores if score.quality is None]
    usd, count = _trial_prices(scores) or [0.0], plural(len(gaps), "missing run")
    unrun = sum(not score.reason.startswith(BY_JUDGE) for score in gaps)
    judgments = [score.judgment.cost_usd or 0.0 for score in scores if score.judgment] or [0.0]
    cost = unrun * mean(usd) + (len(gaps) - unrun) * mean(judgments)
    if any(score.reason == OVER_BUDGET for score in gaps):
        first = f"Add ${max(1, math.ceil(cost * _PRICE_MARGIN + max(usd)))} to budget.max_usd and repeat"
    else:
        first = "Repeat" if all(score.may_pass for score in gaps) else "Fix what made them fail, and repeat"
    about = f", for about {dollars(cost)}" if cost else ""
    return f"{first} the command, without --fresh. It keeps what is done and tries the {count} again{about}."


def _met_all(score: Score) -> bool:
    judgment = score.judgment
    results = (
        [*(each.met for each in judgment.findings), *(each.passed for each in judgment.checks)] if judgment else []
    )
    return bool(results) and all(results)


def _trial_prices(scores: Sequence[Score]) -> list[float]:
    """Empty if a price is unknown."""
    costs = [
        (score.record.cost_usd, score.judgment.cost_usd if score.judgment else 0.0) for score in scores if score.record
    ]
    known = [agent + judge for agent, judge in costs if agent is not None and judge is not None]
    return known if len(known) == len(costs) else []
