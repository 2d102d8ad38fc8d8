"""Runs the scripted model alone, so that every command can be tried for free: `python -m skillopt.demo.serve`."""

import sys
import threading
from contextlib import suppress
from typing import Annotated

import typer

from skillopt.demo.scripted.model import scripted_model
from skillopt.demo.server import ModelServer

# Left set, these would send calls past the scripted model, or a real credential to it.
_OVERRIDING = (
    "ANTHROPIC_AUTH_TOKEN ANTHROPIC_API_BASE OPENAI_API_BASE "
    "CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX"
)


def serve(port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free port.")] = 0) -> None:
    """Serve the scripted model on this machine until interrupted."""
    try:
        with ModelServer(scripted_model, port=port, keep_requests=False) as server, suppress(KeyboardInterrupt):
            print("# The scripted model is running. Paste this into another shell; Ctrl-C here stops it.")
            print(f"unset {_OVERRIDING}")
            print(*(f"export {name}={value}" for name, value in server.environment().items()), sep="\n", flush=True)
            threading.Event().wait()
    except OSError as error:
        print(f"error: {error.strerror}. Choose another --port.", file=sys.stderr)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(serve)
