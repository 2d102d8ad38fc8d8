"""Reads a mirror back through MLflow's own client."""

import os

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")

DIMENSIONS = ("task_completion", "correctness", "reasoning_quality", "tool_mastery", "efficiency", "communication")
FIXED = ("autonomy", "safety")
TRIAL_METRICS = {
    "quality_composite",
    *(f"quality_{name}" for name in (*DIMENSIONS, *FIXED)),
    "tool_calls",
    "llm_requests",
    "total_tokens",
    "cache_read_tokens",
}
EVALUATION_METRICS = {
    "quality_lcb_mean",
    "blended_mean",
    "static_score",
    "overfit_penalty",
    "trials_skipped",
    *(f"dim_{name}_{figure}" for name in (*DIMENSIONS, *FIXED) for figure in ("mean", "std")),
}
TASK_FIGURES = ("mean", "std", "ci95", "lcb", "blended", "n")
PARENT_METRICS = {
    "base_program_full_valset_score",
    "best_score_on_valset",
    "iteration",
    "total_metric_calls",
    "subsample_score",
    "new_subsample_score",
    "selected_program_candidate",
    "valset_pareto_front_agg",
    "linear_pareto_front_program_idx",
}


class Mirrored:
    def __init__(self, uri, experiment="triage"):
        from mlflow import MlflowClient

        self.client = MlflowClient(uri)
        self.experiment = self.client.get_experiment_by_name(experiment)
        self.runs = self.client.search_runs([self.experiment.experiment_id])

    def of_type(self, kind):
        return [run for run in self.runs if run.data.tags["type"] == kind]

    def traces(self, run=None):
        return self.client.search_traces(locations=[self.experiment.experiment_id], run_id=run and run.info.run_id)

    def history(self, run, metric):
        return sorted((point.step, point.value) for point in self.client.get_metric_history(run.info.run_id, metric))
