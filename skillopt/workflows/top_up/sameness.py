"""Finds the keys that a verdict's trials are stored under, which proves that new ones are made and judged alike."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from skillopt.agents.agent import Agent
from skillopt.config.settings import Config, OptimizationConfig
from skillopt.core.errors import InputError
from skillopt.core.judgment import Judgment
from skillopt.core.text import some
from skillopt.measure.cells import Cell
from skillopt.measure.keys import agent_key, judgment_key
from skillopt.measure.specs import TrialSpecs
from skillopt.store.records import Epoch, RunRecord, TrialEntry
from skillopt.store.store import Store
from skillopt.workflows.staging import Staging
from skillopt.workflows.top_up.reading import not_the_runs


def agents_of(run: RunRecord, staging: Staging) -> list[Agent]:
    """At the versions that the run had. Format 1 did not record them."""
    if not run.origin:
        return list(staging.agents)
    kept = []
    for agent, (version, program) in zip(staging.agents, run.origin.programs, strict=True):
        if not (found := agent.at_version(version, program)):
            raise InputError(
                f"Run {run.run_id} used version {version} of the Claude CLI, and it is now {agent.conditions.version}. "
                f"Versions are never mixed: put a `claude` of version {version} first on PATH, or test the two sides "
                "afresh with `skillopt compare`."
            )
        kept.append(found)
    return kept


def specs_of(
    store: Store, run: RunRecord, staging: Staging, agents: Sequence[Agent], earlier: dict[Cell, TrialEntry]
) -> TrialSpecs:
    """Those under which every one of the `earlier` trials is found."""
    inputs, context = staging.inputs, staging.context
    if run.project not in (None, context.project or ""):
        raise not_the_runs(run, f"the project's files in {inputs.project_root} have changed since")
    if run.provenance and run.provenance.surroundings != context.surroundings:
        raise not_the_runs(run, "the skill's plugin, its siblings or the files that it links to have changed since")
    _require_same_judge(store, run, staging, earlier)

    key = run.origin.content if run.origin else run.run_id.partition("-")[0]
    searched = inputs.artifact if run.kind == "optimize" else None
    for config, epoch in product(_possible_configs(inputs.config), _possible_epochs(store, run)):
        agent_keys = tuple(agent_key(agent, config) for agent in agents)
        specs = staging.specs(replace(context, agents=agent_keys, epoch=epoch), key, searched)
        lost = [cell for cell, entry in earlier.items() if not _is_stored(store, specs.trial_id(cell), entry)]
        if not lost:
            return specs
        if (tasks := {cell.task for cell in lost}) < {cell.task for cell in earlier}:
            raise not_the_runs(run, f"the files of these tasks have changed since: {some(sorted(tasks))}")
    raise not_the_runs(run, _other_agent(run))


def _possible_configs(stored: Config) -> list[Config]:
    """The default timeout is an int in a key, and the same one a float if the user set it. A stored one is a float."""
    unset = OptimizationConfig(**stored.optimization.model_dump(exclude_defaults=True))
    return [stored.model_copy(update={"optimization": unset}), stored]


def _possible_epochs(store: Store, run: RunRecord) -> list[str]:
    if run.origin:
        return [run.origin.epoch]
    return [str(number) for number in range((store.get(Epoch, run.skill_name) or Epoch()).number + 1)]


def _is_stored(store: Store, trial_id: str, entry: TrialEntry) -> bool:
    """The run may have used a trial that took the place of the one under this key."""
    return trial_id == entry.trial_id or store.trial_record(trial_id) is not None


def _require_same_judge(store: Store, run: RunRecord, staging: Staging, earlier: dict[Cell, TrialEntry]) -> None:
    config, tasks = staging.inputs.config, {task.name: task for task in staging.inputs.tasks}
    judged = (entry for entry in earlier.values() if entry.status == "scored")
    if not all(store.get(Judgment, judgment_key(config, tasks[each.task], each.trial_id)) for each in judged):
        raise InputError(
            f"Run {run.run_id} cannot be topped up, because this release asks the judge otherwise than the one that "
            "stored it. Nothing was spent. Test the two sides afresh with `skillopt compare`."
        )


def _other_agent(run: RunRecord) -> str:
    runners = filter(None, (run.config.runner, run.provenance.other_runner if run.provenance else None))
    causes = ["the provider", "the model behind an alias", "the MCP servers", "the sandbox"]
    causes += [] if run.origin else ["the Claude CLI's version", "the project's or the tasks' files"]
    if names := [f"runner.env.{name}" for runner in runners for name in runner.env]:
        causes.insert(0, f"the value of {some(names)} (the store keeps none: pass any that came from --set again)")
    return f"the agent is not the run's. One of these differs: {', '.join(causes)}"
