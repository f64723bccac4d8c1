"""Keeps what a tool returned where its outcome lacks some of that, and makes it again for a replay."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from pydantic import ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from cleveragents.application.replay.tickets import GivenResult
from cleveragents.codec.storable import storable
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.langchain.messages import has_more_than_result, native_message, newest_first, written_by
from cleveragents.integrations.langchain.objects import NotKept, described_output, rebuilt
from cleveragents.integrations.recording.raised import description_of, exception_from

_HISTORY = "__history__"


def native_of(output: Any, call: ToolCall, *, is_raised: bool = False) -> dict[str, Any] | None:
    """None if the outcome has it all. A subgraph raises a command that is for its parent."""
    if isinstance(output, ToolMessage):
        is_usual = output.name == call.name and call.id is not None and not has_more_than_result(output)
        return None if is_usual else native_message(output)
    data = described_output(output, partial(_without_history, call.id))
    if data == storable(output):
        return None
    return {"jumped" if is_raised else "returned": data, "call_id": call.id}


def native_of_error(error: BaseException) -> dict[str, Any]:
    """LangGraph tells the model of a `ValidationError` from its list of faults."""
    if not isinstance(error, ValidationError):
        return description_of(error)
    faults = [{"type": each["type"], "loc": each["loc"], "msg": each["msg"]} for each in error.errors()]
    return {"title": error.title, "faults": faults}


def output_from(given: GivenResult, call: ToolCall, tool_input: Any) -> Any:
    """Return or raise what the tool did, addressed to this call.

    Raises:
        NotKept: The record does not hold enough of it.
    """
    native = given.native if isinstance(given.native, dict) else {}
    if given.is_corrected:
        return given.value
    if "faults" in native:
        raise _validation_error(native, (given.error or "").partition(": ")[2])
    if error := exception_from(native, given.error):
        raise error
    if kept := native.get("returned") or native.get("jumped"):
        output = rebuilt(kept, partial(_with_history, call.id, native["call_id"], tool_input))
        for message in written_by(output):
            if isinstance(message, ToolMessage) and message.tool_call_id == native["call_id"] and call.id is not None:
                message.tool_call_id = call.id
        if "jumped" in native:
            from langgraph.errors import ParentCommand

            raise ParentCommand(output)
        return output
    if "content" in native:
        fields = {name: value for name, value in native.items() if name in ToolMessage.model_fields}
        own_id = {} if call.id is None else {"tool_call_id": call.id}
        return ToolMessage(**fields | own_id | {"artifact": rebuilt(native.get("artifact"), is_lenient=True)})
    if given.success is False and call.id is not None:
        return ToolMessage(given.error or "", tool_call_id=call.id, name=call.name, status="error")
    return given.value


def _validation_error(native: Mapping[str, Any], text: str) -> ValidationError:
    faults = [
        InitErrorDetails(type=PydanticCustomError(each["type"], each["msg"]), loc=tuple(each["loc"]), input=None)
        for each in native["faults"]
    ]
    kind: Any = type("ValidationError", (ValidationError,), {"__str__": lambda _: text, "__repr__": lambda _: text})
    error: ValidationError = kind.from_exception_data(native["title"], faults)
    return error


def _without_history(call_id: str | None, items: list[Any]) -> list[Any]:
    """A handoff passes on the messages up to its own call. In a replay those have new ids, and may be corrected."""
    history = _up_to_call(items, call_id)
    if not history or not all(isinstance(item, BaseMessage) for item in history):
        return items
    return [{_HISTORY: _kinds(history)}, *items[len(history) :]]


def _with_history(call_id: str | None, recorded_id: str | None, tool_input: Any, items: list[Any]) -> list[Any]:
    if not (items and isinstance(items[0], dict) and _HISTORY in items[0]):
        return items
    kinds = items[0][_HISTORY]
    for messages in _injected_messages(tool_input):
        history = _up_to_call(messages, call_id)
        if history and call_id != recorded_id and len(kinds) > 1:
            return history + items[1:]
        if _kinds(history[-len(kinds) :]) == kinds:
            return history[-len(kinds) :] + items[1:]
    raise NotKept("list of earlier messages", "pass on all of the state's messages, or only its latest ones")


def _up_to_call(messages: list[BaseMessage], call_id: str | None) -> list[BaseMessage]:
    return next((messages[: at + 1] for at in reversed(range(len(messages))) if _makes(messages[at], call_id)), [])


def _kinds(messages: list[BaseMessage]) -> str:
    """The initial of each message's type, which for a chunk is a capital."""
    return "".join(message.type[0].lower() for message in messages)


def _makes(message: Any, call_id: str | None) -> bool:
    return isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls)


def _injected_messages(tool_input: Any) -> Iterator[list[BaseMessage]]:
    """A tool is given the state, its messages alone, or a runtime that has the state."""
    for argument in tool_input.values() if isinstance(tool_input, Mapping) else ():
        state = getattr(argument, "state", argument)
        yield list(newest_first({"messages": state} if isinstance(state, list) else state))[::-1]
