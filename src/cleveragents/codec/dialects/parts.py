"""A message as the parts that a view draws, in their order.

`read_message` joins a message's texts and passes over what it does not know. Here the same readers are given one block
at a time, and a block in which they find nothing stays as data.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from cleveragents.codec.dialects.anthropic import ANTHROPIC
from cleveragents.codec.dialects.any_dialect import dialect_of_messages
from cleveragents.codec.dialects.chat import CHAT
from cleveragents.codec.dialects.fields import Data, first, kind, mapping, mappings, string
from cleveragents.codec.dialects.langchain import LANGCHAIN, unwrapped
from cleveragents.codec.dialects.model import Dialect, Message, Role, role_named
from cleveragents.codec.dialects.responses import RESPONSES

_SPEAKER_FIELDS = ("role", "type", "kind")
_BODY_FIELDS = ("content", "parts", "text", "tool_calls", "function_call", "refusal")


class Part(NamedTuple):
    """One thing in a message.

    Attributes:
        kind: What it is. "data" is anything that no reader knows.
        value: The text, a call's arguments, a picture's base64 or data URL, or the data.
        name: The tool's name, or the media type of a picture in base64.
        inner: What a result or an error consists of.
    """

    kind: Literal["text", "reasoning", "refusal", "system", "instructions", "call", "result", "error", "image", "data"]
    value: Any = None
    name: str | None = None
    inner: Sequence["Part"] = ()


class MessageParts(NamedTuple):
    """A message, ready to be drawn.

    Attributes:
        role: Who speaks.
        parts: What they say.
        own_role: The message's own word for its role, if that is another, such as "developer".
        name: The speaker's name, if the message gives one.
    """

    role: Role
    parts: Sequence[Part]
    own_role: str | None = None
    name: str | None = None


def is_message(item: object) -> bool:
    """Whether it is a message in any dialect. A record of a person may have a `role` too, but it has no body."""
    if isinstance(item, list):
        return len(item) == 2 and role_named(item[0]) != "other"
    if not isinstance(item, Mapping) or item.keys().isdisjoint(_SPEAKER_FIELDS):
        return False
    if "role" in item and item.keys().isdisjoint(_BODY_FIELDS):
        return False
    return isinstance(item.get("role"), str) or dialect_of_messages([item]) is not None


def read_parts(item: Any) -> MessageParts | None:
    """Read one message in any dialect, or a pair of a role and a content. None if it is no message."""
    given = {"role": item[0], "content": item[1]} if isinstance(item, list) and is_message(item) else item
    if not is_message(given) or (dialect := dialect_of_messages([given])) is None:
        return None
    message = unwrapped(given)
    word = string(message.get("role"))
    # In OpenAI chat the word alone tells who speaks, and `_body` reads the rest of a reply.
    whole = (
        Message("assistant")
        if dialect is CHAT and word == "assistant" and "type" not in message
        else dialect.read_message(message)
    )
    role = whole.role
    name = string(message.get("name")) or None
    is_result = word in ("tool", "function") or kind(message) in ("tool", "function")
    if is_result and dialect in (CHAT, LANGCHAIN, ANTHROPIC):
        failed = any(result.success is False for result in whole.results)
        content = _content(message.get("content"))
        parts = [Part("error", inner=content)] if failed else content
    elif word or dialect is not RESPONSES:
        parts = list(_body(dialect, message))
    else:
        parts, name = _found(whole, message), None
    return MessageParts(role, parts, word if word not in ("", role) else None, name)


def _body(dialect: Dialect, message: Data) -> Iterator[Part]:
    field = next((name for name in ("content", "parts", "text") if message.get(name) is not None), "content")
    speaker = {name: message[name] for name in _SPEAKER_FIELDS if name in message}
    beside = dialect.read_message({**message, field: []})
    if instructions := string(message.get("instructions")):
        yield Part("instructions", instructions)
    if thought := beside.reasoning or string(message.get("thinking")):
        yield Part("reasoning", thought)
    listed = {call.id for call in beside.calls if call.id}
    for block in _listed(message.get(field)):
        if not isinstance(block, Mapping) or _plain(block).kind != "data":
            yield _plain(block)
        elif block.get("part_kind") == "user-prompt":
            yield from map(_plain, _listed(block.get("content")))
        else:
            alone = dialect.read_message({**speaker, field: [block]})
            # LangChain has a call both among the content and under `tool_calls`.
            if alone.results or not any(call.id in listed for call in alone.calls):
                yield from _found(alone, block)
    if beside.refused and beside.text:
        yield Part("refusal", beside.text)
    yield from _calls_and_results(beside, message)
    if not beside.calls:
        yield from (
            Part("data", {name: message[name]}) for name in ("tool_calls", "function_call") if message.get(name)
        )


def _found(read: Message, block: Data) -> list[Part]:
    """What a reader found in one block or item, or else the block itself."""
    parts = [Part("reasoning", read.reasoning)] if read.reasoning else []
    # A reader names a block that it does not know, as in "[audio]", and that is not the block's own text.
    if read.text and read.text in block.values():
        is_prompt = block.get("part_kind") == "system-prompt"
        parts.append(Part("refusal" if read.refused else "system" if is_prompt else "text", read.text))
    return [*parts, *_calls_and_results(read, block)] or [Part("data", block)]


def _calls_and_results(read: Message, source: Data) -> Iterator[Part]:
    holders = [mapping(call.get("function")) for call in mappings(source.get("tool_calls"))] or [source]
    written = [string(first(holder, "arguments", "args")) for holder in holders]
    for place, call in enumerate(read.calls):
        # Arguments stay the text that the message has, so that a view need not hold them a second time.
        as_written = written[place] if len(written) == len(read.calls) else ""
        yield Part("call", as_written or call.arguments, call.name)
    for result in read.results:
        inner = _content(result.value) if result.value is not None else [Part("data", result.error or source)]
        yield Part("error" if result.success is False else "result", name=result.name, inner=inner)


def _content(value: Any) -> list[Part]:
    """A tool's result, which is text, blocks or any other data."""
    is_blocks = isinstance(value, list) and bool(value) and all(kind(mapping(each)) for each in value)
    if is_blocks or value is None or isinstance(value, str):
        return [*map(_plain, _listed(value))]
    return [Part("data", value)]


def _listed(content: Any) -> list[Any]:
    return [each for each in (content if isinstance(content, list) else [content]) if each not in (None, "")]


def _plain(block: Any) -> Part:
    """Text and pictures, which differ little between the dialects."""
    if isinstance(block, str):
        return Part("text", block)
    fields = mapping(block)
    if isinstance(fields.get("text"), str) and (kind(fields).endswith("text") or len(fields) == 1):
        return Part("text", fields["text"])
    return _picture(fields) or Part("data", block)


def _picture(block: Data) -> Part | None:
    """A picture that the block holds itself. One that lives elsewhere stays as data."""
    holder = first(block, "source", "image_url", "inlineData", "inline_data") or block
    fields = mapping(holder)
    media_type, data = string(first(fields, "media_type", "mime_type", "mimeType")), first(fields, "data", "base64")
    if media_type.startswith("image/") and isinstance(data, str):
        return Part("image", data, media_type)
    url = string(fields.get("url", holder))
    return Part("image", url) if url.startswith("data:image/") else None
