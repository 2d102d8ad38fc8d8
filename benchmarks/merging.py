"""How real edits merge: `python -m benchmarks.merging GIT_DIR...`, over the history of each SKILL.md in them.

Of two commits in a row, the second is applied without the first, as in a mixture that leaves an earlier edit out. Then
the first is put back, which should give the text that the author wrote.
"""

import argparse
import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from skillopt.targets.merge import merge

MOST_FILES, MOST_COMMITS = 150, 30
MOST_CHANGED_LINES = 60  # more is a rewrite, which no reflection proposes


def histories(repository: Path) -> Iterator[list[str]]:
    def git(*words: str) -> str:
        return subprocess.run(["git", "-C", repository, *words], capture_output=True, check=False).stdout.decode()

    paths = [
        path for path in git("ls-tree", "-r", "-z", "--name-only", "HEAD").split("\0") if path.endswith("SKILL.md")
    ]
    for path in paths[:MOST_FILES]:
        commits = git("log", "--first-parent", f"-{MOST_COMMITS}", "--format=%H", "--", path).split()
        yield [text for commit in commits[::-1] if (text := git("show", f"{commit}:{path}"))]


def outcome(oldest: str, middle: str, newest: str) -> str:
    second_alone = merge(middle, oldest, newest)
    if second_alone is None:
        return "the second needs the first"
    both = merge(oldest, second_alone, middle)
    if both is None:
        return "they clash when put together again"
    if both == newest:
        return "the author's text"
    lines, authors = (Counter(filter(str.strip, text.splitlines())) for text in (both, newest))
    return "the author's lines in another order" if lines == authors else "other lines"


def _is_small(before: str, after: str) -> bool:
    old, new = Counter(before.splitlines()), Counter(after.splitlines())
    return 0 < ((old - new) + (new - old)).total() <= MOST_CHANGED_LINES


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.merging", description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, metavar="GIT_DIR")
    threes = dict.fromkeys(
        three
        for repository in parser.parse_args().repositories
        for texts in histories(repository)
        for three in zip(texts, texts[1:], texts[2:], strict=False)
        if _is_small(*three[:2]) and _is_small(*three[1:])
    )
    print(json.dumps({"pairs_of_edits": len(threes), **Counter(outcome(*three) for three in threes)}, indent=2))


if __name__ == "__main__":
    main()
