"""Takes secrets and the user's own paths out of text whose secrets are not known beforehand."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from skillopt.core.secret_patterns import Span, named_secrets, shaped_secrets
from skillopt.core.secrets import REDACTED

MOST_REMEMBERED = 100_000
_SHORTEST, _LONGEST = 6, 300  # a shorter value turns up by chance; of a longer one, its start is enough to find
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASS|_PWD?$|CREDENTIAL|AUTH(?!OR)|COOKIE|HEADERS|DSN", re.IGNORECASE)
# As passwords these protect nothing, and as words they are needed.
_WELL_KNOWN = ("postgres", "example", "default", "changeme", "testing", "localhost", "disabled", "enabled")
_ODD_SETTING = re.compile(r"""[=:][ \t]?["']?([^\s"'=]{8,})""")


class Scrubber:
    """`learn` every text first: a password is plain in `password=...`, and must also go where it stands alone."""

    def __init__(self, environment: Mapping[str, str], project: Path, home: Path) -> None:
        self._known: set[str] = set()
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # of the known secrets, by how they start
        self._removed: set[int] = set()
        self._paths = list(_path_rules(project, home))
        for name, value in environment.items():
            self.learn(value)
            if _SECRET_VARIABLE.search(name) and not (value.startswith("/") and Path(value[:200]).parent.is_dir()):
                self._remember(value)

    @property
    def removed(self) -> int:
        """How many different secrets."""
        return len(self._removed)

    @property
    def is_full(self) -> bool:
        return len(self._known) >= MOST_REMEMBERED

    def learn(self, text: str) -> None:
        for start, end in named_secrets(text):
            self._remember(text[start:end])
            self._remember(re.split(r"[&;,]", text[start:end], maxsplit=1)[0])  # the rest may be the next setting

    def learn_settings(self, text: str) -> None:
        """For a file such as `.env`, where a value may be secret whatever its name."""
        for found in _ODD_SETTING.finditer(text):
            if re.search(r"\d", found[1]) and re.search("[A-Za-z]", found[1]) and not found[1].startswith("/"):
                self._remember(found[1])

    def __call__(self, text: str) -> str:
        pieces, position = [], 0
        for start, end in _merged([*shaped_secrets(text), *named_secrets(text), *self._known_in(text)]):
            pieces += [text[position:start], REDACTED]
            position = end
            if len(self._removed) < MOST_REMEMBERED:
                self._removed.add(hash(text[start:end]))
        text = "".join([*pieces, text[position:]])
        for pattern, replacement in self._paths:
            text = pattern.sub(replacement, text)
        return text

    def _remember(self, secret: str) -> None:
        secret = secret[:_LONGEST].encode(errors="replace").decode()
        if secret in self._known or secret.lower() in _WELL_KNOWN or self.is_full:
            return
        for form in {secret, json.dumps(secret)[1:-1], quote(secret, safe=""), unquote(secret)}:
            if len(form) >= _SHORTEST:
                self._known.add(form)
                self._lengths[form[:_SHORTEST]].add(len(form))

    def _known_in(self, text: str) -> Iterator[Span]:
        """One look at each position, however many secrets are known."""
        for start in range(len(text) if self._known else 0):
            if (opening := text[start : start + _SHORTEST]) in self._lengths:
                ends = (start + length for length in self._lengths[opening])
                yield from ((start, end) for end in ends if text[start:end] in self._known)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _path_rules(project: Path, home: Path) -> Iterator[tuple[re.Pattern[str], str]]:
    """Paths in the project become relative, as they are in a trial."""
    starts, ends = r"(?<![\w.~-])", r"(?![\w-]|\.\w)"
    if project.name:
        yield re.compile(rf"{starts}{re.escape(str(project))}/(?=[\w.])"), ""
        yield re.compile(rf"{starts}{re.escape(str(project))}{ends}"), "."
    # The sessions may come from another machine, where the project lay in another home.
    homes = {home, home.resolve(), *(each for each in project.parents if str(each.parent) in ("/home", "/Users"))}
    for each in sorted(homes, reverse=True):
        if len(each.parts) > 2:
            yield re.compile(rf"{re.escape(str(each))}{ends}"), "~"
            as_folder_name = re.sub(r"[^A-Za-z0-9]", "-", str(each))
            yield re.compile(rf"{as_folder_name}(?![A-Za-z0-9])"), "-home"
        elif each.name:
            yield re.compile(rf"{starts}{re.escape(str(each))}{ends}"), "~"
    yield re.compile(rf"{starts}(?:/Users/[\w.-]{{1,40}}(?=/)|/home/[\w.-]{{1,40}}(?=/\.))"), "~"  # but no /home/about/
