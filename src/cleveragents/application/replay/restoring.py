"""Gives a recorded reply or result with the secrets that redaction hid of it, as far as they are known."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cleveragents.application.conversation.mapping import with_arguments
from cleveragents.application.originals import NotRestored, Originals
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.application.replay.tickets import GivenResult, Ticket, result_of, ticket_for
from cleveragents.domain.models.core.decision import Decision


class RestoredReply(NamedTuple):
    """`redacted` are the parts of the reply that still hold a placeholder."""

    ticket: Ticket
    redacted: list[Decision]


class Restorer:
    """Of one block.

    Attributes:
        originals: Is told each text of the running program that redaction changes.
    """

    def __init__(self, tape: Tape) -> None:
        self._tape, self.originals = tape, Originals(tape.plan_id)

    def reply(self, turn: Turn, request: int) -> RestoredReply:
        tape, first = self._tape, self._tape.about(turn.first)
        if not (first.redacted_text or any(tape.about(each).secrets for each in (*turn.given, *turn.parts))):
            return RestoredReply(ticket_for(tape, turn, request), [])
        native = tape.native_reply(turn.first)
        try:
            given = [self._said(each) for each in turn.given]
            if native is not None and (first.redacted_text or any(tape.about(each).secrets for each in turn.given)):
                native = self.originals.restore("native", native, first.text_fingerprints)
            is_whole = native is not None or not first.redacted_text
        except NotRestored:
            given, is_whole = turn.given, False
        parts, redacted = [], []
        for original, restored, part in zip(turn.given, given, turn.parts, strict=True):
            about = tape.about(part)
            if self._words(part) == self._words(original):
                parts.append(restored)
                redacted += [part] if about.secrets and not is_whole else []
                continue
            try:
                parts.append(self._said(part))
            except NotRestored:
                parts.append(part)
                redacted.append(part)
        is_reworded = not turn.first.call and turn.parts[0].is_correction
        if first.redacted_text and not (is_whole or is_reworded):
            redacted.append(turn.first)
        ticket = ticket_for(tape, replace(turn, given=given, parts=parts), request, native)
        return RestoredReply(replace(ticket, turn=turn), redacted)

    def result(self, call: Decision) -> GivenResult:
        stored = result_of(self._tape, call)
        return self._restored(call, stored) or stored

    def is_whole(self, call: Decision) -> bool:
        """Whether the call's result can be given as the tool gave it."""
        is_altered = call.outcome and call.outcome.is_altered
        return not is_altered or self._restored(call, result_of(self._tape, call)) is not None

    def _restored(self, call: Decision, stored: GivenResult) -> GivenResult | None:
        if call.outcome and call.outcome.is_altered:
            with suppress(NotRestored):
                parts, fingerprints = [stored.value, stored.error, stored.native], self._tape.result_fingerprints(call)
                value, error, native = self.originals.restore("outcome", parts, fingerprints)
                return stored._replace(value=value, error=error, native=native)
        return None

    def _words(self, part: Decision) -> tuple[object, ...]:
        about = self._tape.about(part)
        return part.chosen_option, part.call, repr(about.arguments), about.secrets

    def _said(self, part: Decision) -> Decision:
        about = self._tape.about(part)
        if not about.secrets:
            return part
        said = self.originals.restore(
            "said", about.arguments if part.call else part.chosen_option, about.text_fingerprints
        )
        if part.call:
            return with_arguments(part, said)
        return part.model_copy(update={"chosen_option": said})
