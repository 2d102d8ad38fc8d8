import json
from pathlib import Path

import pytest
import yaml

from skillopt.config.file import load_config
from skillopt.config.settings import DEFAULT_DIMENSIONS, Config
from skillopt.workflows.inputs import load_inputs
from tests.support.user_files import make_skill, refusal_of, write

PUBLISHED = """\
runner:
  command: claude -p
  skill_dir: .claude/skills
optimization:
  trial_timeout: 1800
  runs_per_task: 2
skillopt:
  model: vertex_ai/claude-opus-4-6
  max_iterations: 3
  reflection_minibatch_size: 2
  pass_traces_to_reflection: true
scoring:
  quality_weight: 0.75
  static_weight: 0.25
judge:
  model: openai/gpt-4o
quality_dimensions:
  task_completion: {weight: 3.0, definition: "All of it is done."}
  correctness: {weight: 3.0, definition: "It is right."}
task_suite:
  - {name: outage, prompt: "Why is it down?", split: train}
  - {name: slow, prompt: "Why is it slow?", split: test}
"""
EVALS = [
    {"name": name, "prompt": f"Why is it {word}?", "expected_findings": [name]}
    for name, word in [("outage", "down"), ("slow", "slow"), ("spare", "odd")]
]


def load(text, *overrides):
    return load_config(write("config.yaml", text), overrides)


def test_the_published_keys_load_with_their_values():
    assert load(PUBLISHED) == Config.model_validate(yaml.safe_load(PUBLISHED))
    assert load(PUBLISHED).skillopt.max_iterations == 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PUBLISHED.replace("\n", "\r\n"),
        "---\n" + PUBLISHED + "farm:\nsearch: {}\nbudget:\n  max_usd:\n---\n",
        PUBLISHED.replace("runs_per_task", "Runs-Per-Task").replace("judge:", "JUDGE:").replace("train", "Train"),
        PUBLISHED.replace("trial_timeout: 1800", 'trialTimeout: "1.8e3"').replace("true", "Yes"),
        PUBLISHED.replace("judge:\n  model:", "judge.model:").replace("task_completion", "Task Completion"),
        PUBLISHED + "  -\n  - {name: '', prompt: }\n",
        json.dumps(yaml.safe_load(PUBLISHED)),
    ],
    ids=["bom and crlf", "empty sections", "letter case", "other spellings", "dotted", "empty entries", "json"],
)
def test_a_config_as_people_type_it_gives_the_clean_result(text):
    assert load(text) == load(PUBLISHED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("farm:\n  slot: 2\n", "config.yaml, line 2: unknown key `farm.slot`; did you mean `slots`?"),
        ("\njuge:\n  model: x\n", "line 2: unknown key `juge`; did you mean `judge`?"),
        ("max_usd: 5\n", "did you mean `budget.max_usd`?"),
        ("farm:\n  slots: 2\nfarm:\n  judges: 1\n", "line 3: `farm` is given twice (first on line 1)"),
        ("farm:\n  slots: 2\n  Slots: 3\n", "line 3: `farm.slots` is given twice"),
        ("farm:\n  slots: many\n", "line 2: `farm.slots` should be a valid integer (it is `many`)"),
        ("farm:\n  slots: 0\n", "`farm.slots` should be greater than or equal to 1"),
        ("budget: {max_usd: nan}", "`budget.max_usd` should be a finite number"),
        ("judge: none\n", "`judge` should hold indented `key: value` lines"),
        ("search: {policy: fast}", "should be 'race' or 'classic'"),
        ("farm:\n\tslots: 2\n", "indent with spaces"),
        ("```yaml\nfarm: {}\n```\n", "remove the Markdown fence"),
        ("farm:\n  slots:\xa02\n  judges: 1\n", "no-break space"),
        ("- a\n", "must hold settings"),
        ("runner: {skill_dir: ../skills}", "inside the workspace"),
        ("runner: {skill_dir: /etc}", "inside the workspace"),
        ("runner: {command: 'claude \"'}", "`runner.command` No closing quotation"),
        ("scoring: {quality_weight: 0.9}", "may add up to 1 at most"),
        ("quality_dimensions: {a: {weight: 0}, correctness: 0}", "at least one dimension with a weight above 0"),
        (
            "quality_dimensions:\n  a:\n    criteria: {6: superb}",
            "line 3: `quality_dimensions.a.criteria.6` should be less",
        ),
        ("task_suite:\n- name: a\n- prompt: b\n", "line 3: `task_suite[2]` has no `name`"),
        ("task_suite:\n- name: a\n  promt: b\n", "line 3: unknown key `task_suite[1].promt`; did you mean `prompt`?"),
        ("task_suite:\n- [a]\n", "`task_suite[1].name` should be text"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, message):
    assert message in refusal_of(load, text)


def test_values_stay_as_typed():
    config = load("runner:\n  env: {DEBUG: 1, Mode: no, AT: 10:30, EMPTY: '', TOKEN: }\njudge: {model: None}\n")
    assert config.runner.env == {"DEBUG": "1", "Mode": "no", "AT": "10:30", "EMPTY": "", "TOKEN": None}
    assert not config.judge.enabled


def test_overrides_come_last_and_take_lists():
    config = load(
        PUBLISHED,
        "judge.model=none",
        "runner.tools=Read,Bash",
        "runner.network=[a.example]",
        "skillopt.max_iterations=",
        "farm.slots=1",
        "farm.slots=2",
    )
    assert (config.judge.model, config.skillopt.max_iterations, config.farm.slots) == ("none", None, 2)
    assert (config.runner.tools, config.runner.network, config.runner.command) == (
        ("Read", "Bash"),
        ("a.example",),
        "claude -p",
    )
    assert "--set farm.slot: unknown key" in refusal_of(load, "", "farm.slot=2")
    assert "KEY=VALUE" in refusal_of(load, "", "farm.slots")


def test_a_config_object_takes_overrides():
    given = Config.model_validate(yaml.safe_load(PUBLISHED))
    assert load_config(given, ["search.seed=4"]) == load(PUBLISHED + "search: {seed: 4}")


def test_listed_dimensions_are_the_rubric_and_inherit_from_the_defaults():
    rubric = load(
        "quality_dimensions:\n  correctness:\n  efficiency: 2\n  tone: Polite.\n  safety: {criteria: [a, b, c, d, e]}"
    ).quality_dimensions
    assert {name: each.weight for name, each in rubric.items()} == {
        "correctness": 3,
        "efficiency": 2,
        "tone": 1,
        "safety": 1,
    }
    assert rubric["efficiency"].definition == DEFAULT_DIMENSIONS["efficiency"].definition
    assert (rubric["tone"].definition, rubric["safety"].criteria[5]) == ("Polite.", "e")
    assert load("quality_dimensions:\n").quality_dimensions == DEFAULT_DIMENSIONS
    adjusted = load("", "quality_dimensions.efficiency.weight=0").quality_dimensions
    assert [each.weight for each in adjusted.values()] == [3, 3, 2, 1, 0, 1]


def test_paths_start_at_the_config_file():
    make_skill(EVALS)
    Path("settings/project").mkdir(parents=True)
    inputs = load_inputs(config=write("settings/run.yaml", "skill: ../triage\nproject_root: project\n"))
    assert (inputs.artifact.name, inputs.project_root) == ("triage", Path("settings/project").resolve())
    assert Path("settings/run.yaml").resolve() in inputs.answer_key


def test_default_config_files():
    skill = make_skill(EVALS)
    write("config.yaml", "database: {host: x}\nlogging: debug\nrunner: gunicorn\n")
    assert load_inputs(skill).config == Config()
    assert "config.yaml was not read" in load_inputs(skill).warnings[0]
    assert "unknown key `database`" in refusal_of(load_inputs)
    write("config.yaml", "farm:\n  slots: [\n")
    assert "not valid YAML" in refusal_of(load_inputs, skill)
    write("config.yaml", "juge: {model: x}\n")
    assert "did you mean `judge`?" in refusal_of(load_inputs, skill)
    write("config.yaml", "budget: {max_usd: 3}\n")
    assert load_inputs(skill).config.budget.max_usd == 3
    write("skillopt.yaml", "skill: triage\nfarm: {slots: 5}\n")
    assert load_inputs().config.farm.slots == 5


@pytest.mark.parametrize(
    "options",
    [
        {"config": Path("gone")},
        {"evals": Path("gone")},
        {"project_root": Path("gone")},
        {"path": Path("gone")},
        {"overrides": ["runner.mcp_config=gone"]},
    ],
)
def test_a_missing_file_is_named(options):
    assert "gone does not exist" in refusal_of(load_inputs, **{"path": make_skill(EVALS)} | options)


def test_task_suite_is_joined_to_the_evals_by_name():
    make_skill()
    write("evals.json", {"evals": [{key: value for key, value in each.items() if key != "prompt"} for each in EVALS]})
    inputs = load_inputs(Path("triage"), config=write("config.yaml", PUBLISHED.replace("name: slow", "name: SLOW")))
    assert [(task.name, task.prompt, task.split, task.expected_findings) for task in inputs.tasks] == [
        ("outage", "Why is it down?", "train", ("outage",)),
        ("slow", "Why is it slow?", "test", ("slow",)),
    ]
    assert inputs.warnings == ("these evals are not in task_suite and will not run: spare",)


def test_task_suite_stands_alone():
    inputs = load_inputs(make_skill(), config=write("config.yaml", PUBLISHED))
    assert [task.name for task in inputs.tasks] == ["outage", "slow"]
    assert "rubric alone" in inputs.warnings[0]


def test_task_suite_mistakes():
    skill = make_skill(EVALS)
    assert "did you mean `outage`?" in refusal_of(load_inputs, skill, overrides=["task_suite=[outge]"])
    assert "listed twice" in refusal_of(load_inputs, skill, overrides=["task_suite=[slow, Slow]"])


def test_a_task_that_nothing_could_grade_is_refused():
    message = refusal_of(load_inputs, make_skill(EVALS), overrides=["judge.model=none"])
    assert "judge.model is none" in message and "outage" in message


@pytest.mark.parametrize(
    "setting",
    [
        "budget.max_usd=1e308",
        "budget.trial_usd=1e-308",
        "optimization.runs_per_task=1000000000",
        f"budget.max_trials={10**400}",
        "quality_dimensions.efficiency.weight=1e308",
    ],
    ids=lambda setting: setting[:40],
)
def test_a_number_that_no_run_can_work_with_is_refused_with_its_limit(setting):
    assert f"`{setting.partition('=')[0]}` should be at" in refusal_of(load_config, None, [setting])


def test_limits_hold_for_a_config_from_python_and_not_for_a_stored_one():
    stored = Config.model_validate({"budget": {"max_usd": 1e308}})
    assert "at most 1e+100" in refusal_of(load_config, stored)


def test_numbers_that_stand_for_no_limit_still_load():
    keys = ("budget.max_usd", "budget.max_trials", "optimization.trial_timeout", "skillopt.max_iterations")
    config = load_config(None, [f"{key}={2**63 - 1}" for key in (*keys, "runner.max_turns", "farm.judges")])
    assert config.budget.max_trials == config.farm.judges == 2**63 - 1
