"""Two runs as rows of paired steps."""

from collections.abc import Iterator
from typing import NamedTuple

from cleveragents.application.comparison.alignment import partners_of
from cleveragents.application.comparison.deeds import Deed
from cleveragents.domain.models.core.plan_diff import Aspect, StepPair

_ASPECTS: tuple[Aspect, ...] = ("arguments", "text", "result")


class _Row(NamedTuple):
    first: Deed | None
    second: Deed | None
    depth: int


def compare(first: list[Deed], second: list[Deed]) -> list[StepPair]:
    """What lies inside a step follows it."""
    steps = []
    pending = list(_rows(first, second, 0))[::-1]
    while pending:
        row = pending.pop()
        steps.append(_pair(row))
        old, new = row.first.inner if row.first else [], row.second.inner if row.second else []
        if old or new:
            pending += list(_rows(old, new, row.depth + 1))[::-1]
    return steps


def _rows(first: list[Deed], second: list[Deed], depth: int) -> Iterator[_Row]:
    """An added step follows the one that it followed in the second run, and any that are removed there."""
    partners = partners_of(first, second)
    paired = set(partners.values())
    added_after: dict[Deed | None, list[_Row]] = {}
    previous = None
    for deed in second:
        if deed in paired:
            previous = deed
        else:
            added_after.setdefault(previous, []).append(_Row(None, deed, depth))
    added = added_after.get(None, [])
    for deed in first:
        if partner := partners.get(deed):
            yield from added
            added = added_after.get(partner, [])
        yield _Row(deed, partner, depth)
    yield from added


def _pair(row: _Row) -> StepPair:
    one, other = row.first, row.second
    differs_in = tuple(each for each in _ASPECTS if one and other and getattr(one, each) != getattr(other, each))
    if one and other and (one.user_said or other.user_said) and one.answers != other.answers:
        differs_in = ("user_said", *differs_in)
    return StepPair(
        change="added" if not one else "removed" if not other else "changed" if differs_in else "same",
        first=one.decision if one else None,
        second=other.decision if other else None,
        differs_in=differs_in,
        first_user_said=one.user_said if one else None,
        second_user_said=other.user_said if other else None,
        depth=row.depth,
    )


def parting(steps: list[StepPair], *, calls_only: bool = False) -> int | None:
    """A result comes after all that happened inside its call, so a difference in there is the earlier one."""
    found = None
    for place, step in enumerate(steps):
        if found is not None and step.depth <= steps[found].depth:
            break
        if step.change != "same" and (not calls_only or _is_other_call(step)):
            found = place
            if step.differs_in != ("result",):
                break
    return found


def _is_other_call(step: StepPair) -> bool:
    return step.differs_in != ("user_said",) and any(each and each.call for each in (step.first, step.second))
