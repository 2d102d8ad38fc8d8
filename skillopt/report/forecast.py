"""A dry run in plain words, on stdout."""

from collections.abc import Iterator

from skillopt.core.console import plain_console
from skillopt.core.forecast import Forecast, Reuse
from skillopt.core.text import dollars, plural, seconds, some


def print_forecast(forecast: Forecast) -> None:
    console = plain_console()
    for warning in forecast.warnings:
        console.print(f"warning: {warning}", style="yellow")
    for line in _lines(forecast):
        console.print(line)


def _lines(forecast: Forecast) -> Iterator[str]:
    yield f"Tasks: {_counts(forecast.tasks)}"
    if forecast.skipped_tasks:
        yield f"Left out, as broken: {some(each.task for each in forecast.skipped_tasks)}"
    yield f"Trials: up to {sum(forecast.trials.values())} ({_counts(forecast.trials)})"
    if forecast.edits is not None:
        yield f"Edits that can be tried: about {forecast.edits}"
    yield from _stored(forecast.stored)
    yield f"Estimated cost: {dollars(forecast.estimated_cost_usd)}. Cap: {dollars(forecast.max_usd)}."
    yield _prices(forecast)
    yield (
        f"Estimated time: {seconds(forecast.estimated_seconds)}, at a "
        f"{'measured' if forecast.measured.trials else 'typical'} {seconds(forecast.seconds_per_trial)} a trial."
    )
    if forecast.quality is not None and forecast.provable_margin is None:
        yield f"Quality so far: {forecast.quality:.2f}, which leaves room for a gain of {1 - forecast.quality:.2f}."
    if forecast.detectable_gain is not None:
        yield _detectable(forecast)
    if forecast.provable_margin is not None:
        yield (
            "Smallest verdict.margin that an equally good version clears 4 times in 5: about "
            f"{forecast.provable_margin:.2f}, {_noise(forecast)}."
        )
    if first := forecast.first_trials:
        yield (
            f"To plan from your own price and noise, first run {plural(first.trials, 'trial')} (estimated cost: "
            f"{dollars(first.estimated_cost_usd)}). A later run or eval reuses them:"
        )
        yield f"  {first.command}"
    yield "Dry run: nothing was spent."


def _stored(stored: Reuse) -> Iterator[str]:
    if stored.finished:
        yield f"Stored: run {stored.run_id} of this command has finished, so repeating it costs nothing."
    elif stored.trials:
        of_run = f", with which run {stored.run_id} goes on" if stored.run_id else ""
        unjudged = f" {stored.unjudged} of them will be judged." if stored.unjudged else ""
        yield f"Stored, and not paid for again: {plural(stored.trials, 'trial')}{of_run}.{unjudged}"
    if not stored.confirmed and (stored.finished or stored.trials):
        yield "No credential was found, so that assumes the same provider, CLI and task files as before."


def _prices(forecast: Forecast) -> str:
    measured, price = forecast.measured, dollars(forecast.usd_per_trial)
    if measured.trials:
        model = " of a scripted model" if forecast.scripted else ""
        text = f"A trial: {price}, measured on {plural(measured.trials, 'stored trial')}{model}."
    else:
        text = f"A trial: {price}, a typical figure, since none is stored."
    if forecast.usd_per_trial_range:
        low, high = map(dollars, forecast.usd_per_trial_range)
        text += f" The real mean may be {low} to {high}." * (low != high)
    if forecast.usd_per_reflection is not None:
        source = f"measured on {measured.reflections}" if measured.reflections else "estimated"
        text += f" A reflection: {dollars(forecast.usd_per_reflection)}, {source}."
    return text


def _detectable(forecast: Forecast) -> str:
    tasks = {"held_out": ", on held-out tasks", "these_tasks": ", on the tasks that it is tuned on"}
    return (
        f"Smallest gain that the verdict finds 4 times in 5{tasks.get(forecast.scope or '', '')}: about "
        f"{forecast.detectable_gain:.2f} on the 0-1 scale, {_noise(forecast)}. "
        "That is if every task gains; a gain in one or two tasks needs about four runs of each a side."
    )


def _noise(forecast: Forecast) -> str:
    repeats = forecast.measured.repeats
    source = f"measured on {plural(repeats, 'repeat')}" if repeats else "a typical figure"
    return f"with runs that vary by {forecast.noise:.2f} ({source})"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{number} {name}" for name, number in counts.items())
