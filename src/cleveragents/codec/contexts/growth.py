"""How a context grows: by items added to one list, which is the context itself or the value of one of its keys.

Everything here works on the compact JSON that `json_data.encode` writes, so earlier items are never parsed again.
"""

import json
from typing import Any

MESSAGES = "messages"
_DECODER = json.JSONDecoder()


def messages_end(data: bytes) -> int | None:
    """The offset of the bracket that closes the context's message list, or None if it has no such list."""
    return list_end(data, MESSAGES)


def list_end(data: bytes, key: str) -> int | None:
    """The offset of the bracket that closes the context if it is a list, or else its list under `key`.

    This parses the context up to that bracket. After growth, add the change in length instead of asking again.
    """
    if data.startswith(b"["):
        return len(data) - 1
    if not data.startswith(b'{"'):
        return None
    # In Latin-1 each byte is one character, so the decoder's offsets are offsets into `data`.
    text, wanted = data.decode("latin-1"), key.encode().decode("latin-1")
    position = 0
    while text[position] != "}":
        name, colon = _DECODER.raw_decode(text, position + 1)
        value, position = _DECODER.raw_decode(text, colon + 1)
        if name == wanted:
            return position - 1 if isinstance(value, list) else None
    return None


def added_items(inserted: bytes, *, was_empty: bool) -> list[Any] | None:
    """The items that a list gains when this text is put in before its closing bracket. None if it does more."""
    if not (was_empty or inserted.startswith(b",")):
        return None
    try:
        items: list[Any] = json.loads(b"[%b]" % (inserted if was_empty else inserted[1:]))
    except ValueError:
        return None  # The inserted text closes the list and goes on, so another key is new too.
    return items
