"""Read the parts of chat messages that the providers' formats have in common."""

import json
from collections.abc import Mapping
from typing import Any

from cleveragents.domain.texts import join_text

_STRICT_JSON = json.JSONEncoder(allow_nan=False, ensure_ascii=False)


def text_of(content: Any) -> str:
    """Read a message's content as text.

    Args:
        content: Text, None, one part or a list of parts.

    Returns:
        The text, in which a part of another kind is named by its type, such as `[image]`.
    """
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, Mapping):
        text = content.get("refusal" if content.get("type") == "refusal" else "text")
        return text if isinstance(text, str) else f"[{content.get('type', 'data')}]"
    return join_text("\n", map(text_of, content)) if isinstance(content, list | tuple) else str(content)


def parse_arguments(arguments: Any) -> Any:
    """Decode a call's arguments.

    Args:
        arguments: The arguments as the model wrote them.

    Returns:
        A dict if they are the text of a JSON object, and otherwise the value as it was given.
    """
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments)
        # NaN, 1e999 and half a surrogate pair all parse, yet cannot be stored.
        _STRICT_JSON.encode(parsed).encode()
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments
