"""python -m benchmarks.gate.untouched: how long the gate takes to pass a change that touches no skill."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

REPEATS = 5
_LINE = "- Check `data/orders.csv` against the [rules](references/part-1.md), then write the summary in plain words.\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate.untouched", description=__doc__)
    parser.add_argument("--skills", type=int, default=30)
    skills = parser.parse_args().skills
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repository")
        env = {"PATH": os.environ["PATH"], "HOME": str(Path(scratch, "home"))}
        _make_repository(root, skills, env)
        (root / "README.md").write_text("Other words.\n")
        (root / "docs/old.md").unlink()
        seconds = [_timed(root, env) for _ in range(REPEATS)]
    print(json.dumps({"skills": skills, "median_s": round(median(seconds), 2), "longest_s": round(max(seconds), 2)}))


def _make_repository(root: Path, skills: int, env: dict[str, str]) -> None:
    """One plugin. Each skill has 300 lines of its own in 5 files, a shared file and 4 tasks with a fixture each."""
    files = {
        "README.md": "Skills.\n",
        "docs/old.md": "Old.\n",
        "plugin/.claude-plugin/plugin.json": '{"name": "plugin"}',
        "plugin/shared/tone.md": _LINE * 50,
    }
    for name in (f"skill-{number}" for number in range(skills)):
        header = f"---\nname: {name}\ndescription: Does the job of {name}.\n---\nRead ../../shared/tone.md.\n"
        files[f"plugin/skills/{name}/SKILL.md"] = header + _LINE * 100
        cases = []
        for number in range(4):
            files[f"plugin/skills/{name}/references/part-{number}.md"] = f"# {name} {number}\n{_LINE * 50}"
            files[f"evals/{name}/files/{number}.txt"] = f"Order {number} of {name}\n"
            cases.append({"prompt": f"Do job {number}.", "files": [f"files/{number}.txt"], "assertions": ["Is done"]})
        files[f"evals/{name}/evals.json"] = json.dumps({"skill_name": name, "evals": cases})
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    for arguments in (["init", "-q", "-b", "main"], ["add", "--all"], ["commit", "-q", "-m", "Base"]):
        subprocess.run([*git, *arguments], cwd=root, env=env, check=True)


def _timed(root: Path, env: dict[str, str]) -> float:
    started = time.monotonic()
    command = [sys.executable, "-m", "skillopt", "gate", "--base", "main", "--json"]
    result = json.loads(subprocess.run(command, cwd=root, env=env, check=True, capture_output=True).stdout)
    if result["skills"] or result["warnings"]:
        raise SystemExit(f"The change was meant to touch nothing: {result['skills']} {result['warnings']}")
    return time.monotonic() - started


if __name__ == "__main__":
    main()
