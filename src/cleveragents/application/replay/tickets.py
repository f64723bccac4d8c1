"""What a block tells a framework's adapter to do in place of asking the model or running a tool."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from cleveragents.application import guard
from cleveragents.application.conversation.mapping import read_text
from cleveragents.application.replay.canonical import ARGUMENT_KEYS, comparable
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.codec import json_data
from cleveragents.domain.errors import BusinessRuleViolation
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import ToolCall


@dataclass(frozen=True)
class Ticket:
    """The answer to one request. With none of `native`, `text` and `failure`, the model is to be asked.

    Attributes:
        native: The reply as its recorder stored it, with any corrected arguments in place.
        text: A reply to give in place of that one's own text, which may be absent. A person wrote it.
        failure: The kind of error that the request met, if the run got past that, as by a fallback model.
        request: Which of several requests it answers, by index.
        turn: The recorded turn.
    """

    native: Any = None
    text: str | None = None
    failure: str | None = None
    request: int = 0
    turn: Turn | None = None

    @property
    def is_live(self) -> bool:
        return self.turn is None and self.failure is None

    @property
    def is_corrected(self) -> bool:
        """Its response id must then be dropped, or the provider could supply the reply as it was."""
        return self.turn is not None and any(part.is_correction for part in self.turn.parts)


class GivenResult(NamedTuple):
    """What a tool is to return, or to raise, without running. The first four fields are as its recorder stored them."""

    value: Any
    success: bool | None
    error: str | None
    native: Any
    is_corrected: bool
    """Whether a person gave the value, which is then what the tool itself would return."""
    decision_id: str


def ticket_for(tape: Tape, turn: Turn, request: int, native: Any = None) -> Ticket:
    """`native` is a form to use in place of the stored one."""
    native, text = tape.native_reply(turn.first) if native is None else native, None
    for at, (given, part) in enumerate(zip(turn.given, turn.parts, strict=True)):
        if part.decision_type == DecisionType.RESPONSE:
            text = read_text(part) if native is None or read_text(part) != read_text(given) else None
        elif part.call is None:
            raise BusinessRuleViolation(
                f"{guard.named(part)} corrects a tool call in words, which an agent cannot carry out; "
                "correct it with arguments=",
                part.decision_id,
            )
        elif given.call and comparable(part.call.arguments) != comparable(given.call.arguments):
            # Twins before it that were corrected too no longer look like it.
            twins = sum(
                each.call == given.call == now.call for each, now in zip(turn.given[:at], turn.parts, strict=False)
            )
            if not _replace_arguments(native, given.call, part.call.arguments, twins):
                raise BusinessRuleViolation(
                    f"{guard.named(part)} corrects a call whose arguments the native reply does not hold "
                    "as data, so a re-run cannot change them; correct its result instead",
                    part.decision_id,
                )
    return Ticket(native, text, request=request, turn=turn)


def result_of(tape: Tape, call: Decision) -> GivenResult:
    outcome = call.outcome
    assert outcome
    is_corrected = tape.about(call).corrected == "result"
    value = map_json(outcome.result)  # The program may change what it is given.
    return GivenResult(value, outcome.success, outcome.error, tape.native_result(call), is_corrected, call.decision_id)


def _replace_arguments(native: Any, call: ToolCall, arguments: Any, twins: int) -> bool:
    """A reply may list a call in several places, and in each, after so many twins, this one is changed."""
    if isinstance(native, dict):
        inner = [value for name, value in native.items() if name not in ARGUMENT_KEYS]
        return any([_replace_arguments(value, call, arguments, twins) for value in inner])  # noqa: C419 (every one)
    if not isinstance(native, list):
        return False
    listed = [holder for item in native if (holder := _holder_of_arguments(item, call))]
    if len(listed) <= twins:
        return any([_replace_arguments(item, call, arguments, twins) for item in native])  # noqa: C419
    holder = listed[twins]
    for name in holder.keys() & ARGUMENT_KEYS:
        is_text = isinstance(holder[name], str) and not isinstance(arguments, str)
        holder[name] = json_data.dumps(arguments).decode() if is_text else map_json(arguments)
    return True


def _holder_of_arguments(item: Any, call: ToolCall) -> dict[str, Any] | None:
    if not isinstance(item, dict):
        return None
    ids = [item[name] or None for name in ("id", "call_id", "tool_call_id") if name in item]
    holder = next((item[name] for name in ("function", "custom") if isinstance(item.get(name), dict)), item)
    is_named = call.name in (holder.get("name"), holder.get("tool_name")) and (call.id or None) in (ids or [None])
    given = (parse_arguments(holder[name]) for name in ARGUMENT_KEYS if name in holder)
    return (
        holder
        if is_named and any(comparable(each or {}) == comparable(call.arguments or {}) for each in given)
        else None
    )
