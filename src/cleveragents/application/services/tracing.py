"""The service's methods that tell where a value came from."""

from cleveragents.application.services.reading import ReadingMethods
from cleveragents.application.sources.tracing import Tracer, has_values
from cleveragents.domain.errors import DecisionNotFoundError, not_found
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import Source


def tracer_for(svc: ReadingMethods, decisions: list[Decision]) -> Tracer:
    """A tracer of a plan's decisions, as `list_decisions` gave them. It holds no lock between two contexts."""

    def read(decision: Decision) -> bytes | None:
        try:
            return svc.get_context_bytes(decision.decision_id)
        except DecisionNotFoundError:
            return None  # It was deleted after the listing, and its context with it.

    return Tracer(decisions, read)


class TracingMethods(ReadingMethods):
    """Part of `DecisionService`."""

    def get_sources(self, decision_id: str) -> list[Source]:
        """Trace the ids, addresses, URLs, paths and amounts in a call's arguments or a reply's text.

        Args:
            decision_id: The call or reply. Any other decision has no sources.

        Returns:
            For each value, where it first reached the model. An amount or a path that nobody gave is left out, since
            a model may compute the one and choose the other.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            CorruptRecordError: A stored context does not match its hash.
            StorageError: The database failed.
        """
        decision = self.get_decision(decision_id)
        if not has_values(decision):
            return []
        decisions, at = self._plan_around(decision)
        return [each.source for each in tracer_for(self, decisions).trace(decisions[at])]

    def get_uses(self, decision_id: str) -> list[Decision]:
        """Find the decisions that took a value from this one.

        Args:
            decision_id: A user's turn, a call, or the decision in which a model came up with a value.

        Returns:
            The later decisions whose `get_sources` names it, superseded or not, in sequence order.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            CorruptRecordError: A stored context does not match its hash.
            StorageError: The database failed.
        """
        decisions, at = self._plan_around(self.get_decision(decision_id))
        giver, later = decisions[at].decision_id, decisions[at + 1 :]
        traced = tracer_for(self, decisions).trace_all(later)
        return [each for each in later if any(found.source.decision_id == giver for found in traced[each.decision_id])]

    def _plan_around(self, decision: Decision) -> tuple[list[Decision], int]:
        decisions = self.list_decisions(decision.plan_id)
        for at, each in enumerate(decisions):
            if each.decision_id == decision.decision_id:
                return decisions, at
        raise not_found(decision.decision_id)
