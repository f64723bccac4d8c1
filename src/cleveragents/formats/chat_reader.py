"""Read a chat whose messages have roles, as those of OpenAI and Anthropic do."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, model_validator

from cleveragents.codec.dialects import ANTHROPIC, CHAT, dialect_of_messages
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.turn import Reply
from cleveragents.formats.documents import Document, at, keyword, utc_time
from cleveragents.formats.format import FileFormat, Source, ValueFormat
from cleveragents.formats.transcript import Message, Run, Transcript, Turn

_NAME_KEYS = ("name", "id", "session_id", "conversation_id", "thread_id")
_REQUEST_KEYS = ("model", "system", "tools", "functions")
_MAPPED = (
    "role", "content", "name", "timestamp", "reasoning", "reasoning_content", "tool_calls", "function_call",
    "tool_call_id", "is_error",
)  # fmt: skip


def _calls_are_named(content: Any) -> Any:
    if not all(call.name for call in ANTHROPIC.read_message({"role": "assistant", "content": content}).calls):
        raise ValueError("has a tool_use that names no tool; give it a name")
    return content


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


class _Message(BaseModel):
    """Checks what the mapping relies on. The message itself is kept as it was given."""

    role: Annotated[Literal["system", "developer", "user", "assistant", "tool", "function"], BeforeValidator(keyword)]
    content: Annotated[Any, AfterValidator(_calls_are_named)] = None
    name: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None


class _Chat(BaseModel):
    messages: list[_Message]
    model: str | None = None


def read_chat(place: str, chat: dict[str, Any]) -> Run:
    """Read an object with ``messages``."""
    with at(place):
        checked = _Chat.model_validate(chat)
        if not checked.messages:
            raise ValidationError("the chat has no messages")
    request = {key: chat[key] for key in _REQUEST_KEYS if chat.get(key) is not None}
    rest = {key: value for key, value in chat.items() if key != "messages" and key not in request}
    transcript = Transcript(place, {"source": rest} if rest else {})
    normalised = []
    for index, (given, known) in enumerate(zip(chat["messages"], checked.messages, strict=True)):
        message, time = {**given, "role": known.role}, _time_of(given)
        normalised.append({**message, "timestamp": time} if time else message)
        said = (dialect_of_messages([message]) or CHAT).read_message(message)
        if said.role == "assistant":
            where = f"{place}: messages[{index}]"
            reply = Reply(said.text, said.calls, said.reasoning or None)
            transcript.say(message, Turn(place=where, reply=reply, request=request, timestamp=time, actor=known.name))
            transcript.settle(said.results)
        elif transcript.settle(said.results) and said.role == "tool":
            transcript.pass_on(message)
        else:
            transcript.hear(message)
            if known.role == "user" and not transcript.events:
                transcript.timestamp = time or transcript.timestamp
    if unseen := _unseen_fields(normalised):
        transcript.metadata["unseen_fields"] = unseen
    names = (str(chat[key]) for key in _NAME_KEYS if isinstance(chat.get(key), str | int))
    return Run("chat", next(filter(str.strip, names), None), transcript, {**chat, "messages": normalised})


def _unseen_fields(messages: list[Message]) -> list[Message]:
    """What no decision would keep of the last turn and its results, which no later context holds."""
    last_turn = max(
        (index for index, each in enumerate(messages) if each["role"] == "assistant"), default=len(messages)
    )
    found = []
    for message in messages[last_turn:]:
        rest = {key: value for key, value in message.items() if key not in _MAPPED and value not in (None, [], {})}
        if message.get("timestamp") is not None and not _time_of(message):
            rest["timestamp"] = message["timestamp"]
        if message["role"] == "assistant" and not isinstance(message.get("content") or "", str):
            rest["content"] = message["content"]
        if rest and message["role"] in ("assistant", "tool", "function"):
            found.append({key: message[key] for key in ("role", "tool_call_id") if key in message} | rest)
    return found


def _time_of(message: Message) -> str | None:
    if "timestamp" in message:
        # The chat format has no time field, so one that cannot be read is kept as the producer's own data.
        with suppress(ValueError):
            return utc_time(message["timestamp"])
    return None


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "messages" in value)


def _read_value(document: Document, _: Source) -> Run:
    place, value = document
    return read_chat(place, {"messages": value} if isinstance(value, list) else value)


def _has_message_lines(head: list[Any]) -> bool:
    first = head[0]
    return (
        isinstance(first, dict) and "role" in first and first.keys().isdisjoint(("messages", "steps", "schema_version"))
    )


def _read_lines(source: Source) -> list[Run]:
    return [read_chat(str(source.path), {"messages": [message for _, message in source.documents()]})]


MESSAGE_LINES = FileFormat("a list of messages", _has_message_lines, _read_lines)
CHAT_VALUE = ValueFormat('an object with "messages"', _is_chat, _read_value)
