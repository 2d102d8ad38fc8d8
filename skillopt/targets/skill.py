"""A skill: SKILL.md and all else in its folder, without the answer key."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from skillopt.config.settings import RunnerConfig
from skillopt.core.artifact import Artifact
from skillopt.core.folders import FileReader, is_within, named_folder, real, walk
from skillopt.targets.advice import skill_warnings
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.shipping import BENCHMARK, is_never_shipped, report_in
from skillopt.targets.target import OUTPUT_SUFFIX, Companions, PathFilter, Target

_PARAGRAPH = """\
The instructions are a Claude Code skill: a SKILL.md file and the files beside it. At first the agent sees only the \
skill's `description`, and decides from that whether to load it. Only then does it read the body, and it opens another \
file only if what it has read gives it a reason to. So what every task needs belongs in SKILL.md, and what few tasks \
need in another file, with a line that says when to read it. If the skill did not load, no change to the body can help \
that run. Change the description: say what the skill does and for which kinds of request, in the words that users \
use, within 1,024 characters. If it loaded when unwanted, say what it is not for. Leave one that works alone."""


class SkillTarget(Target):
    kind = "skill"
    paragraph = _PARAGRAPH
    is_folder = True
    on_demand = True

    def name(self, source: Path, text: str) -> str:
        """That of its folder, under which the CLI lists it. A lone file has only its own word for it."""
        if not skill_entries(source.parent):
            declared = read_frontmatter(text).get("name")
            return declared if re.fullmatch(r"[\w-]{1,64}", declared) else source.stem
        return named_folder(source.parent).name.removesuffix(OUTPUT_SUFFIX)

    def warnings(self, artifact: Artifact, runner: RunnerConfig) -> Iterable[str]:
        return skill_warnings(artifact, forced=runner.invoke == "force")

    def loads_from_beside(self, source: Path, runner: RunnerConfig) -> bool:
        shelf = named_folder(source.parent).parent
        in_a_plugin = shelf.name == "skills" and (shelf.parent / ".claude-plugin").is_dir()
        tails = (Path(".claude/skills").parts, Path(runner.skill_dir).parts)
        return in_a_plugin or any(shelf.parts[-len(tail) :] == tail for tail in tails)

    def _companions(self, source: Path, text: str, exclude: Sequence[Path], only: PathFilter) -> Companions:
        """The files beside any Markdown file, if a SKILL.md marks the folder as a skill."""
        if not skill_entries(source.parent):
            return Companions()
        folder = real(source.parent)
        roots = (folder, real(source).parent)  # they differ where each file is a link into a dotfiles repository
        hidden = [real(source), *(real(each) for each in exclude if not is_within(folder, [real(each)]))]
        left_out: list[str] = []
        outside: list[str] = []

        def keep(entry: Path) -> bool:
            target, path = real(entry), entry.relative_to(folder).as_posix()
            root = next((root for root in roots if target.is_relative_to(root)), None)
            is_hidden = _is_foreign(entry, folder) or is_within(target, hidden)
            if root and not is_hidden and not (entry.is_symlink() and _is_foreign(target, root)):
                return True
            left_out.append(path)
            if root is None and not is_hidden:
                outside.append(path)
            return False

        reader = FileReader("the skill's files")
        paths = (each.relative_to(folder).as_posix() for each in walk(folder, keep))
        files = tuple(reader.read(folder / path, path) for path in paths if only(path))
        warning = (
            f"trials will not get {', '.join(outside)}: links out of the skill are not followed" if outside else ""
        )
        return Companions(files, tuple(left_out), warning, owns_folder=True)


def skill_entries(folder: Path) -> list[Path]:
    return sorted(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))


def _is_foreign(path: Path, folder: Path) -> bool:
    relative = path.relative_to(folder).as_posix()
    is_our_report = (folder / BENCHMARK).exists() and relative.lower() == report_in(folder).name
    return is_our_report or is_never_shipped(relative)
