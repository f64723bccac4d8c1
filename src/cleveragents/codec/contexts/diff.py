"""Finds what changed between two byte strings, with all the scanning done in C."""

from typing import NamedTuple

_PROBE = 48
_FRUITLESS_PROBES = 64
_SMALL = 256


class Edit(NamedTuple):
    """`old[start:end]` gives way to `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int

    @property
    def added(self) -> int:
        return self.new_end - self.new_start


def diff(old: bytes, new: bytes, same: int = 0) -> list[Edit]:
    """At least one edit, in order, that turn `old` into `new`. The first `same` bytes are known to match."""
    shortest = min(len(old), len(new))
    at = new_at = same + _run(old, same, new, same, shortest - same)
    tail = _run(old, len(old), new, len(new), shortest - at, backwards=True)
    end, new_end = len(old) - tail, len(new) - tail
    edits: list[Edit] = []
    reach = fruitless = 0
    while end - at >= _PROBE and new_at + reach + _PROBE <= new_end and fruitless < _FRUITLESS_PROBES:
        probe = new_at + reach
        found = old.find(new[probe : probe + _PROBE], at, end)
        if found >= 0:
            before = _run(old, found, new, probe, min(found - at, reach), backwards=True)
            after = _run(old, found, new, probe, min(end - found, new_end - probe))
            # A short match far ahead is boilerplate; taking it would throw away everything in between.
            if 4 * (before + after) >= min(found - before - at, end - found - after):
                edits.append(Edit(at, found - before, new_at, probe - before))
                at, new_at, reach = found + after, probe + after, 0
                fruitless += 1 if before + after < _SMALL else -min(fruitless, 3)
                continue
        fruitless += 1
        reach = 2 * reach + 16
    if not edits or at < end or new_at < new_end:
        edits.append(Edit(at, end, new_at, new_end))
    return edits


def shared_start(old: bytes, new: bytes) -> int:
    """How many bytes the two begin with alike."""
    return _run(old, 0, new, 0, min(len(old), len(new)))


def _run(old: bytes, at: int, new: bytes, new_at: int, limit: int, *, backwards: bool = False) -> int:
    """How many bytes match from these places on, up to `limit`."""
    view = memoryview(new)
    length, step, growing = 0, _SMALL, True
    while limit - length > _SMALL and step >= _SMALL:
        reach = min(length + step, limit)
        if backwards:
            equal = old.startswith(view[new_at - reach : new_at - length], at - reach)
        else:
            equal = old.startswith(view[new_at + length : new_at + reach], at + length)
        if equal:
            length = reach
        growing = growing and equal
        step = step * 8 if growing else step // 2
    reach = min(length + _SMALL, limit)
    if backwards:
        ours = int.from_bytes(old[at - reach : at - length], "little")
        theirs = int.from_bytes(new[new_at - reach : new_at - length], "little")
    else:
        ours = int.from_bytes(old[at + length : at + reach])
        theirs = int.from_bytes(new[new_at + length : new_at + reach])
    return reach - ((ours ^ theirs).bit_length() + 7) // 8
