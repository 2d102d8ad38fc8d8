"""Arguments in, exit code out. Commands import their work when called, so that --help stays quick."""

import sys

import typer

from skillopt.errors import SkillOptError

app = typer.Typer(
    help="Improve a Claude Code skill by running it.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback()
def _root() -> None:
    pass


def _call(command: typer.Typer) -> None:
    try:
        command()
    except SkillOptError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


def main() -> None:
    _call(app)
