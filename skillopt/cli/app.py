"""Arguments in, exit code out. Commands import their work when called, so that --help stays quick."""

import signal
import sys
import traceback
from types import FrameType

import typer

from skillopt.cli import calibrate, check, demo, doctor, draft, fetch, gate, measure, report, run, verdict, versions
from skillopt.cli.streams import guard_streams
from skillopt.core.errors import InfrastructureError, InputError, SkillOptError

_STOPPED = InfrastructureError.exit_code
_INTERRUPTED = 130


def _typer(summary: str | None) -> typer.Typer:
    return typer.Typer(
        help=summary,
        add_completion=False,
        no_args_is_help=summary is not None,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )


app = _typer("Improve a Claude Code skill by running it, with a verdict you can trust.")
app.command("run", short_help="Improve or shorten a skill, and test the result.")(run.run)
app.command("gate", short_help="Find out whether a change breaks a skill.")(gate.gate)
app.command("demo")(demo.demo)
app.command("check")(check.check)
app.command("doctor")(doctor.doctor)
app.command("draft-tasks", cls=draft.DraftCommand, short_help="Grow a small suite with model-written tasks.")(
    draft.draft_tasks
)
app.command("eval")(measure.evaluate)
app.command("compare")(measure.compare)
app.command("verdict", short_help="Show a verdict, or add runs to an inconclusive one.")(verdict.verdict)
app.command("report", short_help="Write a run's HTML report.")(report.report)
app.command("history", short_help="List every version of a skill.")(versions.history)
app.command("diff", short_help="Show the change between two versions.")(versions.diff)
app.command("apply", short_help="Put a proven version in place.")(versions.apply)
app.command("rollback")(versions.rollback)
app.command("calibrate", short_help="Measure how far the judge agrees with you, or with a second judge.")(
    calibrate.calibrate
)
app.command("fetch", short_help="Bring a cluster job's result to this machine.")(fetch.fetch)
app.command("pack-job", hidden=True)(fetch.pack_job)

run_app = _typer(None)
run_app.command()(run.run)


def main() -> None:
    _call(app)


def main_run() -> None:
    _call(run_app)


def _call(command: typer.Typer) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `ray job stop` and CI time-outs end a run this way
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    stdout = guard_streams()
    code = _exit_code(command)
    sys.stdout.flush()
    if stdout.has_no_reader:
        print("stdout is closed, so not all of the output was printed.", file=sys.stderr)
    elif stdout.failure:
        print(f"error: cannot write to stdout: {stdout.failure.strerror}. Finished work is kept.", file=sys.stderr)
        code = code or _STOPPED
    sys.exit(code)


def _hang_up(number: int, _: FrameType | None) -> None:
    signal.signal(number, signal.SIG_IGN)  # the shell and the kernel each send one; the second would end the cleanup
    raise KeyboardInterrupt


def _exit_code(command: typer.Typer) -> int | str | None:
    """Python's own code for an error is 1, which here means that a gate failed."""
    try:
        command()
    except SkillOptError as error:
        from skillopt.farm.ray_job import upload_hint

        print(f"error: {error}{upload_hint() if isinstance(error, InputError) else ''}", file=sys.stderr)
        return error.exit_code
    except OSError as error:
        print(f"error: {error}. Finished work is kept: fix that and repeat the command.", file=sys.stderr)
        return _STOPPED
    except Exception:
        traceback.print_exc()
        print("error: SkillOpt did not expect this. Finished work is kept; please report the above.", file=sys.stderr)
        return _STOPPED
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            print("Interrupted. Finished work is kept: repeat the command to resume.", file=sys.stderr)
        return end.code
    return 0
