"""Seconds and peak memory of `draft-tasks --from-sessions --dry-run`: `python -m benchmarks.sessions [--gb 1]`.

The sessions are generated, in a temporary folder that is deleted. No model is called.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from skillopt.core.scrubbing import Scrubber

_SKILL = "---\nname: triage\ndescription: Finds the cause of an outage.\n---\n\nRead the logs.\n"
_LOG = "".join(f"10:{n % 60:02}:00 worker-{n} GET /orders/{n * 37} took {n % 900} ms, key=order\n" for n in range(300))
_SESSION_BYTES = 2_000_000
# Repeated, each of these starts a match again and again without finishing one.
_AWKWARD = (
    "a",
    "token=",
    "password is ",
    "eyJaaaaaaaa",
    "://a:",
    "-----BEGIN ",
    "mysql ",
    'key="',
    "aB3/",
    "key ",
    ".env",
)

Chunks = Iterator[tuple[str, bytes]]  # a file's name, and what is added to it


def _turn(project: Path, number: int, *, with_bookkeeping: bool) -> bytes:
    file = {"filePath": f"{project}/logs/{number}.log", "content": _LOG, "numLines": 301, "totalLines": 301}
    output = [{"type": "tool_result", "tool_use_id": "call", "content": f"DB_PASSWORD=made-up-{number}\n{_LOG}"}]
    prompt = f"Explain outage {number}" if number % 5 else "No, that is wrong"
    rows: list[dict[str, Any]] = [
        {"type": "user", "uuid": str(number), "message": {"content": prompt}},
        {"type": "user", "message": {"content": output}},
        {"type": "user", "message": {"content": output}, "toolUseResult": {"type": "text", "file": file}},
        {"type": "assistant", "attributionSkill": "triage", "message": {"content": "The pool ran dry."}},
    ]
    if with_bookkeeping:  # four fifths of a real session
        rows += [{"type": "api-request-blob", "message": {"content": _LOG}}] * 12
    return "".join(json.dumps(row | {"cwd": str(project)}) + "\n" for row in rows).encode()


def _many_sessions(project: Path) -> Chunks:
    for number in count():
        turn = _turn(project, number, with_bookkeeping=True)
        yield f"{number // (_SESSION_BYTES // len(turn))}.jsonl", turn


def _one_session(project: Path) -> Chunks:
    return (("one.jsonl", _turn(project, number, with_bookkeeping=False)) for number in count())


def _one_line(project: Path) -> Chunks:
    yield "one.jsonl", _turn(project, 1, with_bookkeeping=False) + b'{"type": "user", "message": {"content": "'
    while True:
        yield "one.jsonl", b"x" * 1_000_000


def _longest_lines(project: Path) -> Chunks:
    """A prompt and an output that are just short enough to be read, whatever size is asked for."""
    paste = _LOG * (15_000_000 // len(_LOG))
    for content in (f"Explain this outage: {paste}", [{"type": "tool_result", "content": paste}]):
        row = {"type": "user", "cwd": str(project), "message": {"content": content}}
        yield "one.jsonl", f"{json.dumps(row)}\n".encode()


def measure(chunks_of: Callable[[Path], Chunks], size: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="skillopt-sessions-") as scratch:
        home = Path(scratch).resolve()
        project, saved = home / "shop", home / ".claude/projects/shop"
        saved.mkdir(parents=True)
        (project / "triage").mkdir(parents=True)
        (project / "triage/SKILL.md").write_text(_SKILL)
        written = 0
        for name, chunk in chunks_of(project):
            with (saved / name).open("ab") as file:
                written += file.write(chunk)
            if written >= size:
                break
        command = [sys.executable, "-m", "skillopt", "draft-tasks", "triage", "--from-sessions", "--dry-run", "--json"]
        start = time.monotonic()
        with (home / "summary").open("wb") as summary, (home / "errors").open("wb") as errors:
            process = subprocess.Popen(command, cwd=project, env={"HOME": str(home)}, stdout=summary, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit((home / "errors").read_text())
        counts = json.loads((home / "summary").read_text())["counts"]
    return {
        "mb": round(written / 1e6),
        "sessions": counts["sessions"],
        "prompts": counts["typed_prompts"],
        "unreadable_lines": counts["unreadable_lines"],
        "seconds": round(seconds, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_rss_mb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
    }


def slowest_redaction(size: int) -> float:
    """CPU seconds for the worst of the awkward texts. If redaction is linear, this grows as `size` does."""
    times = []
    for piece in _AWKWARD:
        scrub, text = Scrubber({"TOKEN": "aaaaaaab"}, Path("/shop"), Path("/home/user")), piece * (size // len(piece))
        start = time.process_time()
        scrub.learn(text)
        scrub(text)
        times.append(time.process_time() - start)
    return round(max(times), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gb", type=float, default=1.0)
    size = parser.parse_args().gb * 1e9
    shapes = {
        "many sessions": _many_sessions,
        "one session": _one_session,
        "one line": _one_line,
        "longest lines": _longest_lines,
    }
    for name, chunks_of in shapes.items():
        print(json.dumps({"shape": name} | measure(chunks_of, size)), flush=True)
    print(json.dumps({"slowest_redaction_s": {f"{mb} MB": slowest_redaction(mb * 1_000_000) for mb in (1, 2)}}))


if __name__ == "__main__":
    main()
