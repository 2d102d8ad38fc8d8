"""What a selection will take, worked out before anything is spent."""

from dataclasses import dataclass

from skillopt.core.errors import InputError
from skillopt.core.scripted import is_scripted
from skillopt.core.text import plural
from skillopt.measure.keys import selection_key
from skillopt.measure.ledger import Ledger, Prices
from skillopt.reflect.coverage import PROMPT_BYTES, in_batches
from skillopt.store.read_only import ReadOnlyStore
from skillopt.store.records import Spending
from skillopt.targets.sections import FileSection, sections_of
from skillopt.workflows.drafting.harder.bench import RUNS_TO_CONFIRM
from skillopt.workflows.drafting.harder.triggers import rival_skills
from skillopt.workflows.drafting.saving import new_path
from skillopt.workflows.harder_size import trigger_cases_for, usual_questions, usual_trials
from skillopt.workflows.precedent import precedent
from skillopt.workflows.request import RunRequest
from skillopt.workflows.surroundings import surroundings_of


@dataclass(frozen=True)
class SelectionPlan:
    request: RunRequest
    count: int  # graded tasks
    sections: list[FileSection]
    rivals: dict[str, str]  # the siblings' descriptions, by name
    prices: Prices
    measured_trials: int  # that the prices come from; 0: they are typical ones
    spent_usd: float  # by earlier invocations of this command

    @property
    def trigger_cases(self) -> int:
        return trigger_cases_for(self.count) if self.rivals else 0

    @property
    def usual_trials(self) -> int:
        return usual_trials(self.count + self.trigger_cases)

    @property
    def most_trials(self) -> int:
        return RUNS_TO_CONFIRM * (self.count + self.trigger_cases)

    @property
    def questions_to_map(self) -> int:
        return len(list(in_batches(self.sections, PROMPT_BYTES // 2)))

    @property
    def questions(self) -> int:
        return usual_questions(self.count, has_triggers=bool(self.rivals), to_map=self.questions_to_map)

    @property
    def price_source(self) -> str:
        if not self.measured_trials:
            return "a typical figure, since none is stored. Real skills often cost $0.15 to $0.50"
        return f"measured on {plural(self.measured_trials, 'stored trial')}" + " of a scripted model" * is_scripted()

    def usd(self, trials: int) -> float:
        return trials * self.prices.trial + self.questions * self.prices.usd["reflection"]


def plan_selection(request: RunRequest, count: int) -> SelectionPlan:
    """Refuses what could not work. It needs no credential and writes nothing."""
    inputs, config = request.inputs, request.inputs.config
    if not config.judge.enabled:
        raise InputError("drafted tasks are graded by a judge, and judge.model is none; name a judge first")
    if all(task.is_trigger_case for task in inputs.tasks):
        raise InputError(
            f"--harder starts from tasks that grade the agent's work, and {inputs.evals or 'the suite'} only tests "
            "loading; first run `skillopt draft-tasks` without it"
        )
    new_path(inputs)
    measured, spending = precedent(request).measured, _spending(request)
    expected = measured.prices(config, ("agent", "judge", "reflection"))
    # What this selection's own calls have cost says most about the rest of them.
    paid = {role: own.usd / own.attempts for role in expected.usd if (own := spending.roles.get(role)) and own.attempts}
    plan = SelectionPlan(
        request=request,
        count=count,
        sections=sections_of(inputs.artifact, inputs.scope.editable_in(inputs.artifact)),
        rivals=rival_skills(inputs, surroundings_of(inputs, [request.store.resolve()])),
        prices=Prices(expected.usd | paid, expected.unpriced),
        measured_trials=spending.roles["agent"].attempts if "agent" in paid else measured.evidence.trials,
        spent_usd=spending.usd,
    )
    _require_room(plan)
    return plan


def _spending(request: RunRequest) -> Spending:
    if not (request.store / "store.db").is_file():
        return Spending()
    inputs = request.inputs
    with ReadOnlyStore(request.store, inputs.artifact.name) as store:
        return store.get(Spending, selection_key(inputs.artifact, inputs.tasks, inputs.config)) or Spending()


def _require_room(plan: SelectionPlan) -> None:
    config = plan.request.inputs.config
    ledger = Ledger(config, plan.prices)
    for _ in range(usual_questions(1, has_triggers=False, to_map=plan.questions_to_map)):
        ledger.charge_reflection(None)
    if ledger.affordable() < RUNS_TO_CONFIRM:
        trials = f" and budget.max_trials ({config.budget.max_trials})" if config.budget.max_trials else ""
        raise InputError(
            f"Within budget.max_usd (${config.budget.max_usd:.2f}){trials}, not one task can be drafted and run twice. "
            f"Nothing was spent. The whole plan takes about {plan.usual_trials} trials and "
            f"${plan.usd(plan.usual_trials):.2f}: raise the budget with --set."
        )
