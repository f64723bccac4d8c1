"""Turns a decision into a row of cells. assets/plan.js reads the rows."""

from __future__ import annotations

import copy
import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from cleveragents.application.context_series import ContextSeries
from cleveragents.application.conversation.standing import in_run_order, is_revised
from cleveragents.application.conversation.user_words import said_before
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.domain.nodes import outer_step_of
from cleveragents.presentation import steps
from cleveragents.presentation.speech import Speech, caveats, facts, outcome_in_words, setback
from cleveragents.presentation.terminal.amounts import cost_in_words
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.times import Times, milliseconds_in
from cleveragents.presentation.web.totals import paid_usage
from cleveragents.presentation.web.values import Cell, ValueTable

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DIGEST = re.compile(r"sha256:([0-9a-f]{12})[0-9a-f]{52}")
_ERASED = -1
_TURN_HASHES = {
    "import_fingerprint",
    "import_key",
    "import_occasion",
    "secrets",
    "request_secrets",
    "text_fingerprints",
}
_STEP_HASHES = {"fingerprint", "function_fingerprint", "step_worker", "option_fingerprints"}


class RowPacker:
    """Packs any of a plan's rows, into a table that may already hold others."""

    def __init__(self, reading: Reading, places: dict[str, int], table: ValueTable) -> None:
        self._reading, self._places, self._table, self._times = reading, places, table, reading.times
        in_order = in_run_order(reading.decisions) if is_revised(reading.decisions) else []
        in_order.sort(key=lambda decision: decision.is_superseded)
        self._ranks = {decision.decision_id: rank for rank, decision in enumerate(in_order)}

    def basis_of(self, place: int, decision_id: str) -> tuple[int | None, Times | None]:
        """What a row is made from that can change while its decision does not."""
        return self._ranks.get(decision_id), self._times[place] if self._times else None

    def pack(self, decision: Decision, speech: Speech | None, agent: str | None) -> dict[str, Any]:
        links = self._reading.links.get(decision.decision_id)
        parent, depends_on = (
            (links.parent, links.depends_on) if links else (decision.parent_decision_id, decision.depends_on)
        )
        recorded = _milliseconds(decision.created_at)
        place = self._places[decision.decision_id]
        since_last = recorded - (_milliseconds(self._reading.decisions[place - 1].created_at) if place else 0)
        record = {
            "id": decision.decision_id,
            "gap": decision.sequence_number - place or None,
            "recorded": since_last,
            "parent": self._places.get(parent or ""),
            "dependsOn": [self._places[other] for other in depends_on if other in self._places] or None,
            "corrects": self._place(decision.corrects_decision_id) if steps.is_marked_correction(decision) else None,
            "supersededBy": self._place(decision.superseded_by) if steps.is_marked_superseded(decision) else None,
            "rank": self._ranks.get(decision.decision_id),
            "held": 1 if steps.is_held(decision) else None,
            "confidence": decision.confidence_score,
            "irreversible": 1 if steps.is_marked_irreversible(decision) else None,
            "effect": steps.lasting_effect(decision),
            "reusedFrom": self._place(decision.reused_from),
            "nested": 1 if outer_step_of(decision) else None,
            "asks": 1 if steps.is_question(decision) else None,
            "agent": self._cell(agent),
            "ran": None if decision.reused_from else milliseconds_in(decision.duration),
        }
        if usage := paid_usage(decision):
            record |= {"tokensIn": usage.input_tokens, "tokensOut": usage.output_tokens}
            record |= {"tokensCached": usage.cached_tokens or None, "cost": cost_in_words([decision]) or None}
        if self._times:
            record |= _time_cells(self._times[place], recorded)
        record |= {name: self._table.add(value) for name, value in _values(decision, speech).items() if value}
        if outcome := decision.outcome:
            record["success"] = outcome.success
            record["hasOutcome"] = 1
            record["result"] = self._table.add(copy.deepcopy(outcome.result))
            record["error"] = self._cell(outcome.error)
        return record

    def pack_speech(
        self, series: ContextSeries, decision: Decision, speech: Speech, *, contexts: bool
    ) -> dict[str, Any]:
        place = self._places.get(decision.parent_decision_id or "")
        parent = None if place is None else self._reading.decisions[place]
        return {
            "speech": self._cell(speech.kind),
            "said": None if speech.text == decision.chosen_option else self._table.add(speech.text),
            "userSaid": self._cell(said_before(series, decision, parent, contexts=contexts)),
        }

    def _cell(self, value: Any) -> Cell:
        return self._table.add(value) if value else None

    def _place(self, decision_id: str | None) -> int | None:
        return None if decision_id is None else self._places.get(decision_id, _ERASED)


def _values(decision: Decision, speech: Speech | None) -> dict[str, Any]:
    snapshot = decision.context_snapshot.model_dump(mode="json") if decision.context_snapshot else {}
    digest = _DIGEST.fullmatch(snapshot.get("hot_context_hash", ""))
    if digest:
        # Whole digests would be the larger part of a page of small decisions.
        del snapshot["hot_context_hash"]
    stopped, note = setback(decision), outcome_in_words(decision)
    return {
        "type": decision.decision_type.value,
        "question": speech.heading if speech else decision.question,
        "setback": None if stopped in ("failed", "waiting") else stopped,
        "outcomeNote": note if note and decision.call else None,
        "caveats": list(caveats(decision)),
        "facts": facts(decision),
        "choice": steps.shown_choice(decision),
        "alternatives": list(decision.alternatives_considered),
        "rationale": decision.rationale,
        "reasoning": decision.actor_reasoning,
        "reason": decision.correction_reason,
        "actor": decision.actor,
        "artifacts": [artifact.model_dump(mode="json") for artifact in decision.artifacts_produced],
        "metadata": _public_metadata(decision),
        "digest": digest and digest[1],
        "snapshot": {name: value for name, value in snapshot.items() if value},
    }


def _public_metadata(decision: Decision) -> dict[str, Any]:
    """Less the library's own fingerprints, which tell a reader nothing and are hashes of unmasked text."""
    metadata = copy.deepcopy(decision.metadata)
    if metadata.keys().isdisjoint(_TURN_HASHES | _STEP_HASHES):
        return metadata
    # A value of another type under such a key is the user's own, and the models do not read it.
    hashes = TurnMetadata.from_metadata(metadata).to_metadata().keys() & _TURN_HASHES
    if (step := StepMetadata.from_metadata(metadata)).step is not None:
        hashes |= step.to_metadata().keys() & _STEP_HASHES
    return {key: value for key, value in metadata.items() if key not in hashes}


def _time_cells(times: Times, recorded: int) -> dict[str, int | None]:
    """Each is counted from another, which keeps the numbers short."""
    made, start = _milliseconds(times.made), _milliseconds(times.start)
    return {
        "stated": made - recorded or None,
        "began": start - made or None,
        "lasted": max(_milliseconds(times.end) - start, 0) if times.end else None,
        "asked": _milliseconds(times.asked) - made if times.asked else None,
    }


def _milliseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)
