"""Small conversions of JSON data."""

import json
from collections.abc import Mapping
from typing import Any


def present(fields: Mapping[str, Any] | None = None, /, **more: Any) -> dict[str, Any]:
    """The fields that are not None."""
    return {name: value for each in (fields or {}, more) for name, value in each.items() if value is not None}


def as_text(value: Any) -> str:
    """Text as it is, and anything else as its JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
