"""A gate's result as JUnit XML: a suite for each skill, and a case for each task."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skillopt.core.gate_results import GatedTask, GateResult, TouchedSkill
from skillopt.core.text import xml_safe
from skillopt.report.gate.tables import STANDINGS, task_lines

_NAME = "skillopt gate"
# A miss that does not fail the gate must not look like a pass either.
_PROBLEMS = {"regressed": "failure", "not_run": "error"} | dict.fromkeys(
    ("suspect", "unexamined", "failing"), "skipped"
)
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def result_xml(result: GateResult) -> str:
    return _document(
        _suite(skill, [task for task in result.tasks if task.skill == skill.name]) for skill in result.skills
    )


def error_xml(message: str) -> str:
    suite = Element("testsuite", name=_NAME)
    _child(_case(suite, "the gate runs"), "error", message.partition("\n")[0], message)
    return _document([suite])


def _suite(skill: TouchedSkill, tasks: Iterable[GatedTask]) -> Element:
    suite = Element("testsuite", name=xml_safe(skill.name))
    weakened = {each.task: each.lost for each in skill.weakened_tasks}
    for task in tasks:
        case, words = _case(suite, task.name, task.seconds), STANDINGS[task.standing]
        lines = [*task_lines(task), *(f'The change drops or rewords "{lost}".' for lost in weakened.get(task.name, ()))]
        if task.standing in _PROBLEMS:
            _child(case, _PROBLEMS[task.standing], f"{words}: {lines[0]}", "\n".join(lines))
        elif lines:
            SubElement(case, "system-out").text = xml_safe("\n".join([words, *lines]))
    for name in skill.removed_tasks:
        _child(_case(suite, f"{name} (removed)"), "skipped", "The change removes this task.")
    if not len(suite):
        _child(_case(suite, "its tasks"), "skipped", "It has no task to run.")
    return suite


def _case(suite: Element, name: str, seconds: float = 0.0) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=xml_safe(name), time=f"{seconds:.1f}")


def _child(case: Element, kind: str, message: str, body: str = "") -> None:
    SubElement(case, kind, message=xml_safe(message)).text = xml_safe(body)


def _document(suites: Iterable[Element]) -> str:
    root = Element("testsuites", name=_NAME)
    root.extend(list(suites))
    for element in (root, *root):
        element.attrib |= {name: str(len(list(element.iter(tag)))) for name, tag in _COUNTED.items()}
        element.set("time", f"{sum(float(case.attrib['time']) for case in element.iter('testcase')):.1f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
