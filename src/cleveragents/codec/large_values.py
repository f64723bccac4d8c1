"""Large values are kept apart from their entries, so that equal ones are stored once and a listing can skip them.

An entry's `data` is then `@` and a JSON array: the text before the first value, that value's SHA-256, the text
up to the next, and so on. The pieces stay plain text, so the SQL view can put them together too.
"""

import json
from collections.abc import Callable, Collection, Mapping
from hashlib import sha256
from itertools import chain

import orjson

LARGE = 16 * 1024
_MARK = "@"
# Far enough down for an argument of a call in metadata, or for a field of a wrapped result.
_DEEPEST = 3
_KEY_LENGTH = 64
_DECODER = json.JSONDecoder()

Fetch = Callable[[Collection[str]], Mapping[str, str]]


def is_split(data: str) -> bool:
    return data.startswith(_MARK)


def split(data: str) -> tuple[str, dict[str, str]]:
    """What an entry keeps of some compact JSON, and by key the values that are taken out of it."""
    if len(data) < LARGE or is_split(data):
        return data, {}
    pieces: list[str] = []
    values, done = {}, 0
    for start, end in _large_spans(data, 0, len(data), _DEEPEST):
        value = data[start:end]
        values[key := key_of(value)] = value
        pieces += data[done:start], key
        done = end
    return _MARK + orjson.dumps([*pieces, data[done:]]).decode(), values


def keys_in(data: str | None) -> list[str]:
    """Raises ValueError if the data is damaged."""
    return _pieces(data)[1::2] if data and is_split(data) else []


def around(data: str) -> list[str]:
    """The JSON before, between and after the values of split data. Raises ValueError if it is damaged."""
    return _pieces(data)[::2]


def joined(data: str, fetch: Fetch) -> str:
    """The JSON as it was before `split`. Raises ValueError or KeyError if anything is damaged or missing."""
    if not is_split(data):
        return data
    pieces = _pieces(data)
    values = fetch(set(pieces[1::2]))
    if any(not isinstance(value, str) or key_of(value) != key for key, value in values.items()):
        raise ValueError("a value does not match its key")
    pieces[1::2] = [values[key] for key in pieces[1::2]]
    return "".join(pieces)


def key_of(value: str) -> str:
    return sha256(value.encode()).hexdigest()


def _pieces(data: str) -> list[str]:
    pieces = orjson.loads(data.removeprefix(_MARK))
    if type(pieces) is not list or len(pieces) % 2 == 0 or not all(type(piece) is str for piece in pieces):
        raise ValueError("not split data")
    return pieces


def _large_spans(data: str, start: int, end: int, depth: int) -> list[tuple[int, int]]:
    """Of an object, its large members, so that a counter beside one does not keep it from being shared."""
    spans: list[tuple[int, int]] = []
    at = start
    while depth and data[start] == "{" and data[at] != "}":
        _, colon = _DECODER.raw_decode(data, at + 1)
        _, at = _DECODER.raw_decode(data, colon + 1)
        if at - colon > LARGE:
            spans += _large_spans(data, colon + 1, at, depth - 1)
    if not spans:
        return [(start, end)]
    edges = [start, *chain.from_iterable(spans), end]
    gaps = list(zip(edges[::2], edges[1::2], strict=True))
    if sum(last - first for first, last in gaps) < LARGE:
        return spans
    # The small members add up to much, so the text between the large ones is kept apart too.
    return sorted(spans + [(first, last) for first, last in gaps if last - first > _KEY_LENGTH])
