"""A dry run in plain words, on stdout."""

from skillopt.core.console import plain_console
from skillopt.core.forecast import Forecast
from skillopt.core.text import dollars, some


def print_forecast(forecast: Forecast) -> None:
    console = plain_console()
    for warning in forecast.warnings:
        console.print(f"warning: {warning}", style="yellow")
    console.print(f"Tasks: {_counts(forecast.tasks)}")
    if forecast.skipped_tasks:
        console.print(f"Left out, as broken: {some(each.task for each in forecast.skipped_tasks)}")
    console.print(f"Trials: up to {sum(forecast.trials.values())} ({_counts(forecast.trials)})")
    console.print(
        f"Estimated cost: {dollars(forecast.estimated_cost_usd)}, at {dollars(forecast.usd_per_trial)} "
        f"for a typical trial. Cap: {dollars(forecast.max_usd)}."
    )
    if forecast.detectable_gain is not None:
        tasks = "held-out tasks" if forecast.scope == "held_out" else "the tasks that it is tuned on"
        console.print(
            f"Smallest gain that the verdict is likely to detect, on {tasks}: about {forecast.detectable_gain:.2f} "
            "on the 0-1 scale, at typical noise."
        )
    console.print("Dry run: nothing was spent. Trials that are already in the store would cost nothing.")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number} {name}" for name, number in counts.items())
