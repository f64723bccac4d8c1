"""A secret's place in a text, and how to search text that was escaped to fit inside JSON."""

from __future__ import annotations

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

_ESCAPE = re.compile(
    r"""\\(?:["'\\/nrt]|u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|u(?i:(?!d[89a-f])[0-9a-f]{4}))"""
)
_DEEPEST_ESCAPING = 4


@dataclass(frozen=True)
class Finding:
    """The stretch of a text to hide, and the secret that it spells."""

    start: int
    end: int
    secret: str
    label: str = "credential"
    cut_short: bool = False


def finding_at(text: str, start: int, end: int, label: str = "credential") -> Finding:
    """The secret between two places. Recorders shorten text with "…", which is no part of the secret."""
    secret = text[start:end].removesuffix("…)").removesuffix("…")
    end = start + len(secret)
    return Finding(start, end, secret, label, text.startswith("…", end))


def unescaped(text: str) -> str:
    """The text with all its layers of escapes undone, so that every spelling of a secret is equal."""
    for _ in range(_DEEPEST_ESCAPING if "\\" in text else 0):
        text = _ESCAPE.sub(_character, text)
    return text


def through_escapes(
    find: Callable[[str], Iterable[Finding]], text: str, depth: int = _DEEPEST_ESCAPING
) -> Iterator[Finding]:
    """What ``find`` finds in the text, and in it again after each layer of escapes is undone."""
    yield from find(text)
    if not depth or "\\" not in text or (plain := _ESCAPE.sub(_character, text)) == text:
        return
    if not (found := list(through_escapes(find, plain, depth - 1))):
        return
    places, shifts = [], [0]
    for escape in _ESCAPE.finditer(text):
        places.append(escape.start() - shifts[-1])
        shifts.append(shifts[-1] + len(escape[0]) - 1)
    for each in found:
        start, end = (place + shifts[bisect_left(places, place)] for place in (each.start, each.end))
        yield replace(each, start=start, end=end)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """In order, with those that overlap or touch joined under the first and longest of them."""
    result: list[Finding] = []
    for each in sorted(findings, key=lambda each: (each.start, -each.end)):
        if not result or each.start > result[-1].end:
            result.append(each)
        elif each.end > result[-1].end:
            result[-1] = replace(result[-1], end=each.end)
    return result


def _character(escape: re.Match[str]) -> str:
    return "'" if escape[0] == "\\'" else str(json.loads(f'"{escape[0]}"'))
