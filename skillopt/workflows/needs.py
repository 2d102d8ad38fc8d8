"""The programs, packages, variables and network that a skill or a task uses and a trial would lack."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from skillopt.agents.kinds import AGENTS
from skillopt.config.settings import RunnerConfig
from skillopt.core.files import File, is_markdown
from skillopt.core.problems import Problem
from skillopt.core.surroundings import Surroundings
from skillopt.core.tasks import Task
from skillopt.core.text import some
from skillopt.targets.needs import Needs
from skillopt.workflows.inputs import Inputs

_NAMED = 12


def unmet_needs(inputs: Inputs, surroundings: Surroundings) -> list[Problem]:
    """None stops a run: a text may name a command that no task leads to."""
    runner, agent = inputs.config.runner, AGENTS[inputs.config.runner.agent]
    if not agent.abilities.workspace:
        return []
    needs: dict[str | None, Needs] = {None: _of_artifact(inputs, surroundings.files)}
    needs.update((task.name, _of_task(task, inputs)) for task in inputs.tasks)
    lacking: set[str] = set()
    if not runner.setup:  # only running it would tell what it supplies
        programs, python, node = (
            sorted({name for each in needs.values() for name in getattr(each, kind)})
            for kind in ("programs", "python_modules", "node_modules")
        )
        folders = inputs.program_folders
        lacking = agent.lacking(runner, folders, programs, python, node) if programs or python or node else set()
    subject = f"the {inputs.target.kind}"
    return [
        Problem(f"{f'the setup or a check of task {task}' if task else subject} {cause}", fix, task)
        for task, each in needs.items()
        for cause, fix in _unmet(each, lacking, runner)
    ]


def _of_artifact(inputs: Inputs, around: Sequence[File]) -> Needs:
    needs, artifact = Needs(), inputs.artifact
    needs.read_entry(artifact.text)
    text = artifact.whole_text
    named = [file for file in around if f"/{PurePosixPath(file.path).name}" in text]
    for file in (*artifact.files, *named):
        needs.read_script(file)
    for file in artifact.files:
        if is_markdown(file.path) and file.path in artifact.text:
            needs.read_reference(file.text or "")
    for file in around:
        if file.path.endswith(".py") and PurePosixPath(file.path).stem in needs.python_modules:
            needs.read_script(file)
    _drop_own(needs, [*artifact.files, *around])
    return needs


def _of_task(task: Task, inputs: Inputs) -> Needs:
    needs = Needs()
    for script in (*task.setup, *(check.value for check in task.checks if check.type == "command")):
        needs.read_step(script)
    for file in task.verifiers:
        needs.read_script(file)
    needs.python_modules = {name for name in needs.python_modules if not _is_under_test(name, task, inputs)}
    _drop_own(needs, [*task.files, *task.verifiers, *inputs.artifact.files])
    return needs


def _is_under_test(module: str, task: Task, inputs: Inputs) -> bool:
    """A verifier also imports what the agent is to write or to mend."""
    roots = [inputs.project_root, inputs.project_root / "src"] if inputs.project_root else []
    is_projects = any((root / name).exists() for root in roots for name in (module, f"{module}.py"))
    told = "\n".join([task.prompt, *task.conversation.turns, *task.setup])
    return is_projects or module in told or f"{module}.py" in inputs.artifact.whole_text


def _drop_own(needs: Needs, files: Sequence[File]) -> None:
    paths = [PurePosixPath(file.path) for file in files]
    needs.programs -= {path.name for path in paths if path.parent.name == "bin"}
    needs.python_modules -= {name for path in paths if path.suffix == ".py" for name in (path.stem, *path.parts)}
    needs.node_modules -= {
        name for name in needs.node_modules if any(f"node_modules/{name}/" in file.path for file in files)
    }


def _unmet(needs: Needs, lacking: set[str], runner: RunnerConfig) -> Iterator[tuple[str, str]]:
    def listed(names: set[str]) -> str:
        return some(sorted(names), _NAMED)

    if programs := needs.programs & lacking:
        yield (
            f"runs programs that a trial does not have: {listed(programs)}",
            "install them, add their folder to PATH in runner.env, or have runner.setup put them in ~/.local/bin",
        )
    if modules := needs.python_modules & lacking:
        yield (
            f"imports Python modules that a trial does not have: {listed(modules)}",
            "activate a virtualenv that has them, or set runner.setup to a `pip install` of their packages",
        )
    if packages := needs.node_modules & lacking:
        yield (
            f"needs Node packages that a trial does not have: {listed(packages)}",
            f"set runner.setup to `npm install -g {' '.join(sorted(packages)[:_NAMED])}`",
        )
    if variables := needs.variables - runner.env.keys():
        yield (
            f"reads variables that a trial does not get: {listed(variables)}",
            f"export them and list each in runner.env with no value, as in --set runner.env.{min(variables)}=",
        )
    if needs.online and runner.network == "none":
        yield (
            f"may use the network, which a trial does not have: {listed(needs.online)}",
            "set runner.network to the domains that it needs, or to all",
        )
