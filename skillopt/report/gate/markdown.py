"""A gate's summary for a pull request."""

import re
from collections.abc import Iterable, Iterator

from skillopt.core.gate_results import GatePlan, GateResult
from skillopt.core.text import dollars, one_line, plural, printable
from skillopt.report.gate.tables import STANDINGS, headline, shortfalls, skills_table, task_lines
from skillopt.report.tables import TextTable, routing_table

MAX_CHARACTERS = 60_000  # GitHub takes 65,536 in a comment
_LINE_CHARACTERS = 1_000
_CUT = "\n\nThe rest does not fit here. The JUnit XML and the report have all of it.\n"
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]")
# GitHub makes links, mentions, references and emoji of these after it has read the escapes.
_SPOTTED = re.compile(r"@(?=\w)|#(?=\d)|:(?=[/\w+-])|(?<=www)(?=\.)|(?<=\bGH)(?=-\d)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+#=.)])")
_WORD_JOINER = "\u2060"


def result_markdown(result: GateResult) -> str:
    verdict = result.verdict
    blocks = [_text(verdict.summary), _table(skills_table(result.skills, result.tasks)), _list(verdict.notes)]
    blocks += [f"**Next:** {_text(verdict.next_step)}" if verdict.next_step else "", *_totals(result)]
    for task in shortfalls(result):
        blocks += [f"### {_text(task.full_name)}: {STANDINGS[task.standing]}", _list(task_lines(task))]
    blocks += _folded("Which skill took each trigger prompt", _table(routing_table(result.routing, ("base", "change"))))
    blocks += _folded(plural(len(result.warnings), "warning"), _list(result.warnings))
    return _page(headline(result), blocks)


def plan_markdown(plan: GatePlan) -> str:
    blocks = [_text(plan.summary), _table(skills_table(plan.skills, None)), _list([*plan.notes, *plan.warnings])]
    return _page("dry run", blocks)


def error_markdown(message: str) -> str:
    return _page("did not finish", map(_text, message.splitlines()))


def _totals(result: GateResult) -> Iterator[str]:
    trials = result.trials
    if result.run_id:
        yield _text(
            f"{plural(trials.with_result, 'trial')} ({trials.reused} reused), "
            f"{dollars(result.spent_now_usd)} spent now. Run {result.run_id}."
        )
    if result.scripted:
        yield "These figures come from a scripted model, not a real one."


def _page(outcome: str, blocks: Iterable[str]) -> str:
    page = "\n\n".join([f"## Skill gate: {outcome}", *filter(None, blocks)]) + "\n"
    return page if len(page) <= MAX_CHARACTERS else page[:MAX_CHARACTERS].rpartition("\n")[0] + _CUT


def _folded(title: str, body: str) -> list[str]:
    return [f"<details><summary>{title}</summary>", body, "</details>"] if body else []


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items)


def _table(table: TextTable) -> str:
    rows = [[header.capitalize() for header in table.headers], ["---"] * len(table.headers)]
    rows += [[_text(cell) for cell in row] for row in table.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) if table.rows else ""


def _text(text: str) -> str:
    """As one line that shows what it says, and does nothing else."""
    line = _MARKUP.sub(r"\\\g<0>", printable(one_line(text, _LINE_CHARACTERS)))
    return _BLOCK_START.sub(r"\1\\\2", _SPOTTED.sub(rf"\g<0>{_WORD_JOINER}", line))
