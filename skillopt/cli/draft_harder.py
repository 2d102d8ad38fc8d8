"""`skillopt draft-tasks --harder`."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skillopt.workflows.arguments import Arguments


def draft_harder(path: Path | None, arguments: "Arguments", *, count: int | None, dry_run: bool, wait: bool) -> None:
    """`count` is how many new graded tasks to try."""
    raise NotImplementedError("draft-tasks --harder is not built yet")
