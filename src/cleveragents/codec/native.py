"""A reply or result in its framework's own form.

It mostly repeats its entry and the phrases that all replies have, so those are its zstd dictionary.
"""

from typing import Any

from cleveragents.codec import json_data
from cleveragents.codec.bodies import damaged_entry
from cleveragents.codec.contexts.compression import compress, decompress
from cleveragents.codec.large_values import LARGE, is_split
from cleveragents.codec.native_phrases import COMMON_PHRASES
from cleveragents.domain.journal import Content, Entry
from cleveragents.domain.settings import LARGEST_VALUE

_MOST_FROM_THE_ENTRY = 64 * 1024
# Lower levels take the first match that they find, and the phrases of several frameworks begin alike.
_LEVEL = 6


def pack(native: bytes, content: Content | Entry) -> bytes:
    return compress(native, _dictionary(content), _LEVEL)


def unpack(entry: Entry, at_most: int = LARGEST_VALUE) -> bytes | None:
    """The JSON. Raises ValueError if it is damaged or longer than `at_most`."""
    return None if entry.native is None else decompress(entry.native, at_most, _dictionary(entry))


def read(entry: Entry) -> Any:
    try:
        data = unpack(entry)
        return None if data is None else json_data.decode(data)
    except (ValueError, TypeError):
        raise damaged_entry(entry.decision_id) from None


def _dictionary(entry: Content | Entry) -> bytes:
    # Large data is left out, since it is split only after this is packed.
    data = entry.data or ""
    own = f"{entry.body}{'' if len(data) >= LARGE or is_split(data) else data}".encode()
    return COMMON_PHRASES + own[:_MOST_FROM_THE_ENTRY]
