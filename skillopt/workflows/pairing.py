"""The two arms of a comparison, read so that they differ only in what the user means to compare."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skillopt.core.artifact import Artifact
from skillopt.core.errors import InputError
from skillopt.core.files import is_markdown
from skillopt.core.folders import real
from skillopt.core.structured import canonical
from skillopt.core.text import some
from skillopt.targets.kinds import entry_file, find_target
from skillopt.workflows.arguments import Arguments, as_list
from skillopt.workflows.inputs import Inputs, read_artifact
from skillopt.workflows.packing import bundle_folder
from skillopt.workflows.refs import AtRef, check_out_side, is_at_ref

_IN_ITS_PLACE = 2


def read_pair(
    before: Path, after: Path, arguments: Arguments, set_a: Sequence[str] = (), set_b: Sequence[str] = ()
) -> tuple[Inputs, Artifact]:
    """The inputs with A as their artifact, and B. One that is written REF:PATH comes from git."""
    set_a, set_b = _runner_settings("--set-a", set_a), _runner_settings("--set-b", set_b)
    if not (is_at_ref(before) or is_at_ref(after)):
        return _read_pair(before, after, _home(before, after, arguments, set_a), arguments, set_a, set_b)
    with bundle_folder() as scratch:
        a, b = (
            check_out_side(side, scratch / name) if is_at_ref(side) else side
            for name, side in (("a", before), ("b", after))
        )
        home = a if isinstance(a, Path) else b if isinstance(b, Path) else b.path
        if not home.exists():
            raise InputError(f"{home} does not exist, and the tasks come from the work tree. Check it out first.")
        before, after = (side.copy if isinstance(side, AtRef) else side for side in (a, b))
        inputs, second = _read_pair(before, after, home, arguments, set_a, set_b)
        shared = [
            warning for side in (a, b) if isinstance(side, AtRef) for warning in side.shared_file_warnings(inputs)
        ]
    return replace(inputs, warnings=(*inputs.warnings, *shared)), second


def _read_pair(
    before: Path, after: Path, home: Path, arguments: Arguments, set_a: Sequence[str], set_b: Sequence[str]
) -> tuple[Inputs, Artifact]:
    """`home` gives the tasks, the surroundings, the name and the kind of target."""
    inputs = arguments.read(home, set_a)
    warnings = list(inputs.warnings)
    if set_a or set_b:
        theirs = arguments.read(home, set_b)
        warnings += [warning for warning in theirs.warnings if warning not in warnings]
        inputs = replace(
            inputs, other_runner=None if theirs.config.runner == inputs.config.runner else theirs.config.runner
        )

    first, second = (inputs.artifact if path == home else _read_like(inputs, path) for path in (before, after))
    first, second = _without(first, before, after), _without(second, after, before)
    if inputs.config.target is None and _standing(after) > _standing(home):
        kind = find_target(after)[0].kind
        if kind != inputs.target.kind:
            warnings.append(f"Both are tested as a {inputs.target.kind}, like A; to change that: --set target={kind}.")
    if _is_lone(after, second) and first.files:
        second = replace(first, text=second.text)
        warnings.append(f"B is a lone file, so it runs with A's other files: {some(first.manifest.hashes)}.")
    elif _is_lone(before, first) and second.files:
        first = replace(second, text=first.text)
        warnings.append(f"A is a lone file, so it runs with B's other files: {some(second.manifest.hashes)}.")
    elif lacking := [path for path in first.manifest.hashes if path not in second.manifest.hashes]:
        warnings.append(f"B runs without these files of A's: {some(lacking)}.")
    if first == second and not inputs.other_runner:
        warnings.append(f"A and B are identical, so any difference between them is noise.{_unproven_in(after)}")
    return replace(inputs, artifact=first, warnings=tuple(warnings)), second


def _runner_settings(option: str, settings: Sequence[str]) -> list[str]:
    for setting in as_list(settings):
        if not canonical(setting).startswith("runner."):
            raise InputError(
                f"{option} {setting}: only `runner` settings can differ between A and B, as in {option} "
                "runner.model=haiku. Both are graded and capped alike: pass anything else with --set."
            )
    return as_list(settings)


def _home(before: Path, after: Path, arguments: Arguments, overrides: Sequence[str]) -> Path:
    """A, unless that is a lone file and B is more."""

    def has_tasks(path: Path) -> bool:
        return bool(arguments.read(path, overrides, allow_no_tasks=True).tasks)

    if before.is_dir() or _standing(before) == _IN_ITS_PLACE:
        return before
    is_more = _standing(after) > _standing(before) or not has_tasks(before)
    return after if is_more and has_tasks(after) else before


def _standing(path: Path) -> int:
    """How much a path tells of what it holds. A copy such as old.md passes for a prompt or a skill of one file."""
    source = entry_file(path)
    if not is_markdown(source.name):
        return 0
    target, _ = find_target(source)
    if target.is_folder:
        return _IN_ITS_PLACE if target.read(source)[0].files else 1
    return 0 if target.kind == "prompt" else _IN_ITS_PLACE


def _without(artifact: Artifact, path: Path, other: Path) -> Artifact:
    """A draft may lie in the folder of the skill that it is compared with."""
    folder, theirs = entry_file(path).parent, real(entry_file(other))
    if real(entry_file(path)) == theirs:
        return artifact
    return replace(artifact, files=tuple(file for file in artifact.files if real(folder / file.path) != theirs))


def _read_like(inputs: Inputs, path: Path) -> Artifact:
    """Both run under one name, so that the name is no part of what is compared."""
    source = entry_file(path)
    # The other side's own copy of whatever is hidden on this one, such as its fixtures, is hidden too.
    hidden = [*inputs.answer_key, *(source.parent / each for each in inputs.left_out)]
    artifact, _, _ = read_artifact(inputs.target, source, hidden, inputs.is_saved_result)
    return replace(artifact, name=inputs.artifact.name, entry=inputs.artifact.entry)


def _is_lone(path: Path, artifact: Artifact) -> bool:
    """A folder is taken as it is: its owner may have meant to remove the other files."""
    return not artifact.files and not path.is_dir()


def _unproven_in(folder: Path) -> str:
    found = sorted(folder.glob("*.candidate*"))
    return f" The unproven finalist is {found[0]}." if found else ""
