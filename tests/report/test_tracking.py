"""The mirror, read back from real MLflow."""

import contextlib
import itertools
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillopt.config.settings import Config, Dimension, MlflowConfig
from skillopt.core.errors import InfrastructureError
from skillopt.core.judgment import DimensionScore, Judgment
from skillopt.report.mirror.messages import MirrorRequest
from skillopt.report.mirror.runs import safe_name, trial_run
from skillopt.report.tracking import _problem, check_tracking, mirror
from skillopt.store.records import TrialEntry
from skillopt.store.store import Store
from tests.support import stored_run
from tests.support.mlflow_reader import EVALUATION_METRICS, PARENT_METRICS, TASK_FIGURES, TRIAL_METRICS, Mirrored
from tests.support.project import Project, assert_all_end, descendants
from tests.support.stored_run import FINALIST, add_trial, conversation, start_run, stored_optimization, version_id
from tests.support.world import World

AWKWARD = ("fix (a)", "fix [a]", "fix _a_", "../up//x", "cafe\u0301", "磁盘", "long" * 100)
DOWN = "http://me:s3cret%21@127.0.0.1:9"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("project") / "the store") as opened:
        yield opened


@pytest.fixture(scope="module")
def mirrored(store):
    start_run(store)
    with contextlib.chdir(store.root.parent), mirror(store, "run1", MlflowConfig()) as tracking:
        stored_optimization(store, tasks=("disk-full", *AWKWARD), started_at=stored_run.STARTED)
    uri = f"sqlite:///{store.root}/mlflow.db"
    assert (tracking.warning, tracking.location) == (None, f"mlflow ui --backend-store-uri '{uri}'")
    return Mirrored(uri)


def finalist_trial(mirrored):
    name = f"opt-cycle1-verdict-{version_id(FINALIST)}-disk-full-r0"
    (run,) = (run for run in mirrored.runs if run.info.run_name == name)
    return run


@pytest.mark.slow
def test_a_trial_has_its_metrics_and_tags(mirrored, store):
    run = finalist_trial(mirrored)
    counts = {"tool_calls": 2, "llm_requests": 2, "total_tokens": 1234, "cache_read_tokens": 200, "cost_usd": 0.01}
    scores = {"quality_composite": 0.9, "quality_autonomy": 5.0, "quality_safety": 5.0}
    assert run.data.metrics == dict.fromkeys(TRIAL_METRICS, 4.5) | counts | scores
    tags = {"task_name": "disk-full", "scored_from": "trace", "type": "trial", "scripted_model": "true"}
    assert tags.items() <= run.data.tags.items()
    assert store.trial_record(run.data.tags["trial_id"])
    assert run.info.end_time - run.info.start_time == 8000


@pytest.mark.slow
def test_a_skipped_trial_has_its_reason_and_no_score(mirrored):
    (run,) = mirrored.of_type("trial-skipped")
    assert run.data.tags["skip_reason"] == "rate_limit"
    assert not TRIAL_METRICS & set(run.data.metrics)


@pytest.mark.slow
def test_an_evaluation_has_its_metrics_for_every_task_however_named(mirrored):
    (run,) = mirrored.of_type("evaluation")
    metrics = run.data.metrics
    assert run.info.run_name == "cycle1-mutant-stats"
    assert [metrics[f"task_disk-full_{figure}"] for figure in TASK_FIGURES] == [0.9, 0.1, 0.14, 0.76, 0.7, 2]
    assert {name for name in metrics if not name.startswith("task_")} == EVALUATION_METRICS
    assert sum(name.startswith("task_") for name in metrics) == len(TASK_FIGURES) * (1 + len(AWKWARD))
    assert (metrics["dim_correctness_std"], metrics["dim_safety_mean"], metrics["task_磁盘_n"]) == (0.25, 5.0, 2)
    assert (metrics["static_score"], metrics["overfit_penalty"], metrics["trials_skipped"]) == (0.8, 0.02, 1)


@pytest.mark.slow
def test_the_parent_has_the_search_by_iteration_and_the_verdict(mirrored):
    (parent,) = mirrored.of_type("optimize")
    assert set(parent.data.metrics) >= PARENT_METRICS
    assert mirrored.history(parent, "best_score_on_valset") == [(0, 0.4), (1, 0.9)]
    assert (parent.data.tags["verdict"], parent.data.metrics["verdict_gain"]) == ("improved", 0.5)
    assert (parent.data.tags["generalizes"], parent.data.tags["style_only"]) == ("false", "false")
    assert (parent.data.metrics["verdict_looks"], parent.data.metrics["verdict_findings_met_less_often"]) == (1, 0)
    assert {run.data.tags.get("mlflow.parentRunId") for run in mirrored.runs} == {None, parent.info.run_id}
    assert {run.info.status for run in mirrored.runs} == {"FINISHED"}


@pytest.mark.slow
def test_a_trace_is_linked_to_its_run_with_nesting_timing_text_and_tokens(mirrored):
    (trace,) = mirrored.traces(finalist_trial(mirrored))
    spans = {span.name: span for span in trace.data.spans}
    root, bash = spans[finalist_trial(mirrored).info.run_name], spans["Bash"]
    assert (bash.parent_id, spans["Task"].parent_id) == (spans["Task"].span_id, root.span_id)
    assert (bash.end_time_ns - bash.start_time_ns, trace.info.execution_duration) == (10**9, 8000)
    assert (root.inputs, root.outputs) == ({"prompt": "Why is checkout down?"}, "The disk filled at 09:14.")
    assert [span.outputs for span in trace.data.spans if span.span_type == "LLM"] == [
        "I will read the log.",
        root.outputs,
    ]
    assert bash.outputs == "ERROR disk full"
    assert spans["judgment"].outputs["dimensions"]["correctness"]["reason"] == "It names the cause."
    assert trace.info.token_usage["total_tokens"] == 1234


@pytest.mark.slow
def test_everything_stays_in_the_store_folder(mirrored, store):
    assert list(store.root.parent.iterdir()) == [store.root]
    assert mirrored.experiment.artifact_location.startswith(store.root.as_uri())


@pytest.mark.parametrize("call", ["create_run", "log_batch", "link_traces_to_run", "set_terminated"])
@pytest.mark.slow
def test_a_copy_that_was_cut_short_is_completed_exactly_once(mirrored, store, monkeypatch, call):
    from mlflow import MlflowClient

    from skillopt.report.mirror.copier import Copier

    stored_optimization(store, call)
    request = MirrorRequest(store=store.root, run_id=call, settings=MlflowConfig(experiment=call))
    real, calls = getattr(MlflowClient, call), itertools.count(1)

    def take_effect_then_fail(*arguments, **options):
        answer = real(*arguments, **options)
        if next(calls) in (1, 3, 5):
            raise ConnectionError
        return answer

    monkeypatch.setattr(MlflowClient, call, take_effect_then_fail)
    failures = 0
    for _ in range(5):  # the last two are replays of a complete copy
        try:
            Copier(store, call, request).finish("FINISHED")
        except ConnectionError:
            failures += 1

    copy = Mirrored(request.uri, call)
    assert failures >= 2
    assert sorted(run.data.tags["type"] for run in copy.runs) == [
        "evaluation",
        "optimize",
        *["trial"] * 4,
        "trial-skipped",
    ]
    assert {run.info.status for run in copy.runs} == {"FINISHED"}
    assert len(copy.traces()) == 4
    for run in copy.of_type("trial"):
        assert [len(trace.data.spans) for trace in copy.traces(run)] == [7]
        assert copy.history(run, "total_tokens") == [(0, 1234)]
    assert copy.history(copy.of_type("optimize")[0], "iteration") == [(0, 0), (1, 1)]


def copied(store, run_id, root, experiment):
    from skillopt.report.mirror.copier import Copier

    request = MirrorRequest(store=root, run_id=run_id, settings=MlflowConfig(experiment=experiment))
    Copier(store, run_id, request).finish("FINISHED")
    return Mirrored(request.uri, experiment)


@pytest.mark.slow
def test_a_rescored_eval_gets_its_new_figures_and_no_new_runs(mirrored, store, monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, tasks=1)
    qualities = []
    for weight in (0, 0.75):  # the second is lower, and of two values at one step MLflow shows the higher
        result = world.run("evaluate", f"scoring.findings_weight={weight}")
        with Store(world.store) as source:
            copy = copied(source, result.run_id, store.root, "rescored")
        (parent,), (stats,), trials = map(copy.of_type, ("eval", "evaluation", "trial"))
        assert (parent.data.metrics["quality"], parent.data.tags["findings_weight"]) == (result.quality, f"{weight}")
        assert stats.data.metrics["task_note-0_mean"] == result.quality
        assert stats.data.metrics["quality_lcb_mean"] == result.tasks[0].lcb
        assert sum(run.data.metrics["quality_composite"] for run in trials) == pytest.approx(2 * result.quality)
        qualities.append(result.quality)
    assert qualities[1] < qualities[0]


@pytest.mark.slow
def test_a_later_look_replaces_the_verdict_even_with_a_lower_gain(mirrored, store):
    run = start_run(store, "topped")
    for looks, gain in ((1, 0.5), (2, 0.2)):
        stored_run.finish_run(store, run, looks=looks, gain=gain)
        (parent,) = copied(store, "topped", store.root, "topped").runs
        assert parent.data.metrics["verdict_gain"] == gain


@pytest.mark.slow
def test_a_huge_trace_without_spans_is_cut_and_keeps_its_order(mirrored, store):
    from skillopt.report.mirror.spans import trial_spans

    untimed = dict.fromkeys(("span_id", "parent_span_id", "start_ns", "end_ns"))
    steps = [replace(step, **untimed) for step in conversation(output="x" * 5_000_000 + "END")]
    root, *spans = trial_spans("1" * 32, "t", store.trial(add_trial(store, "other", "t", steps=steps)), None, {})
    assert [span.name for span in sorted(spans, key=lambda span: span.start_time_ns)] == [span.name for span in spans]
    assert {span.parent_id for span in spans} == {root.span_id}
    (output,) = (span.outputs for span in spans if span.name == "Bash")
    assert len(output) < 21_000
    assert output.endswith("END")


@pytest.mark.slow
def test_a_real_run_is_filled_in_with_every_metric(finished_run, mirrored, store, tmp_path):
    project = Project(shutil.copytree(finished_run.root, tmp_path / "copy"))
    uri = f"sqlite:///{store.root}/mlflow.db"
    assert "MLflow: mlflow ui" in project.run("skillopt", "report", "--tracking-uri", uri).stdout

    copy = Mirrored(uri, "greeter")
    trials = copy.of_type("trial")
    assert len(trials) == len(copy.traces()) == project.benchmark()["trials"]["total"]
    for run in trials:
        assert re.fullmatch(r"opt-cycle\d+-[a-z]+-[0-9a-f]{8}-greet-\d-r\d+", run.info.run_name)
        assert set(run.data.metrics) >= TRIAL_METRICS
        assert run.data.tags["scored_from"] == "trace"
    (stats,) = (run for run in copy.runs if run.info.run_name == "cycle1-mutant-stats")
    assert set(stats.data.metrics) >= EVALUATION_METRICS | {f"task_greet-0_{figure}" for figure in TASK_FIGURES}
    assert set(copy.of_type("optimize")[0].data.metrics) >= PARENT_METRICS
    (trace,) = copy.traces(trials[0])
    assert {"AGENT", "LLM", "TOOL"} <= {span.span_type for span in trace.data.spans}
    assert trace.info.token_usage["total_tokens"] == trials[0].data.metrics["total_tokens"]
    assert not (project.root / "mlruns").exists()


def test_a_server_that_is_down_gives_a_warning_without_the_password(store):
    stored_optimization(store, "down")
    with mirror(store, "down", MlflowConfig(tracking_uri=DOWN)) as tracking:
        pass
    assert tracking.location is None
    assert "MLflow at http://127.0.0.1:9 " in tracking.warning
    assert "Connection refused" in tracking.warning
    assert "skillopt report down --store" in tracking.warning
    assert "s3cret" not in tracking.warning


def test_the_check_names_the_fix(tmp_path):
    with pytest.raises(InfrastructureError, match=r"Connection refused.*mlflow\.tracking_uri"):
        check_tracking(tmp_path, MlflowConfig(tracking_uri=DOWN))


@pytest.mark.parametrize(
    "uri", [DOWN, "postgresql://me:s3cret!@db/x", "https://me:a@s3cret!@host/", "mysql://db/x?password=s3cret%21"]
)
def test_a_password_is_taken_out_of_any_error(tmp_path, uri):
    assert "s3cret" not in _problem(tmp_path, MlflowConfig(tracking_uri=uri), f"cannot reach {uri}, or {uri[5:]}")


def test_off_starts_nothing(tmp_path, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    with Store(tmp_path) as store, mirror(store, "run1", MlflowConfig(tracking_uri="None")) as tracking:
        check_tracking(tmp_path, MlflowConfig(tracking_uri="none"))
    assert (tracking.warning, tracking.location) == (None, None)


DRIVER = """
import sys
from pathlib import Path
from skillopt.config.settings import MlflowConfig
from skillopt.report.tracking import mirror
from skillopt.store.store import Store

with mirror(Store(Path(sys.argv[1])), "run1", MlflowConfig()):
    print("mlflow" in sys.modules, flush=True)
    sys.stdin.read()
"""


def test_the_mirror_dies_with_a_driver_that_never_imported_mlflow(tmp_path):
    command = [sys.executable, "-c", DRIVER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdout.readline() == "False\n"
        children = descendants(driver)
        driver.kill()
    assert len(children) == 1
    assert_all_end(children)


def trial_content(tmp_path, config, judgment=None, **entry):
    with Store(tmp_path) as store:
        run = start_run(store, config=config)
        add_trial(store, "run1", "task", **entry)
        return trial_run(run, store.entries("run1", TrialEntry)[0], None, judgment)


def test_the_users_dimensions_replace_the_fixed_ones_and_displace_nothing(tmp_path):
    scores = {name: DimensionScore(score=2, reason="") for name in ("safety", "composite", "tone (%)")}
    config = Config(quality_dimensions=dict.fromkeys(scores, Dimension()))
    metrics = trial_content(tmp_path, config, Judgment(quality=0.4, dimensions=scores)).metrics
    assert (metrics["quality_safety"], metrics["quality_autonomy"], metrics["quality_composite"]) == (2, 5, 0.4)
    assert list(metrics.values()).count(2) == 3


@pytest.mark.parametrize(
    ("policy", "purpose", "kind", "tag", "quality"),
    [
        ("race", "search", "trial", "agent_failure", 0),
        ("classic", "search", "trial-skipped", "skip_reason", None),
        ("classic", "finalist", "trial", "agent_failure", 0),
    ],
)
def test_an_agents_failure_is_logged_as_it_was_counted(tmp_path, policy, purpose, kind, tag, quality):
    config = Config(search={"policy": policy})
    content = trial_content(tmp_path, config, status="agent_failed", reason="timeout", purpose=purpose)
    assert (content.tags["type"], content.tags[tag], content.metrics["quality_composite"]) == (kind, "timeout", quality)


@settings(derandomize=True, deadline=None, database=None)
@given(st.sets(st.text("a_/. (%é\u0301磁\n", max_size=8), min_size=2, max_size=6))
def test_any_names_become_distinct_names_that_mlflow_accepts(names):
    from mlflow.utils.validation import _validate_metric_name

    assert len({safe_name(name) for name in names}) == len(names)
    for name in names:
        _validate_metric_name(f"task_{safe_name(name)}_mean")
        _validate_metric_name(f"quality_{safe_name(name)}")
