"""Where words for the user are printed."""

import sys
from collections.abc import Iterable
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.text import Text

from skillopt.core.text import printable


def plain_console(*, stderr: bool = False, quiet: bool = False) -> Console:
    """Takes nothing in a text for markup or for an escape code."""
    stream = sys.stderr if stderr else sys.stdout
    while hasattr(stream, "rich_proxied_file"):  # rich itself looks behind one proxy, and a live display adds a second
        stream = stream.rich_proxied_file
    return _Plain(file=stream, stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True)


class _Plain(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        """Before a table measures the text."""
        return super().render_str(printable(text), **options)

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else segment._replace(text=printable(segment.text))

    def on_broken_pipe(self) -> None:
        """rich would end the process, in the middle of paid work."""
        self.quiet = True
