"""Read a chat's items, and group them into the model's turns and the messages between them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, model_validator

from cleveragents.codec import dialects
from cleveragents.codec.dialects import CHAT, RESPONSES
from cleveragents.codec.dialects.fields import kind, mapping, mappings
from cleveragents.codec.dialects.model import role_named
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.turn import Reply
from cleveragents.formats.chats.layout import Item, is_reply
from cleveragents.formats.chats.spelling import respelled
from cleveragents.formats.chats.unread import Warnings, check_message, check_unknown_item, named
from cleveragents.formats.documents import at
from cleveragents.formats.transcript import Message


@dataclass
class Step:
    """One turn of the model, or one message that is none.

    Attributes:
        path: Where it begins in the saved value.
        messages: What later contexts hold of it.
        pieces: What a reader found in each of those.
        whole: The provider's whole reply, if the file has it.
    """

    path: str
    messages: list[Message]
    pieces: list[dialects.Message]
    whole: Reply | None = None

    @property
    def is_turn(self) -> bool:
        # SWE-agent marks the examples that it shows the model, which this run did not produce.
        return self.pieces[0].role == "assistant" and not (self.messages and self.messages[0].get("is_demo"))

    @property
    def said(self) -> dialects.Message:
        return dialects.Message.from_pieces(self.pieces) if self.is_turn else self.pieces[0]


class _Function(BaseModel):
    name: str


class _Call(BaseModel):
    id: str | int | None = None
    name: str | None = None
    function: _Function | None = None
    custom: _Function | None = None

    @model_validator(mode="after")
    def _named(self) -> "_Call":
        if not (self.function or self.custom or self.name):
            raise ValueError("names no tool; give it function.name")
        return self


class _Fields(BaseModel):
    """Checks what the readers would take as absent if it had the wrong type."""

    name: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None


def read_steps(items: Iterable[Item], warnings: Warnings) -> list[Step]:
    """The steps of a chat, in order."""
    steps: list[Step] = []
    for item in items:
        for step in _read_item(item, warnings):
            if steps and _continues(steps[-1], step):
                steps[-1].messages += step.messages
                steps[-1].pieces += step.pieces
            else:
                steps.append(step)
    return steps


def _continues(turn: Step, step: Step) -> bool:
    """In the Responses API one turn is several items. Two plain messages of the model are two turns."""
    if not turn.is_turn or turn.whole or step.whole:
        return False
    last, item = turn.messages[-1], step.messages[0]
    if not step.is_turn:
        return kind(item) == "mcp_list_tools" or (item.get("execution") == "server" and "role" not in item)
    return last.get("phase") == "commentary" or any(
        "role" not in each and RESPONSES.marks(each) for each in (last, item)
    )


def _read_item(item: Item, warnings: Warnings) -> Iterator[Step]:
    for message in respelled(item.value):
        if is_reply(message):
            yield _read_whole(item.path, message, warnings)
            continue
        step = Step(item.path, [message], [_read_message(item.path, message, warnings)])
        # mini-swe-agent keeps the provider's reply beside the message.
        beside = mapping(message.get("extra")).get("response")
        if beside and step.is_turn and is_reply(beside):
            step.whole = dialects.read_reply(beside).reply
        yield step


def _read_whole(path: str, reply: Message, warnings: Warnings) -> Step:
    messages = _messages_in(reply)
    if len(mappings(reply.get("choices") or reply.get("candidates"))) > 1:
        warnings.add(path, "has several answers, of which only the first is a turn")
    pieces = [_read_message(path, message, warnings) for message in messages]
    whole = dialects.read_reply(reply).reply
    results = [result for piece in pieces for result in piece.results]
    calls = [call for piece in pieces for call in piece.calls]
    return Step(
        path, messages, [dialects.Message("assistant", whole.text, calls, results, whole.reasoning or "")], whole
    )


def _messages_in(reply: Message) -> list[Any]:
    """What a program adds to its messages from a whole reply."""
    match reply:
        case {"choices": [{"message": dict(message)}, *_]} | {"output": {"message": dict(message)}}:
            return respelled({**message, "role": "assistant"})
        case {"candidates": [dict(candidate), *_]}:
            return [{**mapping(candidate.get("content")), "role": "model"}]
        case {"output": list(items)}:
            return items
    return [reply]


def _read_message(path: str, message: Any, warnings: Warnings) -> dialects.Message:
    if isinstance(message, dict) and "role" in message:
        _check_role(path, message)
    dialect = dialects.dialect_of_messages([message])
    if dialect is None:
        check_unknown_item(path, message, warnings)
        return dialects.Message("other")
    said = dialect.read_message(message)
    if dialect is not CHAT and said.role == "assistant":
        said = _with_chat_calls(said, message)
    check_message(path, message, dialect, said, warnings)
    return said


def _check_role(path: str, message: Message) -> None:
    # mini-swe-agent ends a chat with a message that says how it exited.
    if role_named(message["role"]) == "other" and message["role"] != "exit":
        raise ValidationError(
            f"{path}.role should be 'system', 'developer', 'user', 'assistant', 'tool' or 'function', "
            f"not {named(message['role'])}"
        )
    try:
        with at(path):
            _Fields.model_validate(message)
    except ValidationError as error:
        raise ValidationError(str(error).replace(f"{path}: ", f"{path}.", 1)) from None


def _with_chat_calls(said: dialects.Message, message: Message) -> dialects.Message:
    """Gateways put OpenAI's `tool_calls` on a message whose content is in another dialect."""
    listed = [call for call in mappings(message.get("tool_calls")) if "args" not in call]
    if not listed and not message.get("function_call"):
        return said
    calls = CHAT.read_message({**message, "role": "assistant", "tool_calls": listed}).calls
    ids = {call.id for call in calls}
    return replace(said, calls=[*(call for call in said.calls if call.name and call.id not in ids), *calls])
