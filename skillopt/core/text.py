"""Figures and texts as people read them. A figure that is missing shows as a dash, never as zero."""

import difflib
import re
from collections.abc import Iterable
from datetime import datetime

MISSING = "–"
# Control codes other than tabs and line ends, and the marks that reorder text.
_STEERING = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")  # beside the control codes


def shorten(text: str, limit: int) -> str:
    """Keeps both ends: a command's verdict is as often at the end as at the start."""
    if len(text) <= limit:
        return text
    head, tail = limit - limit // 3, limit // 3
    return f"{text[:head]}\n[… {len(text) - limit:,} characters left out …]\n{text[len(text) - tail :]}"


def one_line(text: str, limit: int) -> str:
    """For a quotation within a message."""
    line, half = " ".join(text.split()), limit // 2
    return line if len(line) <= limit else f"{line[:half]} … {line[-half:]}"


def score(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f}"


def signed(value: float | None) -> str:
    return MISSING if value is None else f"{value:+z.2f}"


def count(value: float | None) -> str:
    return MISSING if value is None else f"{value:z,.0f}"


def percent(value: float | None) -> str:
    return MISSING if value is None else f"{value:.0%}"


def seconds(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:.1f} s" if value < 120 else f"{value / 60:,.0f} min"


def dollars(value: float | None) -> str:
    if value is None:
        return "unknown"
    size = abs(value)
    return "-" * (value < 0) + (f"${size:.4f}" if 0 < size < 0.1 else f"${size:,.2f}")


def plural(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def moment(unix_time: float) -> str:
    return f"{datetime.fromtimestamp(unix_time):%Y-%m-%d %H:%M}"


def unified_diff(before: str, after: str, before_name: str = "", after_name: str = "") -> list[str]:
    """Lines that `patch` accepts. Only LF ends a line, so CRLF and form feeds survive."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    lines = difflib.unified_diff(old, new, before_name, after_name)
    return [line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines]


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(dict.fromkeys(names))
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def printable(text: str) -> str:
    """With whatever could steer a terminal spelled out. JSON stays JSON, and means the same."""
    return _STEERING.sub(lambda found: (r"\x%02x" if found[0] < " " else r"\u%04x") % ord(found[0]), text)


def xml_safe(text: str) -> str:
    """Printable, and without the characters that XML cannot hold."""
    return _NOT_IN_XML.sub("\ufffd", printable(text))
