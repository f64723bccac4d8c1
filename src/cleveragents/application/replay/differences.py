"""Says briefly how a request differs from a recorded one."""

import json
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from cleveragents.domain.sequences import shared_length

_MOST_SHOWN, _BEFORE, _WIDTH = 5, 40, 160
_ABSENT: Any = object()


class Difference(NamedTuple):
    place: str
    recorded: Any
    now: Any


def differences(recorded: Any, now: Any, place: str = "") -> Iterator[Difference]:
    if isinstance(recorded, dict) and isinstance(now, dict):
        for name in recorded | now:
            step = f".{name}" if name.isidentifier() else f"[{json.dumps(name[:_BEFORE])}]"
            yield from differences(recorded.get(name, _ABSENT), now.get(name, _ABSENT), (place + step).lstrip("."))
    elif isinstance(recorded, list) and isinstance(now, list):
        for at, pair in enumerate(zip_longest(recorded, now, fillvalue=_ABSENT)):
            yield from differences(*pair, f"{place}[{at}]")
    elif recorded != now or _shown(recorded) != _shown(now):
        yield Difference(place, recorded, now)


def diff(recorded: Any, now: Any, decision_id: str) -> str:
    """Each value is one line of JSON, so no recorded text can act on a terminal."""
    found = differences(recorded, now)
    lines = [f"--- recorded (decision {decision_id})", "+++ now"]
    for place, *values in islice(found, _MOST_SHOWN):
        texts = [*map(_shown, values)]
        start = max(0, shared_length(*texts) - _BEFORE)
        lines.append(f"@@ {place}")
        lines += [f"{sign} {_excerpt(text, start)}" for sign, text in zip("-+", texts, strict=True) if text]
    if more := sum(1 for _ in found):
        lines.append(f"... and {more} more")
    return "\n".join(lines)


def _shown(value: Any) -> str:
    return "" if value is _ABSENT else json.dumps(value, ensure_ascii=False)


def _excerpt(text: str, start: int) -> str:
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[start : start + _WIDTH])
    return ("…" if start else "") + shown + ("…" if len(text) > start + _WIDTH else "")
