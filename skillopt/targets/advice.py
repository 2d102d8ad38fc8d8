"""What is odd about a skill. None of it stops a run, since the CLI loads such skills too."""

import re
from collections.abc import Iterator

from skillopt.core.artifact import Artifact
from skillopt.core.structured import as_bool
from skillopt.targets.frontmatter import Frontmatter, read_frontmatter
from skillopt.targets.guard import MAX_DESCRIPTION

_ADVISED_LINES = 500
_MAX_LENGTHS = {"name": 64, "description": MAX_DESCRIPTION, "compatibility": 500}


def skill_warnings(skill: Artifact, *, forced: bool) -> Iterator[str]:
    """`forced`: trials load the skill with /name, so it need not load on its own."""
    header = read_frontmatter(skill.text)
    if not forced:
        yield from _loading_warnings(header)
    elif as_bool(header.get("user-invocable")) is False:
        yield "SKILL.md sets `user-invocable: false`, so /name cannot load it; set runner.invoke to auto"
    if not header.is_valid_yaml:
        yield "SKILL.md's frontmatter is not valid YAML; quote any value that has ': ' in it"
    if header.text.count("---") > 2:
        yield "SKILL.md has `---` inside its frontmatter, and the CLI reads no further than that; remove it"
    name = header.get("name")
    if name and not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        yield f"the name `{name}` breaks the Agent Skills rule of lowercase letters, digits and single hyphens"
    if name and name != skill.name:
        yield f"SKILL.md's name is `{name}`, but the CLI lists the skill under its folder's name, `{skill.name}`"
    for key, limit in _MAX_LENGTHS.items():
        if (length := len(header.get(key))) > limit:
            yield f"SKILL.md's {key} has {length:,} characters, over the Agent Skills limit of {limit:,}"
    if (lines := skill.text.count("\n")) > _ADVISED_LINES:
        yield f"SKILL.md has {lines:,} lines; Agent Skills advises under {_ADVISED_LINES}"


def _loading_warnings(header: Frontmatter) -> Iterator[str]:
    fix = "or pass --set runner.invoke=force"
    if not header.exists:
        yield f"SKILL.md does not start with frontmatter between `---` lines, so it will rarely load; add it, {fix}"
    elif as_bool(header.get("disable-model-invocation")):
        yield f"SKILL.md sets `disable-model-invocation: true`, so it never loads on its own; use /name prompts, {fix}"
    elif not header.get("description"):
        yield f"SKILL.md has no description, so it will rarely load; add one, {fix}"
