"""Text on its way into a trace: without secrets, encodable, and of bounded size."""

from collections.abc import Callable

STEP_CHARS = 100_000
ANSWER_CHARS = 1_000_000
TRACE_CHARS = 8_000_000
_STEP_CHARS_WHEN_FULL = 500


class Cleaner:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self.redact = redact
        self._room = TRACE_CHARS

    def step(self, text: str, limit: int = STEP_CHARS) -> str:
        """Once the trace is full, later steps keep only a little."""
        kept = self.whole(text, limit if self._room > 0 else _STEP_CHARS_WHEN_FULL)
        self._room -= len(kept)
        return kept

    def whole(self, text: str, limit: int) -> str:
        text = self.redact(text)  # before the cut, which could split a secret
        if len(text) > limit:
            half = limit // 2
            text = f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"
        return text.encode(errors="replace").decode()
