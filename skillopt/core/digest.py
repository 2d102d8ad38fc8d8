"""Content keys. Stored results are found by these, so their encoding is part of the store format."""

import hashlib
import json

from pydantic_core import to_jsonable_python


def digest(*parts: object) -> str:
    encoded = json.dumps(to_jsonable_python(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(encoded.encode()).hexdigest()[:32]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
