"""Tries `runner.setup` and each task's setup before the first paid call, so that one that fails costs nothing."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS
from skillopt.farm.events import Failed, Job
from skillopt.farm.farm import Farm
from skillopt.measure.cells import Arm, Cell
from skillopt.measure.progress import Progress
from skillopt.measure.specs import Specs

_TICK_S = 1.0


def failing_setups(specs: Specs, arms: Iterable[Arm], farm: Farm, progress: Progress) -> dict[str, str]:
    """What went wrong, by task. Raises if `runner.setup` fails. The farm must have no other job."""
    waiting = {specs.trial_id(cell): cell for cell in _cells(specs, dict.fromkeys(arms))}
    for trial_id, cell in waiting.items():
        spec, bundles = specs.spec(cell, trial_id)
        for bundle in bundles:
            farm.add_bundle(bundle)
        farm.submit(Job(replace(spec, setup_only=True), specs.tasks[cell.task]))
    failing = {}
    while waiting:
        progress.tick(0, farm.notice or "running setup")
        if isinstance(event := farm.next_event(timeout=_TICK_S), Failed):
            task = waiting.pop(event.trial_id).task
            if REASONS[event.reason].blame == "fatal":
                raise InfrastructureError(event.detail)
            if event.reason == "task_setup":  # any other fault may pass, and the trials will show if it does not
                failing[task] = event.detail
    return dict(sorted(failing.items()))


def setup_error(failing: Mapping[str, str], tasks: int) -> InfrastructureError:
    task, detail = next(iter(failing.items()))
    more = f"\nThe same goes for {', '.join([*failing][1:])}." * (len(failing) > 1)
    way_on = f"\nTo run the other {tasks - len(failing)} of {tasks} tasks, pass --skip-broken." * (tasks > len(failing))
    return InfrastructureError(f"Stopped at task {task}. {detail}{more}{way_on}")


def _cells(specs: Specs, arms: Iterable[Arm]) -> Iterator[Cell]:
    """Each task's setup with the first arm, and each arm's `runner.setup`."""
    for number, arm in enumerate(arms):
        tasks = [name for name, task in specs.tasks.items() if task.setup and number == 0]
        if not tasks and specs.has_setup(arm):
            tasks = [*specs.tasks][:1]
        yield from (Cell(arm, task, 0) for task in tasks)
