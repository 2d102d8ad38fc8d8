"""What is never part of an artifact, whatever folder it lies in."""

from fnmatch import fnmatch
from pathlib import Path

BENCHMARK = "benchmark.json"
REPORT = "report.html"
SPARE_REPORT = "skillopt-report.html"  # in the output of a skill that has a report.html of its own

# Lower-case patterns of what is left out anywhere, and beside the entry file.
_NEVER = (
    ".git",
    ".skillopt",
    ".env*",
    "*_optimized",
    ".venv",
    "__pycache__",
    ".ds_store",
    "evals.json",
    "*.drafted*.json",
)
_NEVER_AT_TOP = (
    "skill.md",
    "skill.candidate.md",
    "skill.candidate",
    BENCHMARK,
    SPARE_REPORT,
    "evals",
    "evals.y*ml",
    "skillopt.y*ml",
)


def is_never_shipped(path: str) -> bool:
    """`path` leads from the entry's folder."""
    parts = path.lower().split("/")
    at_top = any(fnmatch(parts[0], pattern) for pattern in _NEVER_AT_TOP)
    return at_top or any(fnmatch(part, pattern) for part in parts for pattern in _NEVER)


def report_in(output: Path) -> Path:
    """Where an output folder has SkillOpt's report."""
    return output / (SPARE_REPORT if (output / SPARE_REPORT).exists() else REPORT)
