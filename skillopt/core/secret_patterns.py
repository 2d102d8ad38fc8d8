"""Where a text seems to hold a secret. Every search takes time in proportion to the text."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

Span = tuple[int, int]

_SECRET_FILE = re.compile(
    r"\.env.*|.*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfvars|tfstate)|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|ssh|aws|gnupg|kube|docker|dev\.vars)|kubeconfig"
    r"|\.?(secrets?|credentials?)|(.*[._-])?(secrets?|credentials?|service[_-]?account)\.(json|ya?ml|toml|ini|txt)",
    re.IGNORECASE,
)

# Secrets that can be told by their own shape.
_SHAPED = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END [A-Z ]{0,50}-----|\Z)"
    r"|(?<![A-Za-z0-9])(?:"
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|AIza|ya29\.|GOCSPX-)[\w-]{12,}"
    r"|(?:hf|npm|gsk|shpat|dop_v1)_[A-Za-z0-9]{24,}|pypi-[\w-]{40,}|SG\.[\w-]{16,80}\.[\w-]{16,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|eyJ[\w-]{8,}(?:\.[\w-]+){0,4})"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+",
    re.ASCII,
)
_FOUND_IN_ENV_FILE = re.compile(r"\.env[\w.-]{0,30}:(?:\d{1,6}:)?(?:export )?\w{1,100}=(.+)")  # as grep prints it
_RUN = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_UNBROKEN_RUN = re.compile(r"[A-Za-z0-9]{20,}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX = re.compile(r"[0-9a-f]{32,}", re.IGNORECASE)
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_NAMES_A_HASH = ("commit ", "sha256:", "sha1:")

# Secrets that only the words before them give away. These are searched in lower-case ASCII.
_VALUE = rb"""(?:\\?"((?:[^"\\\n]|\\[^"\n])*+)|'([^'\n]*+)|`([^`\n]*+)|(<[a-z ]{1,40}>(?!\S)|[^\s"'`]++))"""
_NAME = (
    rb"(?P<name>pass(?:word|wd|phrase|code)?|pwd?|secrets?|token|key|credentials?|auth)(?![a-z])"
    rb"(?![_-](?:count|file|path|dir|name|url|uri|type|limit|length|len|size|field|env|usage|rate)\b)[\w-]{0,30}+"
)
_ASSIGNS = (
    rb"""\\?["'\]*]{0,2}(?:: ?str)?[ \t]{0,20}(?:=>|:=|:|=(?!=))\*{0,2}[ \t]{0,20}(?:[|>]-?\r?\n[ \t]{1,20})?"""
    rb"""|"?,?\s{1,20}"?value"?: ?"""  # as Kubernetes writes a variable
)
_SAYS = rb"(?: (?:for|of|to|on) [^\n]{1,40}?)? (?P<says>is|was)(?: now)?:? "
_NAMED = re.compile(rb"%b(?:%b|%b|(?P<space> ))%b" % (_NAME, _ASSIGNS, _SAYS, _VALUE))
_SURE_KEY = re.compile(rb"(?:api|access|private|secret|signing|encryption|master|license|account)[_ -]?$")
_FLAG = re.compile(rb"--[a-z-]*$")
# Each with a word that it cannot match without, which is far quicker to look for.
_PLACED = [
    (word, re.compile(pattern))
    for word, pattern in (
        (b"://", rb"://[^\s/:@]{0,100}+:([^\s/]{1,200})@"),
        (b"authorization", rb"""authorization\\?["']? ?[:=] ?\\?["']?(?:[a-z]{3,10} )?+([\w.~+/=:-]{6,})"""),
        (b"bearer", rb"bearer (?![a-z]{1,15}\b)([\w.~+/=-]{8,})"),
        (b"cookie", rb"""cookie["']?: ?["']?[\w.-]{1,60}=([^\n"']{6,})"""),
        (b"curl", rb""" (?:-u|--user)[ =]["']?[^\s:]{1,100}:([^\s"']+)"""),
        (b"mysql", rb"""mysql[^\n]{0,200}? -p["']?([^\s"']{4,})"""),
        (b"sshpass", rb"""sshpass -p ?["']?([^\s"']+)"""),
        (b"</", rb"(?:password|secret|token|apikey)>([^<>\s]{4,200})</"),
        (b"pass", rb"pass(?:word|phrase) ?[:=] ?([a-z0-9]{2,30}(?: [a-z0-9]{2,30}){1,7})\r?(?:\n|\Z)"),
    )
]
_PLACEHOLDER = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Z_]+|\$[a-z_]+|\{.*\}|\{\{.*|<.*>|%s|\[redacted.*|[*x.]+|[~.]?/[a-z._/-]+"
)
_CODE = re.compile(r"[A-Za-z_.]+[(\[].*|[A-Za-z_]+(\.[A-Za-z_]+)+|[(\[{].{0,2}|[a-z_]*_(password|secret|token|key)")
_ORDINARY_WORDS = re.compile(
    r"true|false|none|null|nil|undefined|str|string|int|bool|bytes|optional|any|await|new|self|value|password|secret"
    r"|token|key|api_?key|a|an|the|in|not|no|too|still|also|now|only|being|set|sent|wrong|correct|incorrect|invalid"
    r"|valid|empty|blank|missing|required|expired|stored|hashed|changed|reset|used|shown|weak|long|short|never|always",
    re.IGNORECASE,
)
_LONGEST_INNOCENT = 200  # a longer value is never passed over, so no text is searched twice over


def is_secret_file(path: str) -> bool:
    return any(_SECRET_FILE.fullmatch(part[-255:]) for part in PurePosixPath(path).parts)


def shaped_secrets(text: str) -> Iterator[Span]:
    yield from (found.span() for found in _SHAPED.finditer(text))
    yield from (found.span(1) for found in _FOUND_IN_ENV_FILE.finditer(text))
    for run in _RUN.finditer(text):
        if text.endswith(_NAMES_A_HASH, 0, run.start()):
            continue
        if _is_random(run[0]):
            yield run.span()
        else:  # such as a path with a key in it
            yield from (part.span() for part in _UNBROKEN_RUN.finditer(text, *run.span()) if _is_random(part[0]))


def named_secrets(text: str) -> Iterator[Span]:
    lower = text.encode("ascii", "replace").lower()  # one byte for each character, so offsets carry over
    yield from _accepted(_NAMED, lower, lambda found: _assigned(found, text))
    for word, pattern in _PLACED:
        if word in lower:
            spans = (found.span(1) for found in pattern.finditer(lower))
            yield from (span for span in spans if not _PLACEHOLDER.fullmatch(text, *span))


def _accepted(
    pattern: re.Pattern[bytes], lower: bytes, secret_in: Callable[[re.Match[bytes]], Span | None]
) -> Iterator[Span]:
    """What is passed over is searched again, since `token = login(password="x")` holds a secret all the same."""
    position = 0
    while found := pattern.search(lower, position):
        if span := secret_in(found):
            yield span
        position = max(span[1] if span else 0, found.end("name"))


def _assigned(found: re.Match[bytes], text: str) -> Span | None:
    start, end = found.span(found.lastindex or 0)
    if end - start > _LONGEST_INNOCENT * (5 if found["space"] else 1):
        return start, end
    is_bare = found.lastindex == _NAMED.groups
    value = text[start:end].rstrip(",;.)}]\\") if is_bare else text[start:end]
    before = found.string[max(0, found.start() - 30) : found.start()]
    if len(value) < 3 or _PLACEHOLDER.fullmatch(text, start, end) or _PLACEHOLDER.fullmatch(value):
        return None
    if _ORDINARY_WORDS.fullmatch(value) or (is_bare and not found["says"] and _is_code(found, value, text)):
        return None
    name = found["name"]
    is_password = name in (b"password", b"passwd", b"passphrase", b"passcode")
    is_sure = is_password or name == b"secret" or (name == b"key" and bool(_SURE_KEY.search(before)))
    is_odd = len(value) >= 6 and " " not in value and not value.isdigit() and any(map(str.isdigit, value))
    if found["space"]:
        is_secret = (bool(_FLAG.search(before)) and not value.startswith("-") and (is_sure or name == b"token")) or (
            is_odd and (is_sure or name == b"token")
        )
    elif found["says"]:
        is_secret = is_password or (is_odd and (is_sure or name != b"key"))
    else:
        is_variable = text[found.start() : found.end("name")].isupper() and before.endswith(b"_")
        is_likely = name != b"key" or before.endswith((b"_", b"-", b"?", b"&"))
        is_long_token = name == b"token" and len(value) >= 12 and " " not in value
        is_secret = is_sure or (is_variable and len(value) >= 6) or (is_likely and is_odd) or is_long_token
    return (start, start + len(value)) if is_secret else None


def _is_code(found: re.Match[bytes], value: str, text: str) -> bool:
    """In a line such as `DB_PASSWORD=blue.sky`, what looks like code is not."""
    is_variable = text[found.start() : found.end("name")].isupper() and text[found.start(_NAMED.groups) - 2].isalnum()
    return not is_variable and bool(_CODE.fullmatch(value))


def _is_random(run: str) -> bool:
    """Words and names change between small letters, capitals and digits far less often than random text does."""
    run = _UUID.sub("", run)
    if _HEX.fullmatch(run):
        return len(set(run)) > 8
    if len(run) < 20:
        return False
    changes = len(_CHANGE_OF_KIND.findall(run)) / len(run)
    letters = sum(map(str.isalpha, run))
    is_unspeakable = sum(map(run.lower().count, "aeiou")) < 0.27 * letters and letters > len(run) / 2
    return changes >= (0.17 if is_unspeakable else 0.33)
