"""A `claude plugin eval` case folder as the data of one case."""

from pathlib import Path

from skillopt.core.errors import InputError
from skillopt.core.structured import Table, parse_yaml, read_data, read_text
from skillopt.suite.fields import entries
from skillopt.targets.frontmatter import read_frontmatter

CASE_FILES = ("case.yaml", "prompt.md")


def is_case_folder(folder: Path) -> bool:
    return (folder / "case.yaml").is_file() or ((folder / "prompt.md").is_file() and (folder / "graders").is_dir())


def read_case_folder(folder: Path) -> Table:
    case = read_data(folder / "case.yaml") if (folder / "case.yaml").is_file() else None
    if not isinstance(case := case or Table(), Table):
        raise InputError(f"{folder / 'case.yaml'} must hold `key: value` lines")
    if (folder / "prompt.md").is_file():
        settings, prompt = _read_markdown(folder / "prompt.md")
        case.update(settings, prompt=prompt)
    case.setdefault("name", folder.name)
    case["graders"] = [*entries(case.get("graders")), *map(_grader, sorted(folder.glob("graders/*.md")))]
    return case


def _grader(path: Path) -> Table:
    grader, body = _read_markdown(path)
    grader["pattern" if grader.get("type") == "regex" and "pattern" not in grader else "body"] = body
    return grader


def _read_markdown(path: Path) -> tuple[Table, str]:
    text = read_text(path).replace("\r\n", "\n")
    header = read_frontmatter(text).text
    settings = parse_yaml(header.removeprefix("\ufeff"), str(path))
    return settings if isinstance(settings, Table) else Table(), text[len(header) :].strip()
