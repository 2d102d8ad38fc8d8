"""What goes into a trial."""

from dataclasses import dataclass, field
from pathlib import Path

from skillopt.config.settings import TargetKind
from skillopt.core.surroundings import Layout
from skillopt.core.tasks import Check, Conversation


@dataclass(frozen=True)
class Bundle:
    """Files that travel to each node once."""

    digest: str
    archive: Path  # on the driver


@dataclass(frozen=True)
class Original:
    """The user's own artifact, by the fields that TrialSpec has for the arm's."""

    text: str
    files: tuple[str, ...]


@dataclass(frozen=True)
class TrialSpec:
    trial_id: str  # 32 hex digits
    prompt: str
    name: str  # the artifact's; anything of its kind and name is left out of the workspace
    text: str | None  # of its entry file; None: the arm has no artifact
    files: tuple[str, ...] = ()  # bundle digests: of the artifact's other files, the task's, and the project
    task_files: str | None = None
    project: str | None = None
    workspace_checks: tuple[Check, ...] = ()
    stop_when_triggered: bool = False  # a trigger case: end as soon as loading is known
    target: TargetKind = "skill"
    place: str = ""  # see `Target.place`
    agent: int = 0  # which of the run's agents
    traceparent: str | None = None
    edited: bool = False  # the search wrote this artifact, so a failure to load it is no fault of the setup
    surroundings: str | None = None  # bundle digests too
    verifiers: str | None = None
    layout: Layout = field(default_factory=Layout)
    conversation: Conversation = field(default_factory=Conversation)
    setup: tuple[str, ...] = ()
    original: Original | None = None  # what `runner.setup` sees, if the arm has an edited artifact or none
    setup_only: bool = False  # cancel the trial once `runner.setup` and `setup` have run, before its agent starts

    @property
    def bundles(self) -> list[str]:
        named = (self.project, self.surroundings, self.task_files, self.verifiers, *self.files)
        return [bundle for bundle in (*named, *(self.original.files if self.original else ())) if bundle]
