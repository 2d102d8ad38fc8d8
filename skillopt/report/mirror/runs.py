"""The name, metrics and tags of each kind of MLflow run."""

import posixpath
import re
from dataclasses import dataclass, field

from skillopt.core.digest import digest
from skillopt.core.figures import EvaluationStats
from skillopt.core.judgment import Judgment
from skillopt.core.results import EvalResult
from skillopt.core.trials import TrialRecord
from skillopt.report.stored import Result, verdict_of
from skillopt.store.records import RunRecord, TrialEntry

FIXED_DIMENSIONS = ("autonomy", "safety")
FIXED_SCORE = 5.0
_LONGEST_NAME = 160  # with our prefixes and suffixes, within MLflow's 250
_REJECTED = re.compile(r"[^\w.\- :/]")


@dataclass
class RunContent:
    name: str
    tags: dict[str, str]
    metrics: dict[str, float | None] = field(default_factory=dict)  # None is left out


def safe_name(name: str) -> str:
    """Unchanged if MLflow takes it inside a metric name. Otherwise a hash keeps it apart from its lookalikes."""
    key = f"_{name}"
    if len(name) <= _LONGEST_NAME and not _REJECTED.search(name) and posixpath.normpath(key) == key:
        return name
    return f"{_REJECTED.sub('_', name).replace('/', '_')[:_LONGEST_NAME]}-{digest(name)[:8]}"


def trial_run(run: RunRecord, entry: TrialEntry, record: TrialRecord | None, judgment: Judgment | None) -> RunContent:
    classic_search = run.kind == "optimize" and run.config.search.policy == "classic" and entry.purpose == "search"
    skipped = entry.status == "skipped" or (entry.status == "agent_failed" and classic_search)
    content = RunContent(
        f"opt-cycle{entry.cycle}-{entry.role}-{entry.candidate}-{entry.task[:_LONGEST_NAME]}-r{entry.run}",
        {
            "type": "trial-skipped" if skipped else "trial",
            "task_name": entry.task,
            "trial_id": entry.trial_id,
            "candidate": entry.candidate,
            "purpose": entry.purpose,
        },
        {"cost_usd": entry.cost_usd, "quality_composite": None if skipped else entry.quality},
    )
    if entry.status != "scored":
        content.tags["skip_reason" if skipped else "agent_failure"] = entry.reason
    if record:
        content.tags |= {"scored_from": record.scored_from, "skill_loaded": str(record.skill_loaded).lower()}
        content.metrics |= record.model_dump(
            include={"tool_calls", "llm_requests", "total_tokens", "cache_read_tokens"}
        )
    if judgment:
        scores = dict.fromkeys(_fixed(run), FIXED_SCORE)
        scores |= {name: dimension.score for name, dimension in judgment.dimensions.items()}
        for name, score in scores.items():
            key = f"{name}-{digest(name)[:8]}" if name == "composite" else safe_name(name)
            content.metrics[f"quality_{key}"] = score
    return content


def evaluation_run(run: RunRecord, stats: EvaluationStats) -> RunContent:
    metrics = stats.model_dump(
        include={"quality_lcb_mean", "blended_mean", "static_score", "overfit_penalty", "trials_skipped"}
    )
    for task in stats.tasks:
        figures = task.model_dump(include={"mean", "std", "ci95", "lcb", "blended", "n"})
        metrics |= {f"task_{safe_name(task.name)}_{figure}": value for figure, value in figures.items()}
    dimensions = dict.fromkeys(_fixed(run), (FIXED_SCORE, 0.0))
    dimensions |= {dimension.name: (dimension.mean, dimension.std) for dimension in stats.dimensions}
    for name, (mean, std) in dimensions.items():
        metrics |= {f"dim_{safe_name(name)}_mean": mean, f"dim_{safe_name(name)}_std": std}
    tags = {"type": "evaluation", "candidate": stats.candidate}
    return RunContent(f"cycle{stats.cycle}-{stats.role}-stats", tags, metrics)


def parent_run(run: RunRecord, result: Result | None) -> RunContent:
    content = RunContent(f"{run.kind}-{run.skill_name[:_LONGEST_NAME]}-{run.run_id}", {"type": run.kind})
    if result is None:
        return content
    content.metrics["cost_usd"] = result.cost_usd
    if isinstance(result, EvalResult):
        content.metrics["quality"] = result.quality
    if verdict := verdict_of(result):
        content.tags |= {"verdict": verdict.outcome, "scope": verdict.scope, "mlflow.note.content": verdict.summary}
        content.tags |= {"generalizes": str(verdict.generalizes).lower(), "style_only": str(verdict.style_only).lower()}
        figures = verdict.model_dump(include={"gain", "ci_low", "ci_high", "p_value", "looks"})
        figures["findings_met_less_often"] = len(verdict.findings)
        if saving := verdict.saving:
            content.tags["claim"] = verdict.claim
            figures |= {
                "saved_tokens": saving.tokens and saving.tokens.mean,
                "saved_usd": saving.usd and saving.usd.mean,
            }
        content.metrics |= {f"verdict_{figure}": value for figure, value in figures.items()}
    return content


def parameters(run: RunRecord) -> dict[str, str]:
    """Chosen one by one: other settings may hold secrets."""
    config = run.config
    return {
        "runner.model": config.runner.model,
        "judge.model": config.judge.model,
        "target": run.target,
        "runner.agent": config.runner.agent,
        "skillopt.model": config.skillopt.model,
        "search.policy": config.search.policy,
        "search.seed": str(config.search.seed),
        "search.width": str(run.width),
    }


def _fixed(run: RunRecord) -> list[str]:
    return [name for name in FIXED_DIMENSIONS if name not in run.config.quality_dimensions]
