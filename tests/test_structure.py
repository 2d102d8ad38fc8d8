"""Rules of the layout that import-linter cannot see."""

import ast
import re
from collections import Counter
from pathlib import Path

import skillopt
from skillopt.core.failures import REASONS

PACKAGE = Path(skillopt.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text() for path in PACKAGE.rglob("*.py")}


def test_only_the_claude_agent_knows_the_clis_flags_events_and_variables():
    marks = re.compile(
        r"--(output-format|max-turns|session-id|allowedTools)|stream-json|modelUsage|api_retry|CLAUDE_CODE_"
    )
    knowing = {
        path.rpartition("/")[0] for path, text in SOURCES.items() if marks.search(text) and path != "demo/serve.py"
    }
    assert knowing == {"agents/claude"}


def test_no_two_classes_share_a_name():
    nodes = (node for text in SOURCES.values() for node in ast.parse(text).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_failure_reason_that_the_code_raises_is_in_the_table():
    raised = re.compile(r"""(?:Failure\(|ModelError\([\w.]+, |\breason = )"(\w+)\"""")
    used = {reason for text in SOURCES.values() for reason in raised.findall(text)}
    assert {"hung", "cancelled", "unreadable", "refusal"} <= used <= REASONS.keys()
