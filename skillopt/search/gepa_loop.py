"""Runs a policy on GEPA, which drives the rounds, asks for parents, and keeps pool, lineage and frontier."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, ProposalFn
from gepa.core.data_loader import DataLoader
from gepa.core.state import GEPAState
from gepa.proposer.base import CandidateProposal
from gepa.proposer.reflective_mutation.base import CandidateSelector
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionJob, ReflectionProposal
from gepa.strategies.batch_sampler import BatchSampler
from gepa.strategies.proposal_sampling import IndependentSampling, ProposalTask

from skillopt.core.artifact import Artifact
from skillopt.core.figures import IterationStats
from skillopt.core.formulas import mean
from skillopt.search.logbook import Child
from skillopt.search.policy import Measurement, Minibatch, Policy, Sampling, minibatch_size

Components = dict[str, str]  # GEPA's candidate, from path to text
State = GEPAState[None, str]
Batch = EvaluationBatch[Any, None]
Measure = Callable[[Sequence[Minibatch]], list[Measurement]]


def run_gepa(policy: Policy) -> None:
    """Searches until the policy stops."""
    policy.runs.replan()
    baseline = policy.baseline()
    if not baseline:
        policy.stopped_because = "unscored" if policy.runs.spent else "budget"
        return
    adapter = _Adapter(policy, baseline)
    # Without sampling of the policy's own, GEPA takes one parent from its frontier and shuffles tasks by epoch.
    draws: dict[str, Any] = {"reflection_minibatch_size": minibatch_size(policy.roles, policy.config)}
    if policy.sampling:
        ours = _Draws(policy, policy.sampling)
        draws = {"sampling_strategy": ours, "candidate_selection_strategy": ours, "batch_sampler": ours}
    optimize(
        seed_candidate=policy.original.components,
        trainset=_Names(policy.roles.train),
        valset=_Names(policy.roles.searched),
        adapter=adapter,
        module_selector="all",  # which file is at fault is for reflection to find
        reflection_strategy=adapter,
        selection_strategy=adapter,
        val_evaluation_policy=adapter,
        stop_callbacks=adapter.between_rounds,
        logger=adapter,
        skip_perfect_score=False,
        track_best_outputs=False,
        seed=policy.config.search.seed,
        **draws,
    )


class _Names:
    """A GEPA data loader in which a task's name is both its id and its content."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def all_ids(self) -> Sequence[str]:
        return self._names

    def fetch(self, ids: Sequence[str]) -> list[str]:
        return list(ids)

    def __len__(self) -> int:
        return len(self._names)


class _Draws:
    """A policy's sampling, as the selector and batch sampler that GEPA calls for each proposal of a round."""

    def __init__(self, policy: Policy, sampling: Sampling) -> None:
        self._policy = policy
        self._sampling = sampling
        self._parent = policy.original

    def sample_tasks(
        self,
        state: State,
        candidate_selector: CandidateSelector,
        batch_sampler: BatchSampler[str, str],
        trainset: DataLoader[str, str],
    ) -> list[ProposalTask[str, str]]:
        gepas_own = IndependentSampling(self._sampling.begin_round())
        return gepas_own.sample_tasks(state, candidate_selector, batch_sampler, trainset)

    def select_candidate_idx(self, state: State) -> int:
        self._parent = self._sampling.parent(_frontier(state, self._policy.pool))
        return self._policy.pool.index(self._parent)

    def next_minibatch_ids(self, loader: DataLoader[str, str], state: State) -> list[str]:
        return list(self._sampling.minibatch(self._parent))


class _Adapter:
    """GEPA's adapter and strategies, in the order that a round calls them."""

    propose_new_texts: ProposalFn | None = None  # with a function here, GEPA would reflect one proposal at a time

    def __init__(self, policy: Policy, baseline: Mapping[str, float]) -> None:
        self._policy = policy
        self._validated = {policy.original: baseline}
        self._awaiting_validation: deque[Artifact] = deque()
        # GEPA does not say whether it asks about parents, children or validation; the step before each does.
        self._measure: Measure = self._validation
        self._error: Exception | None = None

    def get_seed_eval_batch(self, loader: DataLoader[str, str]) -> list[str]:
        return list(self._validated[self._policy.original])

    def between_rounds(self, gepa_state: State) -> bool:
        """GEPA swallows errors in reflection and in callbacks but not in a stopper, so this also reports the round."""
        if self._error:
            raise self._error
        policy = self._policy
        policy.frontier = _frontier(gepa_state, self._pool(gepa_state))
        policy.observer.iterated(self._iteration_stats(gepa_state))
        policy.stopped_because = policy.reason_to_stop()
        if not policy.stopped_because:
            policy.cycle += 1
            self._measure = policy.measure_parents
        return bool(policy.stopped_because)

    def evaluate(self, batch: list[str], candidate: Components, capture_traces: bool = False) -> Batch:
        return self.batch_evaluate([(candidate, batch)])[0]

    def batch_evaluate(self, items: list[tuple[Components, list[str]]]) -> list[Batch]:
        # GEPA pads the last minibatch of an epoch with repeats.
        minibatches = [(self._artifact(candidate), tuple(dict.fromkeys(tasks))) for candidate, tasks in items]
        return list(map(_batch, minibatches, self._measure(minibatches)))

    def make_reflective_dataset(
        self, candidate: Components, eval_batch: Batch, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        return dict.fromkeys(components_to_update, eval_batch.trajectories or [])

    def reflect(
        self,
        candidate: Components,
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> tuple[ReflectionProposal, Self]:
        return self.reflect_many([(candidate, reflective_dataset, components_to_update)])[0]

    def reflect_many(self, jobs: list[ReflectionJob]) -> list[tuple[ReflectionProposal, Self]]:
        records = [dataset[self._policy.original.entry][0] for _, dataset, _ in jobs]
        try:
            children = self._policy.propose([(record["minibatch"], record["evidence"]) for record in records])
        except Exception as error:
            self._error, children = error, [None] * len(jobs)
        self._measure = self._policy.measure_children
        return [
            (ReflectionProposal(_new_texts(job[0], child)), self) for job, child in zip(jobs, children, strict=True)
        ]

    def select(
        self, proposals: list[CandidateProposal[str]], state: State, acceptance_criterion: object
    ) -> list[CandidateProposal[str]]:
        by_candidate = {self._artifact(proposal.candidate): proposal for proposal in proposals}
        selected = []
        for accepted in self._policy.select():
            proposal = by_candidate[accepted.candidate]
            # A mixture can hold the edits of several parents' children, and of earlier rounds.
            proposal.parent_program_ids = list(map(self._policy.pool.index, accepted.parents))
            self._policy.logbook.accept(accepted.candidate)
            self._validated[accepted.candidate] = accepted.scores
            self._awaiting_validation.append(accepted.candidate)
            selected.append(proposal)
        self._measure = self._validation
        return selected

    def get_eval_batch(
        self, loader: DataLoader[str, str], state: State, target_program_idx: int | None = None
    ) -> list[str]:
        """Called once for each selected candidate, in order."""
        return list(self._validated[self._awaiting_validation.popleft()])

    def get_best_program(self, state: State) -> int:
        pool, leader = self._pool(state), self._policy.leader()
        return pool.index(leader) if leader in pool else len(pool) - 1  # it may be the next to be added

    def get_valset_score(self, program_idx: int, state: State) -> float:
        return self._policy.score(self._pool(state)[program_idx]) or 0.0

    def log(self, message: str) -> None:
        """Drops GEPA's commentary, which would go to stdout."""

    def _validation(self, minibatches: Sequence[Minibatch]) -> list[Measurement]:
        """Policies validate before they accept, since GEPA cannot drop a candidate whose validation was cut short."""
        return [Measurement((), self._validated[candidate]) for candidate, _ in minibatches]

    def _pool(self, state: State) -> list[Artifact]:
        pool = self._policy.pool
        pool += map(self._artifact, state.program_candidates[len(pool) :])
        return pool

    def _artifact(self, candidate: Components) -> Artifact:
        return self._policy.original.edited({path: text for path, text in candidate.items() if text})

    def _iteration_stats(self, state: State) -> IterationStats:
        trace = state.full_program_trace[-1] if state.full_program_trace else {}
        best = self.get_best_program(state)
        return IterationStats(
            iteration=state.i + 1,
            base_program_full_valset_score=self.get_valset_score(0, state),
            best_score_on_valset=self.get_valset_score(best, state),
            total_metric_calls=self._policy.runs.spent,
            valset_pareto_front_agg=mean(list(state.pareto_front_valset.values())),
            linear_pareto_front_program_idx=best,
            subsample_score=sum(trace["subsample_scores"]) if "subsample_scores" in trace else None,
            new_subsample_score=sum(trace["new_subsample_scores"]) if "new_subsample_scores" in trace else None,
            selected_program_candidate=trace.get("selected_program_candidate"),
        )


def _frontier(state: State, pool: Sequence[Artifact]) -> list[Artifact]:
    """The candidates that are best on at least one task."""
    return [pool[index] for index in sorted(set[int]().union(*state.get_pareto_front_mapping().values()))]


def _new_texts(parent: Components, child: Child | None) -> Components:
    """GEPA lets a child have only its parent's components, so a file that does not exist is an empty one."""
    if child is None:
        return {}
    components = child.candidate.components
    for path in components:
        parent.setdefault(path, "")
    return dict.fromkeys(parent, "") | components


def _batch(minibatch: Minibatch, measurement: Measurement) -> Batch:
    """GEPA only logs a minibatch's scores, so it does no harm that an unscored task is missing from them."""
    scores = [measurement.scores[task] for task in minibatch[1] if task in measurement.scores]
    records = [{"minibatch": minibatch, "evidence": measurement.evidence}] if measurement.evidence else None
    return EvaluationBatch(outputs=[None] * len(scores), scores=scores, trajectories=records)
