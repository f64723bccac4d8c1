"""Makes a model's reply again from its record."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from pydantic import BaseModel

from cleveragents.application.replay.tickets import Ticket
from cleveragents.integrations.recording.raised import address_of, class_at, failed_request


def message_from(ticket: Ticket, schema: Any = None) -> AIMessage:
    """`schema` is the request's `response_format`. If the recorded request failed, this raises in its turn."""
    if ticket.failure is not None:
        raise _failure(ticket.failure)
    message = AIMessage(**ticket.native) if ticket.native else AIMessage("")
    extra = message.additional_kwargs
    if ticket.is_corrected:
        message.response_metadata.pop("id", None)
    if ticket.text is not None:
        message.content = _with_text(message.content, ticket.text)
        if extra.get("refusal"):
            extra["refusal"] = None
    if "parsed" in extra and not message.tool_calls:
        # OpenAI's client parses the text for LangChain, which reads only that result.
        is_model = isinstance(schema, type) and issubclass(schema, BaseModel)
        parse = schema.model_validate_json if is_model else json.loads
        if ticket.text is not None:
            extra["parsed"] = parse(message.text)
        elif is_model and extra["parsed"]:
            with suppress(ValueError):  # A redacted text may no longer fit.
                extra["parsed"] = parse(message.text)
    return message


def as_chunk(message: AIMessage) -> ChatGenerationChunk:
    """The whole reply as the only piece of a stream."""
    fields = {name: value for name, value in message if name != "type"}
    return ChatGenerationChunk(message=AIMessageChunk(**fields, chunk_position="last"))


def _failure(summary: str) -> Exception:
    """Only the name of the error's class is kept. A fallback may wait for any loaded class of that name."""
    plain = failed_request(summary)
    name = type(plain).__name__
    namesakes = [kind for kind in dict.fromkeys(_subclasses(Exception)) if kind.__name__ == name]
    bases = tuple(kind for kind in namesakes if class_at(address_of(kind)) is kind)
    bases = tuple(kind for kind in bases if not any(other is not kind and issubclass(other, kind) for other in bases))
    methods = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__repr__": Exception.__repr__}
    try:
        error: Exception = type(name, bases or (Exception,), methods)(*plain.args)
    except TypeError:
        return plain  # Those classes cannot be combined.
    if status := re.search(r"status (\d+)", summary):
        vars(error)["status_code"] = int(status[1])
    return error


def _subclasses(kind: type[Exception]) -> Iterator[type[Exception]]:
    for each in kind.__subclasses__():
        yield each
        yield from _subclasses(each)


def _with_text(content: str | list[Any], text: str) -> str | list[Any]:
    """Thinking and the provider's own tools stay as they were."""
    if isinstance(content, str):
        return text
    said = [block for block in content if isinstance(block, str) or block.get("type") in ("text", "refusal")]
    last = said[-1] if said and isinstance(said[-1], dict) else {}
    block = {name: last[name] for name in ("id", "index", "phase") if name in last} | {"type": "text", "text": text}
    return [*(each for each in content if each not in said), block]
