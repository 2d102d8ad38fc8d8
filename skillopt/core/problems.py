"""Something that a trial would lack, found before any money is spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    cause: str
    fix: str  # names the setting, flag or file to change
    task: str | None = None  # None: it concerns every task
    stops: bool = False  # a run is refused; otherwise it starts with a warning

    def __str__(self) -> str:
        return f"{self.cause}; {self.fix}"
