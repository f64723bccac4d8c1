"""A run's user, tags and metadata as the labels of its plan."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from cleveragents.codec.credentials import without_credentials


def labels_of(
    user: object = None, tags: Iterable[str] | None = None, metadata: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Metadata that is not text becomes its JSON. Credentials and unset values are left out."""
    labels = {str(tag): "" for tag in tags or ()}
    for name, value in without_credentials(metadata or {}).items():
        labels[name] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return labels if user is None else labels | {"user": str(user)}
