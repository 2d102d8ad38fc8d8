"""Small structured changes to an artifact. Bytes that an edit does not name stay as they were."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from skillopt.core.artifact import SKILL_ENTRY, Artifact
from skillopt.core.files import is_markdown
from skillopt.targets.document import newline_of, parse
from skillopt.targets.frontmatter import BOM, read_frontmatter
from skillopt.targets.scope import EditScope


class EditError(ValueError):
    """An edit does not apply. The message is written for the model that proposed it."""


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    file: str = Field("", description="The path of the file to change or create, as it is labelled in the request.")
    op: Literal["replace", "insert_after", "delete", "add_section", "set_description", "create"]
    target: str = Field(
        description="replace, delete: text copied exactly from the file that occurs there once. "
        "insert_after: such text, from the line that the new lines follow. "
        "add_section: the heading of the section that the new one follows, or empty for the end of the file. "
        "set_description, create: empty."
    )
    text: str = Field(
        description="The new text. add_section: the whole section, starting with its Markdown heading. "
        "set_description: the new description, without `description:`. create: the whole new file. delete: empty."
    )

    def path_in(self, artifact: Artifact) -> str:
        """A skill's entry also goes by the name that it has in a trial."""
        path = self.file.strip().replace("\\", "/").removeprefix("./")
        return artifact.entry if path in ("", SKILL_ENTRY) else path


def apply_edits(artifact: Artifact, edits: Iterable[Edit], scope: EditScope) -> Artifact:
    """Apply edits in order, each to the result of the one before."""
    for number, edit in enumerate(edits, 1):
        path = edit.path_in(artifact)
        try:
            artifact = artifact.edited({path: _new_text(artifact, path, edit, scope)})
        except EditError as error:
            raise EditError(f"edit {number} ({edit.op} in {_quoted(path)}): {error}") from None
    return artifact


def _new_text(artifact: Artifact, path: str, edit: Edit, scope: EditScope) -> str:
    if edit.op == "create":
        if reason := scope.why_not_create(path, artifact):
            raise EditError(reason)
        return _apply("", edit, newline_of(artifact.text) if is_markdown(path) else "\n")
    if path not in scope.editable_in(artifact):
        exists = path == artifact.entry or path in artifact.manifest.hashes
        raise EditError("that file cannot be changed" if exists else "there is no such file; copy its path exactly")
    text = artifact.components[path]
    return _apply(text, edit, newline_of(text))


def _apply(text: str, edit: Edit, newline: str) -> str:
    if edit.op not in ("replace", "delete") and not edit.text.strip():
        raise EditError("its text is empty")
    new = re.sub(r"\r?\n", newline, edit.text)
    match edit.op:
        case "replace":
            return _replace(text, edit.target, new)
        case "delete":
            return _replace(text, edit.target, "")
        case "insert_after":
            return _insert(text, _line_end(text, edit.target), new.rstrip("\r\n") + newline, newline)
        case "add_section":
            return _add_section(text, edit.target, new.strip() + newline, newline)
        case "create":
            return new.rstrip("\r\n") + newline
        case "set_description":
            header = read_frontmatter(text)
            return header.with_description(edit.text.replace("\r\n", "\n").strip(), newline) + text[len(header.text) :]


def _find(text: str, target: str) -> tuple[int, int, bool]:
    """Where the target is, and whether it matched exactly: models often rewrap or reindent what they quote."""
    target = target.removeprefix(BOM)
    if not target.strip():
        raise EditError("its target is empty")
    exact = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", target)))
    for pattern in (exact, r"\s+".join(map(re.escape, target.split()))):
        matches = list(re.finditer(pattern, text))
        if len(matches) > 1:
            matches = [match for match in matches if _is_whole_lines(text, *match.span())] or matches
        if len(matches) > 1:
            raise EditError(f"{_quoted(target)} occurs {len(matches)} times; quote more of the text around it")
        if matches:
            return matches[0].start(), matches[0].end(), pattern is exact
    raise EditError(f"{_quoted(target)} is not in that file; copy the text exactly")


def _is_whole_lines(text: str, start: int, end: int) -> bool:
    starts_line = start == 0 or text[start - 1] in ("\n", BOM)
    return starts_line and (end == len(text) or text[end] in "\r\n" or text[end - 1] == "\n")


def _replace(text: str, target: str, new: str) -> str:
    start, end, exact = _find(text, target)
    if not new and text[end - 1] != "\n" and _is_whole_lines(text, start, end):
        end = text.find("\n", end) + 1 or end  # a deleted line takes its line end with it
    return text[:start] + (new if exact else new.strip()) + text[end:]


def _line_end(text: str, target: str) -> int:
    if not target.strip():
        return len(text)
    _, end, _ = _find(text, target)
    return text.find("\n", end - 1) + 1 or len(text)


def _insert(text: str, at: int, lines: str, newline: str) -> str:
    if at == len(text) and text.removeprefix(BOM) and not text.endswith("\n"):
        return text + newline + lines.removesuffix(newline)
    return text[:at] + lines + text[at:]


def _add_section(text: str, after: str, section: str, newline: str) -> str:
    at = _section_end(text, after) if after.strip() else len(text)
    if text[:at].removeprefix(BOM) and not text.endswith(("\n\n", "\n\r\n"), 0, at):
        section = newline + section
    return _insert(text, at, section + newline if at < len(text) else section, newline)


def _section_end(text: str, heading: str) -> int:
    """Where the named section ends, its subsections included."""
    sections = parse(text).sections
    wanted = heading.strip().lstrip("#").strip().casefold()
    found = [section for section in sections if section.heading.casefold() == wanted]
    if len(found) != 1:
        raise EditError(f"{len(found) or 'no'} sections have the heading {_quoted(heading)}; name another or none")
    later = (each.start for each in sections if each.start > found[0].start and each.level <= found[0].level)
    return next(later, len(text))


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")
