"""Finds the calls that a run made again with the same arguments."""

import json
from collections import Counter, defaultdict, deque
from typing import NamedTuple

from cleveragents.domain.models.core.decision import Decision
from cleveragents.presentation.redos import Redos
from cleveragents.presentation.web.listing import Listing


class Repeat(NamedTuple):
    """A call's first occurrence. `differs` is None unless both results are known."""

    first: Decision
    differs: bool | None


def repeats_in(listing: Listing, redos: Redos) -> dict[str, Repeat]:
    """By id. A call that was superseded is no longer part of the run, so making it again repeats nothing."""
    decisions = listing.decisions
    numbers = {each.decision_id: each.sequence_number for each in decisions}

    def stood(call: Decision, then: Decision) -> bool:
        redo = redos.redo_of(call)
        ended = redo.sequence_number if redo else None, numbers.get(call.superseded_by or "")
        return all(number is None or number > then.sequence_number for number in ended)

    calls = listing.each(_call)
    counts = Counter(calls)
    made: dict[str, deque[Decision]] = defaultdict(deque)
    found = {}
    for decision, call in zip(decisions, calls, strict=True):
        if call is None or counts[call] == 1:
            continue
        earlier = made[call]
        while earlier and not stood(earlier[0], decision):
            earlier.popleft()
        if earlier and not decision.is_correction:
            first, now = _result(earlier[0]), _result(decision)
            found[decision.decision_id] = Repeat(earlier[0], first != now if first and now else None)
        earlier.append(decision)
    return found


def _call(decision: Decision) -> str | None:
    # A trace without content has no arguments, and its calls only look alike.
    if (call := decision.call) is None or call.arguments is None:
        return None
    # Redaction makes different secrets look alike, but not their fingerprints.
    return _canonical([call.name, call.arguments, decision.metadata.get("secrets")])


def _result(call: Decision) -> str | None:
    outcome = call.outcome
    if outcome is None or (outcome.result is None and outcome.error is None):
        return None
    return _canonical([outcome.success is False, outcome.error, outcome.result])


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)
