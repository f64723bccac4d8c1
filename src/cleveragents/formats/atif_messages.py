"""Shape the messages of a context, in any dialect, as the pieces of ATIF steps."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cleveragents.codec.dialects import RESPONSES, Message, ToolResult, dialect_of_messages
from cleveragents.domain.json_values import present
from cleveragents.formats.atif_content import as_content
from cleveragents.formats.atif_steps import Json, tool_call


class Told(NamedTuple):
    """Something that is said in a context.

    Attributes:
        step: Its step, without results.
        text: What is said.
        message: The message that it is, or begins in.
    """

    step: Json
    text: str
    message: Json


class _Read(NamedTuple):
    message: Json
    said: Message
    is_piece: bool  # Responses has an item for each thought, text and call of one reply.


def told_in(messages: Sequence[Json]) -> Iterator[Told | ToolResult]:
    """What is said and what is returned, in order."""
    for are_pieces, group in groupby(filter(None, map(_read, messages)), lambda each: each.is_piece):
        reads = list(group)
        if are_pieces and len(reads) > 1:
            reads = [_Read(reads[0].message, Message.from_pieces(each.said for each in reads), is_piece=True)]
        for message, said, is_piece in reads:
            # Content that holds nothing but what is said is taken as it is, with its pictures.
            is_plain = "role" in message and not (is_piece or said.results or said.approvals)
            content = _content_of(message, said) if is_plain else said.text
            if said.instructions:
                yield Told({"source": "system", "message": said.instructions}, said.instructions, message)
            if said.role == "assistant":
                yield Told(_reply_step(said, content), said.text, message)
            yield from said.results
            if said.role in ("system", "user"):
                yield Told({"source": said.role, "message": content}, said.text, message)


def result_of(told: ToolResult, call_id: str | None) -> Json:
    is_error = None if told.success is None else not told.success
    return present(
        source_call_id=call_id,
        content=as_content(told.error if told.value is None else told.value),
        extra=present(is_error=is_error) or None,
    )


def _read(message: Json) -> _Read | None:
    if not (dialect := dialect_of_messages([message])):
        return None
    said = dialect.read_message(message)
    return _Read(message, said, is_piece=dialect is RESPONSES and said.role == "assistant")


def _content_of(message: Json, said: Message) -> str | list[Json]:
    """Some dialects keep their words under another key, as JSON text, or in blocks that have no type."""
    content = message.get("content")
    if content is None or isinstance(content, str):
        return said.text or content or ""
    if not isinstance(content, list):
        return as_content(content)
    is_untyped = [isinstance(part, dict) and "type" not in part and "text" in part for part in content]
    if all(is_untyped):
        return said.text
    return as_content(
        [{"type": "text", **part} if bare else part for part, bare in zip(content, is_untyped, strict=True)]
    )


def _reply_step(said: Message, content: str | list[Json]) -> Json:
    # A reply's other blocks, such as signed thoughts, are the provider's own data and no part of what it says.
    media = [] if isinstance(content, str) else [part for part in content if part["type"] != "text"]
    words = [{"type": "text", "text": said.text}] if said.text else []
    calls = [tool_call(call.id or f"call-{n}", call.name, call.arguments) for n, call in enumerate(said.calls, 1)]
    return present(
        source="agent",
        message=words + media if media else said.text,
        reasoning_content=said.reasoning or None,
        tool_calls=calls or None,
        is_copied_context=True,
    )
