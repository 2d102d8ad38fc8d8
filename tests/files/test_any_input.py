"""Whatever a file holds, the result is a value or a message, and no criterion is lost on the way."""

import json
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillopt.config.file import load_config
from skillopt.core.errors import InputError
from tests.support.user_files import read, write

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=120, suppress_health_check=list(HealthCheck)
)


def nested(keys, words):
    key = st.sampled_from(keys.split())
    leaves = st.sampled_from([None, True, 0, 1.5, "", " ", *words.split()])
    value = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(key, inner, max_size=4), max_leaves=8
    )
    return st.dictionaries(key, value, min_size=1, max_size=4)


cases = nested(
    "evals checks prompt input id files path content source assertions type value text tool max should_trigger "
    "expected_skill split contains must_have drafted_from files_from role turns messages history user setup commands "
    "scaffold_script scenarios copy_test_files",
    "a contains regex tool_used Skill test . .. / ( a\0b evals command assistant a.sh",
)
configs = nested(
    "runner env tools network mounts farm slots skill task_suite name quality_dimensions criteria weight 1 "
    "runner.env.A farm.slots.x",
    "a none a,b ~ ~a a\0b",
)


@seeded
@given(cases, st.booleans())
def test_any_evals_give_runnable_tasks_or_a_message(data, is_case):
    with suppress(InputError):
        tasks = read([{"prompt": "p"} | data] if is_case else data, allow_missing_fixtures=True).tasks
        assert len({task.name for task in tasks}) == len(tasks)
        for task in tasks:
            assert task.prompt and all(task.expected_findings) and all(check.value for check in task.checks)
            assert not any(Path(file.path).is_absolute() or ".." in Path(file.path).parts for file in task.files)


@seeded
@given(configs, configs)
def test_any_config_gives_settings_or_a_message(data, overrides):
    with suppress(InputError):
        config = load_config(write("c.yaml", data), [f"{key}={json.dumps(value)}" for key, value in overrides.items()])
        assert any(dimension.weight for dimension in config.quality_dimensions.values())


@seeded
@given(
    st.sampled_from(["assertions", "expected", "must_have", "rules", "checks"]),
    st.lists(
        st.sampled_from(["", "text", "value", "criteria", "pattern", "other", "contains", "body", "notes"]), max_size=3
    ),
    st.sampled_from([{}, {"type": "contains"}, {"type": "llm"}, {"type": "odd"}, {"text": "Is good"}]),
)
def test_a_criterion_is_graded_or_named_in_a_warning(key, path, beside):
    value = "MARKER"
    for step in path:
        value = beside | {step: value} if step else [value]
    inputs = read([{"prompt": "p", key: value}])
    assert (
        "MARKER" in str((inputs.tasks[0].expected_findings, inputs.tasks[0].checks)) or f"`{key}`" in inputs.warnings[0]
    )
