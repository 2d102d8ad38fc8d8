"""Which kind of artifact a path names."""

from itertools import pairwise
from pathlib import Path

from skillopt.config.settings import TargetKind
from skillopt.core.errors import InputError
from skillopt.core.files import is_markdown
from skillopt.core.folders import named_folder
from skillopt.core.structured import read_text
from skillopt.targets.frontmatter import read_frontmatter
from skillopt.targets.instructions import INSTRUCTION_NAMES, InstructionsTarget
from skillopt.targets.prompt import PromptTarget
from skillopt.targets.skill import SkillTarget, skill_entries
from skillopt.targets.subagent import SubagentTarget
from skillopt.targets.target import MAX_ENTRY_BYTES, Target

TARGETS: dict[TargetKind, Target] = {
    target.kind: target for target in (SkillTarget(), InstructionsTarget(), SubagentTarget(), PromptTarget())
}
_PROMPT_SUFFIXES = (".txt", ".prompt", "")


def find_target(path: Path, kind: TargetKind | None = None) -> tuple[Target, Path]:
    """The target and its entry file."""
    source = entry_file(path)
    return TARGETS[kind or _kind_of(source)], source


def entry_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return path
    if found := skill_entries(path):
        return found[0]
    skills = (each.parent for below in ("*", "skills/*", ".claude/skills/*") for each in path.glob(f"{below}/SKILL.md"))
    near = sorted(skills) + [path / name for name in INSTRUCTION_NAMES if (path / name).is_file()]
    hint = f"did you mean {' or '.join(map(str, near[:3]))}?" if near else "name the skill's own folder, or a file"
    raise InputError(f"{path} has no SKILL.md; {hint}")


def _kind_of(source: Path) -> TargetKind:
    if source.name.lower() in map(str.lower, INSTRUCTION_NAMES):
        return "instructions"
    if source.suffix.lower() in _PROMPT_SUFFIXES:
        return "prompt"
    if not is_markdown(source.name):
        raise InputError(
            f"{source} is not a skill; name the folder that holds SKILL.md, or a Markdown or text file. If it is a "
            "prompt, pass --set target=prompt"
        )
    if skill_entries(source.parent):
        return "skill"
    header = read_frontmatter(read_text(source, MAX_ENTRY_BYTES))
    if not (header.get("name") or header.get("description")):
        return "prompt"
    folders = named_folder(source.parent).parts
    return "subagent" if folders[-1] == "agents" or (".claude", "agents") in pairwise(folders) else "skill"
