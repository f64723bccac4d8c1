"""Which step of one list answers to which of another, in time that is nearly linear."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import attrgetter

from cleveragents.application.comparison.deeds import Deed
from cleveragents.domain.patience import anchors

# The best alignment costs the product of two lengths, so a long stretch is aligned a window at a time.
_WINDOW = 64
# One equal step outweighs a few that are merely alike.
_EQUAL, _EQUAL_ACTION, _SAME_KIND = 8.0, 7.0, 1.0

Partners = dict[Deed, Deed]


def partners_of(first: Sequence[Deed], second: Sequence[Deed]) -> Partners:
    """For each step of the first list that has one, its counterpart in the second."""
    partners = dict(_by_key((each for each in first if each.is_keyed), second, "kind"))
    old, new = (_in_fixed_order(each for each in side if not each.is_keyed) for side in (first, second))
    partners.update(_in_order(old, new))
    partners.update(_within_turns(old, new, partners))
    return partners


def _in_fixed_order(deeds: Iterable[Deed]) -> list[Deed]:
    """Calls that were made together are sorted, since their order means nothing."""
    return [
        deed
        for turn in _grouped(deeds, attrgetter("turn")).values()
        for deed in (turn if len(turn) == 1 else sorted(turn, key=lambda each: (repr(each.action), each.result)))
    ]


def _grouped(deeds: Iterable[Deed], key: Callable[[Deed], Hashable]) -> dict[Hashable, deque[Deed]]:
    groups: dict[Hashable, deque[Deed]] = defaultdict(deque)
    for deed in deeds:
        groups[key(deed)].append(deed)
    return groups


def _by_key(first: Iterable[Deed], second: Iterable[Deed], *attributes: str) -> Iterator[tuple[Deed, Deed]]:
    key = attrgetter(*attributes)
    waiting = _grouped(second, key)
    return ((deed, waiting[key(deed)].popleft()) for deed in first if waiting[key(deed)])


def _in_order(first: list[Deed], second: list[Deed]) -> Iterator[tuple[Deed, Deed]]:
    """The equal start, and then the stretches between actions that each run took once."""
    start = 0
    for one, other in zip(first, second, strict=False):
        if one.action != other.action:
            break
        yield one, other
        start += 1
    first, second = first[start:], second[start:]
    was = now = 0
    if max(len(first), len(second)) > _WINDOW:
        for old, new in anchors([each.action for each in first], [each.action for each in second]):
            yield from _by_windows(first[was:old], second[now:new])
            yield first[old], second[new]
            was, now = old + 1, new + 1
    yield from _by_windows(first[was:], second[now:])


def _by_windows(first: list[Deed], second: list[Deed]) -> Iterator[tuple[Deed, Deed]]:
    while first and second and (first[-1].action, first[-1].result) == (second[-1].action, second[-1].result):
        yield first.pop(), second.pop()
    was = now = 0
    half = _WINDOW // 2
    while was < len(first) and now < len(second):
        old, new = first[was : was + _WINDOW], second[now : now + _WINDOW]
        old_left, new_left = len(first) - was, len(second) - now
        if max(old_left, new_left) <= _WINDOW:
            yield from ((old[one], new[other]) for one, other in _best(old, new))
            return
        # The far half of a window was aligned without knowing what follows, so it is aligned again.
        places = _best(old, new)
        kept = [place for place in places if max(place) < half] or places[:1]
        yield from ((old[one], new[other]) for one, other in kept)
        if kept:
            was, now = was + kept[-1][0] + 1, now + kept[-1][1] + 1
        elif old_left > new_left:
            was += half
        else:
            now += half


def _best(first: list[Deed], second: list[Deed]) -> list[tuple[int, int]]:
    """The places of the pairs, in order on both sides, that are most alike in sum. Of equals, the earliest."""
    best = [[0.0] * (len(second) + 1) for _ in range(len(first) + 1)]
    for was in reversed(range(len(first))):
        one, row, below = first[was], best[was], best[was + 1]
        for now in reversed(range(len(second))):
            paired = below[now + 1] + _likeness(one, second[now]) if one.kind == second[now].kind else 0.0
            row[now] = max(paired, below[now], row[now + 1])
    places, was, now = [], 0, 0
    while best[was][now]:
        one, other = first[was], second[now]
        if one.kind == other.kind and best[was][now] == best[was + 1][now + 1] + _likeness(one, other):
            places.append((was, now))
            was, now = was + 1, now + 1
        elif best[was][now] == best[was + 1][now]:
            was += 1
        else:
            now += 1
    return places


def _likeness(one: Deed, other: Deed) -> float:
    if one.text == other.text and one.arguments == other.arguments:
        return _EQUAL if one.result == other.result else _EQUAL_ACTION
    shared = len(one.words & other.words)
    return _SAME_KIND + 4 * shared / (len(one.words) + len(other.words) - shared + 1)


def _within_turns(first: list[Deed], second: list[Deed], partners: Partners) -> Partners:
    """Sorting may set a changed call apart from its counterpart, so two turns that share a call are paired afresh."""
    old_turns, new_turns = _grouped(first, attrgetter("turn")), _grouped(second, attrgetter("turn"))
    taken = set(partners.values())
    found: Partners = {}
    # Each turn is looked at once, so that one of very many calls is not read again for each of them.
    for one, other in list(partners.items()):
        if one.turn not in old_turns or other.turn not in new_turns:
            continue
        old, new = old_turns.pop(one.turn), new_turns.pop(other.turn)
        old_free = [each for each in old if each not in partners or partners[each].turn == other.turn]
        freed = {partners.pop(each) for each in old_free if each in partners}
        new_free = [each for each in new if each not in taken or each in freed]
        for attributes in (("action", "result"), ("action",), ("kind",)):
            pairs = dict(_by_key(old_free, new_free, *attributes))
            found.update(pairs)
            used = set(pairs.values())
            old_free, new_free = [e for e in old_free if e not in pairs], [e for e in new_free if e not in used]
    return found
