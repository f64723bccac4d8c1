"""Finds the recorded reply to a request. Each is given once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any

from cleveragents.application import guard
from cleveragents.application.replay.canonical import Canonical, Canonicaliser
from cleveragents.application.replay.differences import diff, differences
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.application.secrets import RequestSecrets
from cleveragents.codec import json_data
from cleveragents.domain.errors import BusinessRuleViolation, DivergenceError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.sequences import shared_length


class Replies:
    """A run that keeps to its record sends the very bytes that were stored, so their hash is tried first.

    The stored requests are read only once that fails.
    """

    def __init__(
        self,
        tape: Tape,
        turns: Iterable[Turn],
        canonical: Canonicaliser,
        context_of: Callable[[str], Any],
        may_give: Callable[[Turn], bool],
    ) -> None:
        self._may_give = may_give
        self._tape, self._canonical, self._context_of = tape, canonical, context_of
        # What stands comes first, and of the rest the latest take.
        self._turns = sorted(turns, key=self._rank)
        self._used: set[Turn] = set()
        self._by_hash: dict[str, list[Turn]] = defaultdict(list)
        self._by_key: dict[bytes, list[Turn]] | None = None
        self._failed_by_key: dict[bytes, Decision] = {}
        self._outlines: dict[Turn, tuple[int, bytes]] = {}  # The number of its request's messages, and their hash.
        for turn in self._turns:
            if turn.stands and turn.first.context_snapshot:
                self._by_hash[turn.first.context_snapshot.hot_context_hash].append(turn)

    def unused(self) -> list[Turn]:
        """Of those that stand."""
        return [turn for turn in self._turns if turn.stands and turn not in self._used]

    def use(self, turn: Turn) -> None:
        self._used.add(turn)

    def exact(self, request: bytes, secrets: RequestSecrets, *, may_hold_placeholders: bool) -> Turn | None:
        alike = self._by_hash.get(f"sha256:{sha256(request).hexdigest()}", ())
        return self._first(alike, secrets, may_hold_placeholders)

    def equal(self, request: bytes, secrets: RequestSecrets, *, may_hold_placeholders: bool) -> Turn | None:
        return self._first(self._index().get(self._of(request).key, ()), secrets, may_hold_placeholders)

    def failure(self, request: bytes) -> Decision | None:
        self._index()
        return self._failed_by_key.get(self._of(request).key)

    def is_continued_by(self, request: bytes) -> bool:
        """Whether a block's first request has a recorded one as its history."""
        self._index()
        earlier = set(self._of(request).digests[1:-1])
        return not self._used and any(digest in earlier for _, digest in self._outlines.values())

    def divergence(self, request: bytes) -> DivergenceError:
        now, plan_id = self._of(request), self._tape.plan_id
        advice = "If that is intended, use rerun(); to pass over text such as a clock, use ignore="
        if failed := self.failure(request):
            problem = f"a request that got no reply when it was recorded ({guard.named(failed)})"
            return DivergenceError(f"plan {plan_id!r} ends at {problem}; rerun() carries on", failed.decision_id)
        if not self._turns:
            return DivergenceError(f"plan {plan_id!r} has no reply of a model to give. {advice}")
        nearest = self._nearest(now)
        name = guard.named(nearest.first)
        decision_id, recorded = nearest.first.decision_id, self._recorded(nearest.first).fields
        if first := next(differences(recorded, now.fields), None):
            problem = f"differs from the nearest recorded one ({name}) at {first.place.split('.')[0]}"
        elif nearest in self._used:
            problem = f"is made more often than it was recorded ({name})"
        else:
            problem = f"differs from the recorded one ({name}) in text that was redacted"
        if not self.unused():
            problem += ", and every turn that stands is used up"
        message = f"a request in plan {plan_id!r} {problem}; see the error's diff. {advice}"
        return DivergenceError(message, decision_id, diff(recorded, now.fields, decision_id))

    def _nearest(self, now: Canonical) -> Turn:
        """An unused turn whose request has most in common with this one, and of those the closest in length."""
        candidates = self.unused() or self._turns
        wanted = len(now.digests) - 1
        closest = sorted(candidates, key=lambda turn: abs(self._outlines[turn][0] - wanted))[:8]

        def distance(turn: Turn) -> tuple[int, int]:
            recorded = self._recorded(turn.first)
            shared = shared_length(recorded.digests, now.digests)
            return sum(1 for _ in differences(recorded.fields, now.fields)), -shared

        return min(closest, key=distance)

    def _first(self, turns: Iterable[Turn], secrets: RequestSecrets, may_hold_placeholders: bool) -> Turn | None:
        """Redaction makes different texts look alike, so the fingerprints must agree too.

        A run that has been given placeholders has fewer. While all its requests have matched, it is enough that each
        new one was new in the recorded request.
        """
        unused = {turn: self._tape.about(turn.first) for turn in turns if turn not in self._used}
        same = [turn for turn, about in unused.items() if about.request_fingerprint == secrets.whole]
        if may_hold_placeholders:
            same += [turn for turn, about in unused.items() if set(secrets.new) <= set(about.request_secrets or ())]
        return next(filter(self._may_give, same), None)

    def _rank(self, turn: Turn) -> tuple[bool, int, int]:
        causes = (self._tape.decisions.get(part.superseded_by or "") for part in turn.parts)
        superseded_at = max((cause.sequence_number for cause in causes if cause), default=0)
        return not turn.stands, -superseded_at, turn.first.sequence_number

    def _index(self) -> dict[bytes, list[Turn]]:
        if self._by_key is None:
            keys = {}
            for turn in sorted(self._turns, key=lambda turn: turn.first.sequence_number):
                recorded = self._recorded(turn.first)
                keys[turn], self._outlines[turn] = recorded.key, (len(recorded.digests) - 1, recorded.digests[-1])
            self._failed_by_key = {self._recorded(failed).key: failed for failed in self._tape.failed_requests}
            self._by_key = defaultdict(list)
            for turn in self._turns:
                self._by_key[keys[turn]].append(turn)
        return self._by_key

    def _recorded(self, decision: Decision) -> Canonical:
        context = self._context_of(decision.decision_id)
        if not isinstance(context, dict):
            raise BusinessRuleViolation(
                f"plan {self._tape.plan_id!r} cannot be replayed, since the request of {guard.named(decision)} "
                "was removed or was too large to keep; record it anew",
                decision.decision_id,
            )
        return self._canonical.request(context)

    def _of(self, request: bytes) -> Canonical:
        return self._canonical.request(json_data.decode(request))
