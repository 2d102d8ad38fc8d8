"""Improve a Claude Code skill by running it. The names below are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillopt.config.settings import Config
    from skillopt.core.errors import InfrastructureError, InputError, SkillOptError
    from skillopt.core.results import CompareResult, EvalResult, OptimizeResult
    from skillopt.workflows.compare import compare
    from skillopt.workflows.evaluate import evaluate
    from skillopt.workflows.optimize import optimize

__all__ = [
    "CompareResult",
    "Config",
    "EvalResult",
    "InfrastructureError",
    "InputError",
    "OptimizeResult",
    "SkillOptError",
    "compare",
    "evaluate",
    "optimize",
]

# Imported on first use: every actor and `--help` import this package too.
_MODULES = {
    "Config": "config.settings",
    **dict.fromkeys(("InfrastructureError", "InputError", "SkillOptError"), "core.errors"),
    **dict.fromkeys(("CompareResult", "EvalResult", "OptimizeResult"), "core.results"),
    **{name: f"workflows.{name}" for name in ("compare", "evaluate", "optimize")},
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'skillopt' has no attribute {name!r}")
    return getattr(import_module(f"skillopt.{_MODULES[name]}"), name)
