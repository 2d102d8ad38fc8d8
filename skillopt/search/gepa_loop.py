"""Runs a policy on GEPA's engine, which keeps the loop, the pool of candidates and the Pareto frontier."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, Self

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, ProposalFn
from gepa.core.data_loader import DataLoader
from gepa.core.state import GEPAState
from gepa.proposer.base import CandidateProposal
from gepa.proposer.reflective_mutation.base import CandidateSelector
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionJob, ReflectionProposal
from gepa.strategies.batch_sampler import BatchSampler
from gepa.strategies.proposal_sampling import ProposalTask

from skillopt.core.figures import IterationStats
from skillopt.core.formulas import mean
from skillopt.search.logbook import Mutant
from skillopt.search.policy import Entrant, Measurement, Minibatch, Policy, minibatch_size
from skillopt.search.protocols import Proposal, ProposalRequest

COMPONENT = "SKILL.md"

State = GEPAState[None, str]
Batch = EvaluationBatch[Any, None]


def run_engine(policy: Policy) -> list[str]:
    """Searches until the policy stops, and returns the Pareto frontier."""
    policy.runs.replan()
    baseline = policy.baseline()
    if not baseline:
        policy.stopped_because = "unscored" if policy.runs.spent else "budget"
        return [policy.original]
    hooks = _Hooks(policy, baseline)
    try:
        optimize(
            seed_candidate={COMPONENT: policy.original},
            trainset=_Names(policy.roles.train),
            valset=_Names(policy.roles.searched),
            adapter=hooks,
            sampling_strategy=hooks,
            reflection_strategy=hooks,
            selection_strategy=hooks,
            val_evaluation_policy=hooks,
            stop_callbacks=hooks.between_rounds,
            logger=hooks,
            reflection_minibatch_size=minibatch_size(policy.roles, policy.config),
            skip_perfect_score=False,
            track_best_outputs=False,
            seed=policy.config.search.seed,
        )
    except _Escape as escape:
        raise escape.error from escape.error.__cause__
    return hooks.frontier


class _Escape(BaseException):
    """Carries an error past GEPA, which takes any Exception in reflection for a lack of ideas."""

    def __init__(self, error: Exception) -> None:
        self.error = error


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


class _Hooks:
    """GEPA's adapter and strategies, in the order that a round calls them.

    GEPA does not tell `batch_evaluate` whether it asks about parents, mutants or validation. So the hook before each
    such call has the policy run the trials, and leaves the answers in `_ready`.
    """

    propose_new_texts: ProposalFn | None = None  # with a function here, GEPA would reflect one proposal at a time

    def __init__(self, policy: Policy, baseline: Mapping[str, float]) -> None:
        self._policy = policy
        self._baseline = baseline
        self._ready: dict[Minibatch, Measurement] = {}
        self._mutants: list[Mutant] = []
        self._unvalidated: deque[Entrant] = deque()
        self._pool = [policy.original]
        self.frontier = [policy.original]

    def get_seed_eval_batch(self, loader: DataLoader[str, str]) -> list[str]:
        return list(self._baseline)

    def evaluate(self, batch: list[str], candidate: dict[str, str], capture_traces: bool = False) -> Batch:
        """GEPA calls this for the seed alone."""
        return _batch(Measurement((), self._baseline), batch)

    def between_rounds(self, gepa_state: State) -> bool:
        """Also reports the round, since GEPA swallows the errors of its callbacks but not of its stoppers."""
        best_somewhere = {index for front in gepa_state.get_pareto_front_mapping().values() for index in front}
        self.frontier = [self._pool[index] for index in sorted(best_somewhere)]
        self._policy.observer.iterated(self._iteration_stats(gepa_state))
        self._policy.stopped_because = self._policy.reason_to_stop()
        return bool(self._policy.stopped_because)

    def sample_tasks(
        self,
        state: State,
        candidate_selector: CandidateSelector,
        batch_sampler: BatchSampler[str, str],
        trainset: DataLoader[str, str],
    ) -> list[ProposalTask[str, str]]:
        def gepa_choice() -> Minibatch:
            parent = self._pool[candidate_selector.select_candidate_idx(state)]
            # GEPA pads the last minibatch of an epoch with repeats.
            return parent, tuple(dict.fromkeys(batch_sampler.next_minibatch_ids(trainset, state)))

        self._policy.cycle = state.i + 1
        assignments = self._policy.assign(self.frontier, gepa_choice)
        self._ready = dict(zip(assignments, self._policy.measure_parents(assignments), strict=True))
        return [
            ProposalTask(self._pool.index(text), {COMPONENT: text}, list(tasks), list(tasks))
            for text, tasks in assignments
        ]

    def batch_evaluate(self, items: list[tuple[dict[str, str], list[str]]]) -> list[Batch]:
        return [_batch(self._ready[candidate[COMPONENT], tuple(tasks)], tasks) for candidate, tasks in items]

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Batch, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        return {COMPONENT: eval_batch.trajectories or []}

    def reflect(
        self,
        candidate: dict[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> tuple[ReflectionProposal, Self]:
        return self.reflect_many([(candidate, reflective_dataset, components_to_update)])[0]

    def reflect_many(self, jobs: list[ReflectionJob]) -> list[tuple[ReflectionProposal, Self]]:
        try:
            texts = self._mutate(jobs)
        except Exception as error:
            raise _Escape(error) from None
        return [(ReflectionProposal({} if text is None else {COMPONENT: text}), self) for text in texts]

    def select(
        self, proposals: list[CandidateProposal[str]], state: State, acceptance_criterion: object
    ) -> list[CandidateProposal[str]]:
        entrants = self._policy.select(self._mutants)
        # GEPA takes back only its own proposal objects, so these carry the entrants, combinations included.
        for proposal, entrant in zip(proposals, entrants, strict=False):
            proposal.candidate = {COMPONENT: entrant.text}
            proposal.parent_program_ids = [self._pool.index(parent) for parent in entrant.parents]
            self._policy.logbook.accept(entrant.text)
        self._pool += [entrant.text for entrant in entrants]
        self._unvalidated = deque(entrants)
        self._ready = {(entrant.text, tuple(entrant.scores)): Measurement((), entrant.scores) for entrant in entrants}
        return proposals[: len(entrants)]

    def get_eval_batch(
        self, loader: DataLoader[str, str], state: State, target_program_idx: int | None = None
    ) -> list[str]:
        """Called once for each entrant, in order."""
        return list(self._unvalidated.popleft().scores)

    def get_best_program(self, state: State) -> int:
        return min(self._pool.index(self._policy.leader()), len(state.program_candidates) - 1)

    def get_valset_score(self, program_idx: int, state: State) -> float:
        return self._policy.score(self._pool[program_idx]) or 0.0

    def log(self, message: str) -> None:
        """Drops GEPA's commentary, which would go to stdout."""

    def _mutate(self, jobs: Sequence[ReflectionJob]) -> list[str | None]:
        policy = self._policy
        rejected = policy.logbook.rejected_edits()
        records = [dataset[COMPONENT][0] for _, dataset, _ in jobs]
        requests = [
            ProposalRequest(candidate[COMPONENT], record["evidence"], policy.cycle, slot, rejected)
            for slot, ((candidate, _, _), record) in enumerate(zip(jobs, records, strict=True))
        ]
        texts, self._mutants = [], []
        for request, record, proposal in zip(requests, records, policy.proposer.propose(requests), strict=True):
            if proposal.text is not None and not policy.admits(proposal.text, request.parent):
                proposal = Proposal(None, proposal.edits, "This version has been tried already.")
            policy.logbook.proposed(request, proposal)
            texts.append(proposal.text)
            if proposal.text is not None:
                self._mutants.append(Mutant(proposal.text, request.parent, record["tasks"]))
        policy.logbook.testing(self._mutants)
        measurements = policy.measure_mutants(self._mutants) if self._mutants else []
        self._ready = {(mutant.text, mutant.tasks): m for mutant, m in zip(self._mutants, measurements, strict=True)}
        return texts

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


def _batch(measurement: Measurement, tasks: Sequence[str]) -> Batch:
    """GEPA only logs a minibatch's scores, so it does no harm that an unscored task is missing from them."""
    scores = [measurement.scores[task] for task in tasks if task in measurement.scores]
    records = [{"evidence": measurement.evidence, "tasks": tuple(tasks)}] if measurement.evidence else None
    return EvaluationBatch(outputs=[None] * len(scores), scores=scores, trajectories=records)
