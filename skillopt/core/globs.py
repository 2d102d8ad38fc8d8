"""Patterns for paths, as .gitignore writes them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from pathspec import GitIgnoreSpec


def git_patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    """Like git, passes over a pattern that cannot be read, such as one that ends in a backslash."""
    return _compiled(tuple(lines))


@lru_cache(maxsize=256)  # every skill of a repository asks about the same .gitignore
def _compiled(lines: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(filter(_is_valid_pattern, lines))


def _is_valid_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
