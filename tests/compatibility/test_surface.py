"""`surface.txt` lists the public names. Lines may be added to it, and never removed."""

import inspect
from pathlib import Path

from typer.main import get_command

import skillopt
from skillopt.cli.app import app
from skillopt.core.forecast import Forecast
from skillopt.core.gate_results import GatePlan, GateResult
from skillopt.judge.agreement import Calibration
from skillopt.judge.marks import MarkedCalibration, WrittenSheet
from skillopt.workflows.versions.records import History

LISTED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())


def field_paths(schema, definitions, prefix):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for name, field in schema.get("properties", {}).items():
        yield prefix + name
        yield from field_paths(field, definitions, f"{prefix}{name}.")
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from field_paths(inner, definitions, prefix)


def public_names():
    for name, command in get_command(app).commands.items():
        if not command.hidden:
            yield f"skillopt {name}"
            yield from (f"skillopt {name} {flag}" for option in command.params for flag in option.opts if "-" in flag)
    for name in skillopt.__all__:
        yield f"skillopt.{name}"
        if inspect.isfunction(function := getattr(skillopt, name)):
            yield from (f"skillopt.{name}({argument})" for argument in inspect.signature(function).parameters)
    results = (skillopt.EvalResult, skillopt.CompareResult, skillopt.OptimizeResult, Calibration, Forecast, History)
    for model in (skillopt.Config, *results, GateResult, GatePlan, MarkedCalibration, WrittenSheet):
        schema = model.model_json_schema(mode="serialization")
        yield from field_paths(schema, schema.get("$defs", {}), f"{model.__name__}: ")


def test_nothing_public_has_gone():
    assert sorted(LISTED - set(public_names())) == []


def test_all_that_is_public_is_listed():
    assert sorted(set(public_names()) - LISTED) == []
