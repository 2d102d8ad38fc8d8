"""Prints a result for a person, or as JSON."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

    from skillopt.core.forecast import Forecast

Result = TypeVar("Result", bound="BaseModel")


def show(result: Result, as_json: bool, in_words: Callable[[Result], None]) -> None:
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        in_words(result)


def show_forecast(forecast: "Forecast", as_json: bool) -> None:
    from skillopt.report.forecast import print_forecast

    show(forecast, as_json, print_forecast)
