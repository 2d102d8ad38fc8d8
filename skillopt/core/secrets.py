"""Credentials as a value, and keeping them out of all output."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

REDACTED = "[redacted]"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|HEADERS")
_NAMED_SECRET = re.compile(r"""(?:key|key_id|secret|token)"?\s*[:=]\s*"?([^\s"\\]+)""", re.IGNORECASE)
_KEY_MATERIAL = re.compile(r"[\w+/=.-]{40,}")
_SHORTEST_SECRET = 8  # a placeholder such as "none" would otherwise be blanked out of every answer


@dataclass(frozen=True)
class Credentials:
    provider: str  # anthropic, gateway, vertex, bedrock, foundry
    env: dict[str, str] = field(default_factory=dict, repr=False)  # the provider's variables
    files: dict[str, bytes] = field(default_factory=dict, repr=False)  # variable -> the file that it must point to


def secret_names(credentials: Credentials) -> list[str]:
    return sorted(name for name in credentials.env if _SECRET_NAME.search(name))


def secret_values(credentials: Credentials) -> set[str]:
    values = {credentials.env[name] for name in secret_names(credentials)}
    headers = "\n".join(value for name, value in credentials.env.items() if name.endswith("HEADERS"))
    for header in headers.splitlines():
        values.update(header.partition(":")[2].split()[-1:])
    values.update(urlsplit(value).password or "" for value in credentials.env.values() if "://" in value)
    for name, data in credentials.files.items():
        if not name.endswith(("_CERT", "_CERTS")):  # certificates are public
            text = data.decode(errors="replace").replace("\\n", "\n")
            values.update(_NAMED_SECRET.findall(text), _KEY_MATERIAL.findall(text))
    return values


class Redactor:
    """Blanks out secrets, as they are and as JSON would quote them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        long_enough = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        forms = {*long_enough, *(json.dumps(secret)[1:-1] for secret in long_enough)}
        self._secrets = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text


def redact(text: str, credentials: Credentials) -> str:
    return Redactor(secret_values(credentials))(text)
