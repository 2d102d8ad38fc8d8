"""A store filled by hand, for tests of what reads one. Its figures are made up."""

from types import SimpleNamespace

from skillopt.config.settings import Config
from skillopt.core.artifact import Artifact
from skillopt.core.digest import digest
from skillopt.core.figures import (
    Candidate,
    Change,
    DimensionStats,
    EditNote,
    EvaluationStats,
    Hypothesis,
    IterationStats,
    TaskStats,
    Verdict,
)
from skillopt.core.judgment import CheckResult, DimensionScore, FindingResult, Judgment
from skillopt.core.results import Costs, OptimizeResult, TrialCounts, Usage
from skillopt.core.trace import TraceStep, to_table
from skillopt.core.trials import TrialRecord, TrialResult
from skillopt.store.records import RunRecord, SpendEntry, TaskRecord, TrialEntry
from skillopt.workflows.recording import record_run
from skillopt.workflows.request import RunRequest

ORIGINAL = "---\nname: triage\ndescription: Triage an incident.\n---\n\n# Steps\n\n1. Read the log.\n2. Report.\n"
FINALIST = ORIGINAL.replace("2. Report.", "2. Find the first error.\n3. Report it with its time.")
LOSER = ORIGINAL + "\nBe brief.\n"
STARTED = 1_790_000_000.0
DIMENSIONS = list(Config().quality_dimensions)


def version_id(text):
    return Artifact("triage", text).id


def start_run(store, run_id="run1", *, kind="optimize", skill_dir="/skills/triage", original=ORIGINAL, **fields):
    record = RunRecord(
        **{
            "run_id": run_id,
            "kind": kind,
            "skill_name": "triage",
            "skill_dir": str(skill_dir),
            "skill_digest": Artifact("triage", original).digest,
            "original_text": original,
            "started_at": STARTED + len(store.all(RunRecord)),
            "config": Config(),
            "scripted": True,
        }
        | fields
    )
    store.put(run_id, record)
    return record


def conversation(prompt="Why is checkout down?", output="ERROR disk full", answer="The disk filled at 09:14."):
    def at(start, end):
        return {"start_ns": int((STARTED + start) * 1e9), "end_ns": int((STARTED + end) * 1e9)}

    tokens = {"input_tokens": 400, "output_tokens": 117, "cache_read_tokens": 100, "cost_usd": 0.004}
    return [
        TraceStep("prompt", input=prompt, span_id="a", **at(0, 8)),
        TraceStep("skill", "triage"),
        TraceStep("request", "sonnet", span_id="b", parent_span_id="a", request_id="r1", **at(0, 2), **tokens),
        TraceStep("text", output="I will read the log.", request_id="r1"),
        TraceStep("tool", "Task", '{"prompt": "read it"}', "done", span_id="c", parent_span_id="a", **at(2, 5)),
        TraceStep("tool", "Bash", '{"command": "cat app.log"}', output, span_id="d", parent_span_id="c", **at(3, 4)),
        TraceStep("request", "sonnet", span_id="e", parent_span_id="a", request_id="r2", **at(5, 8), **tokens),
        TraceStep("answer", output=answer),
    ]


def add_trial(store, run_id, task, run=0, *, text=ORIGINAL, quality=0.4, steps=None, dimensions=DIMENSIONS, **fields):
    trial_id = digest(run_id, task, run, text, fields)
    status = fields.get("status", "scored")
    if status != "skipped":
        record = TrialRecord(
            trial_id=trial_id,
            status="completed" if status == "scored" else "agent_failed",
            skill_loaded=True,
            cost_usd=0.008,
            started_at=STARTED,
            duration_s=8,
            tool_calls=2,
            llm_requests=2,
            total_tokens=1234,
            cache_read_tokens=200,
        )
        store.put_trial(TrialResult(record, to_table(steps or conversation())))
    if status == "scored":
        judgment = Judgment(
            quality=quality,
            composite=quality,
            dimensions={name: DimensionScore(score=quality * 5, reason="It names the cause.") for name in dimensions},
            findings=[FindingResult(finding="Gives the time", met=quality > 0.5, evidence="at 09:14")],
            checks=[CheckResult(type="contains", value="disk", passed=True)],
        )
        store.put(f"judged-{trial_id}", judgment)
    entry = {
        "trial_id": trial_id,
        "judgment_key": f"judged-{trial_id}" if status == "scored" else None,
        "cycle": 1,
        "role": "mutant",
        "purpose": "search",
        "candidate": version_id(text),
        "task": task,
        "run": run,
        "status": status,
        "quality": {"scored": quality, "agent_failed": 0.0, "skipped": None}[status],
        "cost_usd": 0.01,
    }
    store.append(run_id, trial_id, TrialEntry(**entry | fields))
    return trial_id


def add_evaluation(store, run_id, tasks):
    stats = EvaluationStats(
        cycle=1,
        role="mutant",
        candidate=version_id(FINALIST),
        tasks=[TaskStats(name=name, n=2, mean=0.9, std=0.1, ci95=0.14, lcb=0.76, blended=0.7) for name in tasks],
        dimensions=[DimensionStats(name=name, mean=4.5, std=0.25) for name in DIMENSIONS],
        quality_lcb_mean=0.76,
        blended_mean=0.7,
        static_score=0.8,
        overfit_penalty=0.02,
        trials_skipped=1,
    )
    store.append(run_id, "evaluation", stats)


def add_iteration(store, run_id, number):
    stats = IterationStats(
        iteration=number,
        base_program_full_valset_score=0.4,
        best_score_on_valset=0.4 + 0.5 * number,
        total_metric_calls=2 + 4 * number,
        valset_pareto_front_agg=0.4 + 0.5 * number,
        linear_pareto_front_program_idx=number,
        **({"subsample_score": 0.8, "new_subsample_score": 1.8, "selected_program_candidate": 0} if number else {}),
    )
    store.append(run_id, str(number), stats)
    spend = SpendEntry(
        iteration=number, cost_usd=0.02 + number / 10, trials=2 + 4 * number, best_score=0.4 + number / 2
    )
    store.append(run_id, str(number), spend)


def change(name, before=0.4, after=0.9, status="improved"):
    gain = after - before
    figures = {"gain": gain, "ci_low": gain - 0.1, "ci_high": gain + 0.1}
    return Change(name=name, before=before, after=after, n_before=2, n_after=2, status=status, **figures)


def verdict(tasks=("disk-full",), **fields):
    figures = {"gain": 0.5, "ci_low": 0.4, "ci_high": 0.6, "p_value": 0.002, "before": 0.4, "after": 0.9}
    return Verdict(
        **{
            "outcome": "improved",
            "scope": "these_tasks",
            "alpha": 0.05,
            "attempt": 1,
            "runs_per_task": 2,
            "tasks": [change(name) for name in tasks],
            "dimensions": [change(name, 2, 4.5) for name in DIMENSIONS],
            "summary": "The new skill is better on the tasks that it was tuned on.",
            "next_step": "Review the diff, then apply it.",
        }
        | figures
        | fields
    )


def usage(text=ORIGINAL):
    size = {"skill_lines": text.count("\n"), "skill_characters": len(text)}
    return Usage(runs=2, tokens=1234, seconds=8, cost_usd=0.008, load_rate=1, **size)


def totals(run_id):
    """The fields that every kind of result has."""
    return {
        "run_id": run_id,
        "skill_name": "triage",
        "models": {"agent": "sonnet", "judge": "claude-cli/sonnet"},
        "scripted": True,
        "trials": TrialCounts(total=5, executed=4, skipped=1),
        "cost_usd": 0.12,
        "costs": Costs(agent=0.08, judge=0.03, reflection=0.01),
        "spent_now_usd": 0.12,
        "seconds": 61,
    }


def finish_run(
    store, run, *, finalist=FINALIST, files=None, tasks=("disk-full",), hypothesis="Dating it lifts correctness.", **of
):
    """Stores the result of an optimization; `files` are those that the finalist changes, `of` its verdict's fields."""
    files = files or {}
    first, best, loser = run.original.id, run.original.edited(finalist, files).id, run.original.edited(LOSER, {}).id
    won = EditNote(summary="Add a step: find the first error", hypothesis=hypothesis, evidence="No answer gave a time.")
    lost = EditNote(summary="Ask for brevity", hypothesis="Shorter answers lift communication.")
    candidates = [
        Candidate(id=first, text=run.original_text, parents=[], cycle=0, status="original", score=0.4, runs=2),
        Candidate(id=loser, text=LOSER, parents=[first], cycle=1, status="rejected", score=0.3, runs=1),
    ]
    hypotheses = [Hypothesis(edit=lost, cycle=1, parent=first, candidate=loser, status="rejected", gain=-0.1, runs=1)]
    if best != first:
        scores = {"score": 0.9, "runs": 2, "task_means": dict.fromkeys(tasks, 0.9), "on_frontier": True}
        candidates.append(
            Candidate(id=best, text=finalist, files=files, parents=[first], cycle=1, status="accepted", **scores)
        )
        hypotheses.append(Hypothesis(edit=won, cycle=1, parent=first, candidate=best, status="supported", gain=0.5))
    decided = verdict(tasks, **of)
    result = OptimizeResult(
        **totals(run.run_id),
        verdict=decided,
        before=usage(run.original_text),
        after=usage(finalist),
        policy="race",
        seed=0,
        width=2,
        original=first,
        finalist=best,
        adopted=decided.outcome == "improved",
        candidates=candidates,
        hypotheses=hypotheses,
        out_dir=f"{run.skill_dir}_Optimized",
    )
    store.put(run.run_id, result)
    return result


def stored_optimization(store, run_id="run1", *, tasks=("disk-full",), steps=None, **fields):
    """The original scores 0.4 and the finalist 0.9, in 2 runs of 1,234 tokens each; one search trial is skipped."""
    run = start_run(store, run_id, **fields)
    for task in tasks:
        described = {"expected_findings": ["Gives the time"], "checks": [], "split": "train", "should_trigger": None}
        store.append(run_id, task, TaskRecord(name=task, prompt="Why is it down?", model_written=False, **described))
        for number in range(2):
            add_trial(store, run_id, task, number, purpose="original", role="verdict", steps=steps)
            add_trial(store, run_id, task, number, purpose="finalist", role="verdict", text=FINALIST, quality=0.9)
    add_trial(store, run_id, tasks[0], text=LOSER, status="skipped", reason="rate_limit")
    add_evaluation(store, run_id, tasks)
    add_iteration(store, run_id, 0)
    add_iteration(store, run_id, 1)
    finish_run(store, run, tasks=tasks)
    return run


def start_run_on(store, inputs, run_id="run1", **fields):
    """As a real run on these inputs would record itself."""
    identity = SimpleNamespace(run_id=run_id, origin=None, context=SimpleNamespace(project=None, surroundings=None))
    run = record_run(
        RunRequest("optimize", inputs, store.root, False, False), store, identity, SimpleNamespace(slots=2)
    )
    run = run.model_copy(update=fields)
    store.put(run_id, run)
    return run
