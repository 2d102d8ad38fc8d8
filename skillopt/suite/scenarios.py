"""A case of a file that lists `scenarios`, as .NET's skill validator writes them, in the terms of any other case."""

import shlex

from skillopt.core.structured import Data, Table, canonical
from skillopt.suite import shapes
from skillopt.suite.fields import as_text, entries


def from_scenario(fields: Table) -> Table:
    case = Table(fields.items())
    tools = entries(case.pop("expect_tools", None))
    known = [shapes.SCENARIO_TOOLS[name] for each in tools if (name := as_text(each).lower()) in shapes.SCENARIO_TOOLS]
    case["expect_tools"] = [each for each in tools if as_text(each).lower() not in shapes.SCENARIO_TOOLS]
    if known or isinstance(case.get("assertions"), list):
        used = (Table([("type", "tool_used"), ("value", tool)]) for tool in known)
        case["assertions"] = [*map(_assertion, entries(case.get("assertions"))), *used]
    return case


def _assertion(entry: Data) -> Data:
    if not isinstance(entry, Table):
        return entry
    kind = canonical(as_text(entry.get("type")))
    if kind in shapes.SCENARIO_OPTIONS and "case_sensitive" not in entry:
        return Table([*entry.items(), *shapes.SCENARIO_OPTIONS[kind].items()])
    path, value = entry.get("path"), entry.get("value") or ""
    if kind not in shapes.SCENARIO_FILE_TESTS or not isinstance(path, str) or not isinstance(value, str):
        return entry
    test = shapes.SCENARIO_FILE_TESTS[kind]
    is_exact = entry.keys() <= {"type", "path", "value"} and bool(value) == ("{value}" in test)
    if not is_exact or "\n" in value or "{" in path:  # more than grep and find can test
        return entry
    return Table([("type", "command"), ("value", test.format(files=_find(path), value=shlex.quote(value)))])


def _find(glob: str) -> str:
    """Hidden folders are passed over unless the glob names one: the skill's own files lie there."""
    glob = glob.strip().removeprefix("./")
    depth = "" if "**" in glob else f" -maxdepth {glob.count('/') + 1}"
    visible = "" if glob.startswith(".") else " ! -path './.*'"
    forms = dict.fromkeys(glob.replace("**/", folders).replace("**", "*") for folders in ("", "*/"))
    paths = " -o ".join(f"-path {shlex.quote(f'./{form}')}" for form in forms)
    return rf"find .{depth} -type f{visible} \( {paths} \)"
