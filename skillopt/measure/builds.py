"""Has `runner.setup` built before the first paid call, so that one that fails costs nothing."""

from collections.abc import Iterable
from dataclasses import replace

from skillopt.core.errors import InfrastructureError
from skillopt.core.failures import REASONS
from skillopt.farm.events import Failed, Job
from skillopt.farm.farm import Farm
from skillopt.measure.progress import Progress

_TICK_S = 1.0


def build_for(jobs: Iterable[Job], farm: Farm, progress: Progress) -> None:
    """On one node, while the farm has no other job. After a fault that may pass, the trials build for themselves."""
    distinct = {(job.spec.agent, (job.spec.original or job.spec).files): job for job in jobs}
    for job in distinct.values():
        farm.submit(replace(job, spec=replace(job.spec, stop_when_built=True)))
        while not isinstance(event := farm.next_event(timeout=_TICK_S), Failed):
            progress.tick(0, farm.notice or "running runner.setup")
        if REASONS[event.reason].blame == "fatal":
            raise InfrastructureError(event.detail)
