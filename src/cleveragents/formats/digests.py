"""The digests by which a run, and each of its decisions, is recognised when it is imported again.

They are taken after redaction, so they give no hint of redacted text. They are numbers, which no redactor rewrites.
"""

import hashlib
import json
import unicodedata
from typing import Any

from cleveragents.application.redaction import Redactor
from cleveragents.domain.json_walk import SCALARS, map_json
from cleveragents.formats.atif_schema import Node

_encode = json.JSONEncoder(sort_keys=True, default=str).encode
_NOT_TEXT = SCALARS - {str}


def fingerprint(source: Any, redactor: Redactor) -> int:
    """Of a whole run. It is blind to how the JSON was spelled."""

    def canonical(value: Any) -> Any:
        if isinstance(value, str):
            return unicodedata.normalize("NFC", redactor.whole(value))
        if isinstance(value, Node):
            return map_json(value.given(), canonical, unchanged=_NOT_TEXT)
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return _digest(map_json(source, canonical, unchanged=_NOT_TEXT))


def key(redactor: Redactor, *parts: Any) -> int:
    """Of some JSON data, as it is stored."""
    if not redactor.is_set:
        return _digest(parts)

    def redacted(value: Any) -> Any:
        return redactor.text(value) if isinstance(value, str) else value

    return _digest(map_json(parts, redacted, unchanged=_NOT_TEXT))


def _digest(value: Any) -> int:
    return int.from_bytes(hashlib.sha256(_encode(value).encode()).digest()[:8])
