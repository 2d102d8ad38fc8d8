"""What a script plainly needs beside it, read without running it."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from skillopt.surroundings.mentions import mentions_in

_SUFFIXES = (".py", ".sh", ".bash", ".zsh", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".ps1")
_IMPLIED = ("", ".js", ".mjs", ".cjs", ".ts", ".json", ".rb")
_JOINED = re.compile(r"""(?<=["'])\s{0,9}[,/]\s{0,9}(?=["'])""")
_SHELL_ROOT = re.compile(r"^\s*(?:export |readonly )?(\w+)=.{0,200}?((?:/\.\.){1,9})(?![/\w])", re.MULTILINE)
_BESIDE = re.compile(r"""(?:\./|[)}"A-Z]/)([\w-][\w./-]{0,200})""")
_SAME_PATH = ("Path", "str", "abspath", "realpath", "normpath", "resolve", "absolute", "fspath")


def is_script(path: str, data: bytes) -> bool:
    return path.lower().endswith(_SUFFIXES) or data.startswith(b"#!")


def needed_by(script: Path, text: str, plugin_root: Path | None) -> list[Path]:
    """Those that exist."""
    found = [*_written(script, text, plugin_root), *(_in_python(script, text) if "import" in text else ())]
    paths = dict.fromkeys(Path(os.path.normpath(path)) for path in found)
    return [path for path in paths if os.path.exists(path)]  # noqa: PTH110


def _written(script: Path, text: str, plugin_root: Path | None) -> Iterator[Path]:
    text = re.sub(r"""["']\x00["']""", "/", _JOINED.sub("\0", text)) if '".."' in text or "'..'" in text else text
    for name, up in _SHELL_ROOT.findall(text)[:20]:  # ROOT="$(cd "$(dirname "$0")/.." && pwd)"
        text = re.sub(rf"""\$\{{?{name}\}}?"?/""", f" {up[1:]}/", text)
    for mention in mentions_in(text):
        if mention.start == "file":
            yield from (script.parent / f"{mention.path}{suffix}" for suffix in _IMPLIED)
        elif mention.start == "plugin" and plugin_root:
            yield plugin_root / mention.path
    yield from (script.parent / f"{name}{suffix}" for name in set(_BESIDE.findall(text)) for suffix in _IMPLIED[:2])


def _in_python(script: Path, text: str) -> Iterator[Path]:
    """The paths that it builds from `__file__`, and the modules that it imports from those."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(text.removeprefix("\ufeff"))))
        names = {"__file__": script}
        for node in nodes:
            if isinstance(node, ast.Assign) and (path := _value(node.value, names)):
                names |= {target.id: path for target in node.targets if isinstance(target, ast.Name)}
        values = {node: path for node in nodes if (path := _value(node, names))}
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return
    parts = {part for node in values for part in ast.walk(node) if part is not node}
    paths = [path for node, path in values.items() if node not in parts]
    yield from paths
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module}
    for folder in {script.parent, *paths}:
        for package in {module.partition(".")[0] for module in modules}:
            yield from (folder / package, folder / f"{package}.py")


def _value(node: ast.AST, names: dict[str, Path]) -> Path | None:
    match node:
        case ast.Name(id=name):
            return names.get(name)
        case ast.Attribute(value=inner, attr="parent"):
            return (path := _value(inner, names)) and path.parent
        case ast.Subscript(value=ast.Attribute(value=inner, attr="parents"), slice=ast.Constant(value=int(levels))):
            return (path := _value(inner, names)) and next(iter(path.parents[levels:]), None)
        case ast.BinOp(left=inner, op=ast.Div(), right=ast.Constant(value=str(name))):
            return (path := _value(inner, names)) and Path(os.path.normpath(path / name))
        case ast.Call(func=ast.Name(id=function) | ast.Attribute(attr=function)):
            return _call(function, node, names)
    return None


def _call(function: str, call: ast.Call, names: dict[str, Path]) -> Path | None:
    is_method = isinstance(call.func, ast.Attribute) and (function == "joinpath" or not call.args)
    first, *rest = [call.func.value, *call.args] if is_method else call.args or [call.func]  # type: ignore[attr-defined]
    path = _value(first, names)
    if path is None or function in _SAME_PATH:
        return path
    if function in ("join", "joinpath"):
        words = [each.value for each in rest if isinstance(each, ast.Constant) and isinstance(each.value, str)]
        return Path(os.path.normpath(path.joinpath(*words)))
    return path.parent if function == "dirname" else None
