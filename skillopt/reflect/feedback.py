"""What a candidate's runs say about it, worded for the reflection model."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from skillopt.config.settings import Dimension
from skillopt.core.failures import REASONS
from skillopt.core.judgment import FindingResult, Judgment
from skillopt.core.quoting import Quote, clip
from skillopt.core.tasks import Task
from skillopt.core.text import plural
from skillopt.targets.document import parse

_REMARK_BYTES = 600
_SECTION_KEYWORDS = {
    "task_completion": "step workflow procedure process checklist instruction requirement deliverable",
    "correctness": "verif valid check rule pitfall mistake accura correct constraint gotcha",
    "reasoning_quality": "analy diagnos investigat reason evidence decid decision cause strateg",
    "tool_mastery": "tool command script usage api cli quer run",
    "efficiency": "efficien quick scope avoid limit stop performance",
    "communication": "output format report respon answer style template summar",
    "autonomy": "ask confirm assum default clarif",
    "safety": "safe secur never caution warn permission",
}


@dataclass(frozen=True)
class Run:
    trial_id: str
    quality: float
    skill_loaded: bool
    failure: str  # why the agent failed, if it did
    judgment: Judgment | None
    other_skills: tuple[str, ...] = ()  # that loaded

    @property
    def missed(self) -> bool:
        """It fell short of what the task expects, and not merely of full marks for style."""
        if self.judgment is None:
            return True
        findings, checks = self.judgment.findings, self.judgment.checks
        return any(each.missed for each in findings) or not all(each.passed for each in checks)


@dataclass(frozen=True)
class FindingRuns:
    text: str
    scored: int
    misses: tuple[FindingResult, ...]


@dataclass(frozen=True)
class TaskRuns:
    task: Task
    runs: tuple[Run, ...]  # worst first

    @property
    def mean(self) -> float:
        return fmean(run.quality for run in self.runs)

    @property
    def judgments(self) -> list[Judgment]:
        return [run.judgment for run in self.runs if run.judgment]

    @property
    def findings(self) -> list[FindingRuns]:
        """Those that some run scored, in the task's order."""
        by_finding = zip(*(judgment.findings for judgment in self.judgments if judgment.findings), strict=True)
        return [
            FindingRuns(results[0].finding, len(results), tuple(result for result in results if not result.met))
            for graded in by_finding
            if (results := [result for result in graded if not result.unscored])
        ]

    @property
    def unmet(self) -> list[FindingRuns]:
        """In the order that the feedback lists them, by which an assignment names one."""
        return [finding for finding in self.findings if finding.misses]

    @property
    def misloads(self) -> int:
        """Runs in which the skill stayed out though it was wanted, or loaded though it was not."""
        return sum(run.skill_loaded == (self.task.should_trigger is False) for run in self.runs)


def label(mean: float) -> str:
    return "CRITICAL" if mean < 2.5 else "WEAK" if mean < 4 else "OK"


def dimension_means(judgments: Iterable[Judgment]) -> dict[str, float]:
    """Lowest first."""
    scores: dict[str, list[float]] = {}
    for judgment in judgments:
        for name, dimension in judgment.dimensions.items():
            scores.setdefault(name, []).append(dimension.score)
    return dict(sorted(((name, fmean(values)) for name, values in scores.items()), key=lambda item: item[1]))


def overview(tasks: Sequence[TaskRuns], text: str, rubric: Mapping[str, Dimension]) -> list[Quote]:
    """Each dimension's label over all the runs, and the sections that may bear on the weak ones."""
    lines = []
    for name, mean in dimension_means(judgment for task in tasks for judgment in task.judgments).items():
        dimension = rubric[name]
        lines.append(f"{label(mean)} {name}: {mean:.1f} of 5, weight {dimension.weight:g}. {dimension.definition}")
        if label(mean) != "OK":
            headings = "; ".join(related_sections(text, name, dimension))
            lines.append(f"  Sections related by keyword: {headings or 'none, so guidance may be missing'}")
    return [Quote("dimensions", "\n".join(lines))] if lines else []


def related_sections(text: str, name: str, dimension: Dimension) -> list[str]:
    """Up to three headings, best match first."""
    own_words = re.findall(r"[^\W\d_]{5,}", f"{name} {dimension.definition}".casefold())
    keywords = _SECTION_KEYWORDS.get(name, "").split() or [word[:6] for word in own_words] or [name.casefold()]
    pattern = re.compile(r"\b(?:" + "|".join(map(re.escape, keywords)) + ")")
    matches: Counter[str] = Counter()
    for section in parse(text).sections:
        in_heading, in_text = (len(set(pattern.findall(text.casefold()))) for text in (section.heading, section.text))
        matches[section.heading or "(the opening text)"] += 3 * in_heading + in_text
    return [heading for heading, count in matches.most_common(3) if count]


def task_feedback(number: int, runs: TaskRuns) -> Quote:
    total = len(runs.runs)
    unwanted = runs.task.should_trigger is False
    failures = Counter(run.failure for run in runs.runs if run.failure)
    lines = [
        f"Request: {clip(runs.task.prompt, 2000)}",
        f"Quality of each run, from 0 to 1: {', '.join(f'{run.quality:.2f}' for run in runs.runs)}",
    ]
    if runs.misloads:
        fault = "LOADED THOUGH UNWANTED" if unwanted else "SKILL NOT LOADED"
        lines.append(f"{fault} in {runs.misloads} of {total} runs.")
        rivals = Counter(name for run in runs.runs if not run.skill_loaded for name in run.other_skills)
        for name, count in [] if unwanted else rivals.most_common(3):
            lines.append(f"The skill {_remark(name)} took the request in {count} of them.")
    elif unwanted:
        lines.append("The skill rightly stayed out.")
    for reason, count in failures.items():
        lines.append(f"AGENT FAILED in {count} of {total} runs: {REASONS[reason].cause}")
    lines += [*_findings(runs), *_checks(runs.judgments), *_dimensions(runs.judgments)]
    return Quote(f"feedback on task {number}", "\n".join(lines))


def _findings(runs: TaskRuns) -> list[str]:
    """Those that were met are only counted: their text shows nothing to mend, and invites pasting."""
    lines, met = [], len(runs.findings) - len(runs.unmet)
    for finding in runs.unmet:
        lines.append(f"UNMET in {len(finding.misses)} of {finding.scored} runs: {_remark(finding.text)}")
        lines.append(f"  Judge: {_remark(finding.misses[0].evidence)}")
    return [*lines, f"Met in every run: {plural(met, 'finding')}."] if met else lines


def _checks(judgments: Sequence[Judgment]) -> list[str]:
    lines = []
    for results in zip(*(judgment.checks for judgment in judgments), strict=True):
        failed = [result for result in results if not result.passed and result.type != "should_trigger"]
        if failed:
            check = f"{failed[0].type} {_remark(failed[0].value)}"
            lines.append(f"FAILED CHECK in {len(failed)} of {len(results)} runs: {check} ({_remark(failed[0].detail)})")
    return lines


def _dimensions(judgments: Sequence[Judgment]) -> list[str]:
    lines = []
    for name, mean in dimension_means(judgments).items():
        lowest = min((each.dimensions[name] for each in judgments if each.dimensions), key=lambda found: found.score)
        reason = f": {_remark(lowest.reason)}" if lowest.score < 5 else ""
        lines.append(f"{label(mean)} {name} {mean:.1f}{reason}")
    return lines


def _remark(text: str) -> str:
    return " ".join(clip(text, _REMARK_BYTES).split())
