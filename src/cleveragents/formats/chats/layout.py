"""Find the messages, the rest of the request and the response in a saved value."""

from typing import Any, NamedTuple

from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.dialects import RESPONSES, dialect_of_messages, dialect_of_reply, read_message
from cleveragents.codec.dialects.fields import kind, mapping
from cleveragents.domain.errors import ValidationError
from cleveragents.formats.chats.spelling import respelled
from cleveragents.formats.chats.unread import listed
from cleveragents.formats.transcript import Message

_CHAT_KEYS = (
    "messages", "traj", "history", "chat_history", "conversations", "conversation", "input", "contents", "prompt",
)  # fmt: skip
_REQUEST_HOLDERS = ("request", "body", "params", "values", "channel_values", "inputs", "input", "kwargs", "data")
_RESPONSE_KEYS = ("response", "completion", "reply", "result", "output", "outputs")
_REQUEST_KEYS = (
    "model", "system", "tools", "functions", "instructions", "systemInstruction", "system_instruction", "toolConfig",
    "previous_response_id", "conversation",
)  # fmt: skip
_CONNECTION_KEYS = ("mcp_servers", "headers", "extra_headers", "api_key", "authorization")


class Item(NamedTuple):
    """A message or a whole reply as it was given, and its path in the value."""

    path: str
    value: Any


class Layout(NamedTuple):
    """The parts of a saved value.

    Attributes:
        items: The messages.
        response: What was saved beside them as their answer.
        request: What the model was sent besides the messages.
        rest: Everything else.
    """

    items: list[Item]
    response: list[Item]
    request: Message
    rest: Message


def is_reply(value: Any) -> bool:
    """Whether it is one whole reply. An `output` that stands alone may list the items of several."""
    dialect = dialect_of_reply(value)
    return dialect is not None and (dialect is not RESPONSES or not value.keys().isdisjoint(("object", "usage")))


def is_message(item: Any) -> bool:
    """Whether it is a message, an item of the Responses API or a whole reply."""
    if not isinstance(item, dict):
        return False
    return "role" in item or bool(dialect_of_messages(respelled(item)) or is_reply(item))


def holds_messages(value: Any) -> bool:
    """Whether it is a list with a message in it."""
    return isinstance(value, list) and any(map(is_message, value))


def is_chat(value: Any) -> bool:
    """Whether it is an object that holds a chat, a request or a response."""
    if not isinstance(value, dict):
        return False
    if "messages" in value:
        return True
    # An event of a stream of the Responses API holds the response as it stood at that moment.
    if "role" in value or "schema_version" in value or kind(value).startswith("response."):
        return False
    return bool(_chat_keys(value) or _holder(value) or _response(value))


def lay_out(chat: Message) -> Layout:
    """Take apart a value that `is_chat`."""
    rest, response = dict(chat), _response(chat)
    rest |= without_credentials({key: rest.pop(key) for key in _CONNECTION_KEYS if key in rest})
    keys = _chat_keys(chat)
    if not keys and (holder := _holder(chat)):
        inner = lay_out(rest.pop(holder))
        items, request = _under(holder, inner.items), inner.request
        rest |= {holder: inner.rest} if inner.rest else {}
        if inner.response:
            return Layout(items, _under(holder, inner.response), request, rest)
    else:
        items = _items(keys, rest) if keys else []
        request = {key: rest.pop(key) for key in _REQUEST_KEYS if rest.get(key) is not None}
        if not isinstance(request.get("model", ""), str):
            rest["model"] = request.pop("model")
    response = response or _bare_response(chat, items)
    if response is None:
        return Layout(items, [], request, rest)
    if not response.path:
        # The value is itself the reply, and is kept whole as that.
        reply = {"model": chat.get("model"), **rest} if keys else chat
        return Layout(items, [Item("the response", reply)], request, {})
    outer, _, inner_key = response.path.partition(".")
    holding = rest.pop(outer)
    if inner_key and len(holding) > 1:
        rest[outer] = {key: value for key, value in holding.items() if key != inner_key}
    return Layout(items, _each(response) if isinstance(response.value, list) else [response], request, rest)


def _chat_keys(chat: Message) -> list[str]:
    """The keys that may hold the chat. A usual name settles which."""
    if "messages" in chat:
        return ["messages"]
    usual = next((key for key in _CHAT_KEYS if holds_messages(chat.get(key))), None)
    if not usual and isinstance(chat.get("input"), str) and ("model" in chat or holds_messages(chat.get("output"))):
        return ["input"]
    if usual or is_reply(chat) or _holder(chat):
        return [usual] if usual else []
    return [key for key, value in chat.items() if holds_messages(value)]


def _holder(chat: Message) -> str | None:
    return next((key for key in _REQUEST_HOLDERS if is_chat(chat.get(key))), None)


def _items(keys: list[str], rest: Message) -> list[Item]:
    if len(keys) > 1:
        raise ValidationError(f'{listed(keys)} each hold messages; rename the one to import to "messages"')
    key = keys[0]
    value = rest.pop(key)
    if key == "input" and isinstance(value, str):
        return [Item(key, {"role": "user", "content": value})]
    if not isinstance(value, list):
        raise ValidationError(f"{key} should be a list of messages")
    return _each(Item(key, value))


def _response(chat: Message) -> Item | None:
    if is_reply(chat):
        return Item("", chat)
    for key in _RESPONSE_KEYS:
        value = chat.get(key)
        if is_message(value) or (holds_messages(value) and _chat_keys(chat) != [key]):
            return Item(key, value)
        # Batch files and a graph's state wrap the answer once more.
        for inner in ("body", "message", "messages", "output"):
            if is_message(held := mapping(value).get(inner)) or holds_messages(held):
                return Item(f"{key}.{inner}", held)
    return None


def _bare_response(chat: Message, items: list[Item]) -> Item | None:
    """An answer that was saved as only its text, its content or its choices, after a chat that waits for one."""
    last = read_message(next(iter(respelled(items[-1].value)), None)) if items else None
    if last is None or last.role == "assistant":
        return None
    for key in ("response", "completion", "reply", "output"):
        match value := chat.get(key):
            case [{"message": dict()}, *_]:
                return Item(key, {"choices": value})
            case str() | [{"type": "text" | "thinking" | "redacted_thinking" | "tool_use" | "server_tool_use"}, *_] if (
                value
            ):
                return Item(key, {"role": "assistant", "content": value})
    return None


def _each(messages: Item) -> list[Item]:
    return [Item(f"{messages.path}[{index}]", value) for index, value in enumerate(messages.value)]


def _under(key: str, items: list[Item]) -> list[Item]:
    return [Item(f"{key}.{item.path}", item.value) for item in items]
