"""A project's CLAUDE.md or AGENTS.md, with the files that it imports."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from skillopt.config.settings import RunnerConfig
from skillopt.core.artifact import Artifact
from skillopt.core.files import File
from skillopt.core.folders import FileReader, is_within, real
from skillopt.core.text import some
from skillopt.targets.frontmatter import BOM
from skillopt.targets.shipping import is_never_shipped
from skillopt.targets.target import Companions, PathFilter, Target

INSTRUCTION_NAMES = ("CLAUDE.md", "AGENTS.md")

_PARAGRAPH = """\
The instructions are a project's CLAUDE.md or AGENTS.md, with any files that it imports as @path. The agent gets all \
of them at the start of every session in this project, whatever the task, so each line is paid for always and may \
bear on tasks unlike those shown. Keep to what the agent cannot see for itself: the project's commands, conventions \
and traps. Add or remove no @import."""
_CODE = re.compile(r"^ *```.*?(?:^ *```|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@([\w.~/][^\s#]*)")


class InstructionsTarget(Target):
    kind = "instructions"
    paragraph = _PARAGRAPH

    def place(self, source: Path, project_root: Path | None) -> str:
        name = next((each for each in INSTRUCTION_NAMES if each.lower() == source.name.lower()), INSTRUCTION_NAMES[0])
        folder = real(source.parent)
        if project_root and folder.is_relative_to(project_root) and name.lower() == source.name.lower():
            return (folder.relative_to(project_root) / name).as_posix()
        return name

    def refusal(self, original: Artifact, candidate: Artifact) -> str | None:
        """Either way, what is applied would have other files than what was tested."""
        before, after = (
            {name for text in each.components.values() for name in _imports(text)} for each in (original, candidate)
        )
        if added := after - before:
            return f"it adds @{min(added)}, which would import a file; put it in backticks if it is only a name"
        names = {posixpath.basename(file.path) for file in original.files}
        removed = [written for written in before - after if posixpath.basename(written) in names]
        return f"it removes the import @{min(removed)}; edit that file instead" if removed else None

    def loads_from_beside(self, source: Path, runner: RunnerConfig) -> bool:
        return True

    def _companions(self, source: Path, text: str, exclude: Sequence[Path], only: PathFilter) -> Companions:
        folder, hidden = real(source.parent), [real(each) for each in exclude]
        reader, files, outside = FileReader("the imported files"), dict[str, File](), []
        waiting = [("", text)]
        while waiting:
            base, importing = waiting.pop()
            for written in _imports(importing):
                path = posixpath.normpath(posixpath.join(base, written))
                file = Path(os.path.expanduser(written)) if written.startswith("~") else folder / path  # noqa: PTH111
                if path in files or not os.path.isfile(file) or real(file) == real(source):  # noqa: PTH113
                    continue
                is_inside = real(file).is_relative_to(folder) and not path.startswith(("../", "/", "~"))
                if not is_inside:
                    outside.append(written)
                elif not is_never_shipped(real(file).relative_to(folder).as_posix()) and not is_within(
                    real(file), hidden
                ):
                    files[path] = reader.read(file, path)
                    waiting.append((posixpath.dirname(path), files[path].text or ""))
        warning = (
            f"{some(outside)}: imported from outside the folder of {source.name}, so it cannot be edited, and trials "
            "get it only as part of a project root"
        )
        return Companions(
            tuple(files[path] for path in sorted(files) if only(path)), warning=warning if outside else ""
        )


def _imports(text: str) -> list[str]:
    return _IMPORT.findall(_CODE.sub(" ", text.removeprefix(BOM)))
