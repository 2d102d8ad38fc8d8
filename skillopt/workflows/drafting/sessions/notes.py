"""What is kept in the store's folder: the preview, and which requests the model has turned down."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from skillopt.core.digest import digest
from skillopt.core.scripted import is_scripted
from skillopt.store.store import Store
from skillopt.workflows.drafting.sessions.questions import SYSTEM, SessionQuestion
from skillopt.workflows.drafting.sessions.subject import SessionSubject
from skillopt.workflows.inputs import Inputs


class SessionNotes:
    def __init__(self, store: Path, inputs: Inputs, subject: SessionSubject) -> None:
        self._store = store
        self._folder = store / "sessions"
        # Another model may judge otherwise, and so may this one once the skill is for something else.
        key = digest(inputs.artifact.name, subject.description, inputs.config.skillopt.model, is_scripted())
        self._turned_down = self._folder / f"turned-down-{key[:12]}.txt"

    def turned_down(self) -> set[str]:
        return set(self._turned_down.read_text(errors="replace").split()) if self._turned_down.is_file() else set()

    def add_turned_down(self, requests: Iterable[str]) -> None:
        self._make_folder()
        with self._turned_down.open("a") as file:
            file.writelines(f"{request}\n" for request in requests)

    def write_preview(self, questions: Sequence[SessionQuestion]) -> Path:
        """Only its owner can read it."""
        self._make_folder()
        path = self._folder / "preview.txt"
        path.unlink(missing_ok=True)  # an existing file would keep its mode
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(f"===== Sent with every call =====\n{SYSTEM}\n".encode())
            for number, question in enumerate(questions, 1):
                file.write(f"\n===== Call {number} of {len(questions)} =====\n{question.prompt}\n".encode())
        return path

    def _make_folder(self) -> None:
        with closing(Store(self._store)):  # which keeps a new store out of git
            self._folder.mkdir(mode=0o700, exist_ok=True)
