"""Patience diff: where two sequences differ.

difflib takes quadratic time on many small edits, and the patiencediff package is under the GPL, which would bind every
program that embeds this library.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence


def gaps(before: Sequence[Hashable], after: Sequence[Hashable]) -> Iterator[tuple[range, range]]:
    """Each stretch that differs, as its places in `before` and its places in `after`."""
    was = now = 0
    for old_anchor, new_anchor in [*anchors(before, after), (len(before), len(after))]:
        old_end, new_end = old_anchor, new_anchor
        while was < old_end and now < new_end and before[was] == after[now]:
            was, now = was + 1, now + 1
        while was < old_end and now < new_end and before[old_end - 1] == after[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
        if was < old_end or now < new_end:
            yield range(was, old_end), range(now, new_end)
        was, now = old_anchor + 1, new_anchor + 1


def anchors(before: Sequence[Hashable], after: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The places of the most items that stand once on each side, and in the same order on both."""
    old_counts, new_counts = Counter(before), Counter(after)
    old_places = {item: was for was, item in enumerate(before) if old_counts[item] == new_counts[item] == 1}
    ends: list[int] = []  # for each length of an ordered series, the lowest old place that ends one
    previous: dict[int, int | None] = {}
    new_places: dict[int, int] = {}
    for now, item in enumerate(after):
        if (was := old_places.get(item)) is not None:
            length = bisect_left(ends, was)
            previous[was], new_places[was] = ends[length - 1] if length else None, now
            ends[length : length + 1] = [was]
    series, last = [], ends[-1] if ends else None
    while last is not None:
        series.append((last, new_places[last]))
        last = previous[last]
    return series[::-1]
