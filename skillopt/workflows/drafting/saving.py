"""The new file that drafted tasks go into, beside the user's own."""

import json
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from skillopt.core.errors import InfrastructureError, InputError
from skillopt.core.scripted import is_scripted
from skillopt.workflows.inputs import Inputs


def new_path(inputs: Inputs) -> Path:
    """Where later commands find it without being told."""
    evals = inputs.evals or inputs.folder / "evals"
    folder, stem = (evals.parent, evals.stem) if evals.is_file() else (evals, "evals")
    existing = folder if os.path.lexists(folder) else folder.parent
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {folder}; copy the evals to a writable folder and name them with --evals")
    names = (f"{stem}.drafted{f'-{n}' if n > 1 else ''}.json" for n in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def cases_text(cases: Sequence[dict[str, Any]], inputs: Inputs) -> str:
    author = "a scripted model" if is_scripted() else inputs.config.skillopt.model
    notes = f"Model-written, by {author}. Correct or delete any task that is wrong; runs read this file as it stands."
    document = {"skill_name": inputs.artifact.name, "notes": notes, "evals": cases}
    return json.dumps(document, indent=2, ensure_ascii=False)


def write_cases(path: Path, cases: Sequence[dict[str, Any]], inputs: Inputs) -> None:
    text = cases_text(cases, inputs)
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text + "\n")
    except OSError as error:
        raise InfrastructureError(f"cannot write {path}: {error.strerror}. The drafted tasks follow.\n{text}") from None
