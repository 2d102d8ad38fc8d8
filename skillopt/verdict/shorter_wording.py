"""A verdict on a shorter version, in plain words."""

from collections.abc import Callable, Iterator, Sequence

from skillopt.core.figures import Saved, Saving, Verdict
from skillopt.core.text import count, dollars
from skillopt.measure.cells import Score
from skillopt.verdict.advice import price, top_up_advice
from skillopt.verdict.shorter import pair_trials
from skillopt.verdict.sizing import top_up_trials


def summary(verdict: Verdict, where: str, figures: str) -> str:
    """Of one that is neither regressed nor undecided."""
    if verdict.outcome == "improved":
        return f"Shorter, with a loss under {verdict.margin:g} and no finding regressed on {where}: {figures}."
    if _loss_is_ruled_out(verdict):
        return f"Shorter, but some findings were met less often and are still in doubt. On {where}, {figures}."
    return f"Shorter, but a loss of {verdict.margin:g} is not ruled out on {where}: {figures}."


def notes(verdict: Verdict, scores: Sequence[Score]) -> Iterator[str]:
    if verdict.saving:
        yield from _saving(verdict.saving)
    if verdict.slip == 1 and verdict.outcome == "inconclusive":
        yield (
            "Here one fault can cost a run its whole score, since the agent failed during the search or the tasks "
            "only pass or fail. Ruling out a rare one takes more runs."
        )
    if verdict.outcome == "improved":
        runs = sum(score.cell.purpose == "finalist" and score.quality is not None for score in scores)
        yield (
            f"Its {runs} runs could have missed a fault that strikes under 1 run in {runs // 3 or 1}, and say "
            "nothing of work unlike these tasks."
        )


def next_step(verdict: Verdict, scores: Sequence[Score]) -> str:
    """After one that regressed, or that is inconclusive with all its runs."""
    assert verdict.margin is not None
    keep = "Read the runs that scored lower, name the sections that they needed in `shorter.keep`, and run again"
    if verdict.outcome == "regressed":
        return f"Keep the original. {keep}."
    if (verdict.gain or 0.0) <= -verdict.margin:
        return f"The loss looks as large as the margin, so more runs are unlikely to help. {keep}."
    advice, pairs = top_up_advice(verdict, scores), verdict.look_sizes[-1].pairs
    tasks = sum(task.in_scope for task in verdict.tasks)
    lacking = pair_trials(verdict.margin) * (tasks * (verdict.runs_needed or 0) - pairs)
    if _loss_is_ruled_out(verdict) or lacking <= top_up_trials(pairs, verdict.margin):
        return f"{advice} That is likely to settle it."
    return (
        f"{advice} It may take more than that: about {lacking} more trials in all"
        f"{price(scores, lacking, 'They')} A run with a larger `verdict.margin` needs fewer."
    )


def _loss_is_ruled_out(verdict: Verdict) -> bool:
    return verdict.ci_low is not None and verdict.ci_low > -(verdict.margin or 0.0)


def _saving(saving: Saving) -> Iterator[str]:
    (before, after), (all_before, all_after) = saving.entry_characters, saving.all_characters
    together = f" All its files together: {all_before:,} to {all_after:,}." * (saving.all_characters != (before, after))
    yield (
        f"The entry file goes from {before:,} to {after:,} characters ({after / before - 1:+.0%}), or about "
        f"{saving.entry_tokens:,} tokens fewer in every request that holds it.{together}"
    )
    amounts = [
        _amount(saved, show, unit)
        for saved, show, unit in ((saving.tokens, count, " tokens"), (saving.usd, dollars, ""))
        if saved
    ]
    if amounts:
        yield f"Saved per use, as measured: {' and '.join(amounts)}."
    if any(saved and saved.ci_high is not None and saved.ci_high < 0 for saved in (saving.tokens, saving.usd)):
        yield "Warning: the text is shorter but its runs take more, perhaps because the agent has more to look up."


def _amount(saved: Saved, show: Callable[[float], str], unit: str) -> str:
    if saved.ci_low is None or saved.ci_high is None:
        return show(saved.mean) + unit
    return f"{show(saved.mean)}{unit} (95% interval {show(saved.ci_low)} to {show(saved.ci_high)})"
