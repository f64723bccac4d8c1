"""Read a model's span as a turn."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from cleveragents.codec.dialects import Answer, Message, read_message, read_reply
from cleveragents.codec.dialects.fields import Data, first, kind, mapping, mappings, string
from cleveragents.codec.dialects.genai import PART_TYPES
from cleveragents.domain.models.core.turn import Timing
from cleveragents.formats.otlp.content import Content, content_of, decoded
from cleveragents.formats.otlp.spans import Span
from cleveragents.formats.transcript import Turn

NOT_CAPTURED = "(content not captured)"
"""Stands for a task or an answer that the spans do not have."""
NO_CONTENT = (
    "the spans hold no messages; to capture them, set OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental and "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY, or ENABLE_SENSITIVE_DATA=true for Microsoft Agent "
    "Framework"
)

# The attributes that may hold each count. The first is the one that the export writes.
TOKEN_KEYS = {
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cached_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.input_tokens.cached",
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
    "cache_write_1h_tokens": ("cleveragents.usage.cache_write_1h_tokens",),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
}


class ModelCall(NamedTuple):
    """A request and its reply.

    Attributes:
        turn: The reply, and the request apart from its messages.
        content: The messages.
        answer: The reply, with the results of the tools that the provider ran.
        warnings: What could not be read.
    """

    turn: Turn
    content: Content
    answer: Answer
    warnings: list[str]


def read_model_call(accounts: Sequence[Span]) -> ModelCall:
    """Read one request from the spans that describe it, innermost first. Two instrumentors make two."""
    span, agent = accounts[0], accounts[0].nearest("agent")
    attributes: Data = ChainMap(*(dict(each.attributes) for each in accounts))
    content = content_of(span)
    for other in accounts[1:]:
        content.fill_from(content_of(other))
    if agent and "tools" not in content.request and (tools := decoded(agent.attributes.get("gen_ai.tool.definitions"))):
        content.request["tools"] = tools
    error = next(filter(None, (each.error for each in accounts)), None)
    answer, unknown = _answer(content, attributes, is_agent=span.kind == "agent")
    changes: dict[str, Any] = {"timing": Timing(started_at=span.started_at, ended_at=span.ended_at)}
    if not content.has_reply and error is None:
        changes["text"] = NOT_CAPTURED
    is_stream = any(map(_is_stream, accounts))
    if is_stream and error is None and not answer.reply.finish_reason and answer.reply.usage is None:
        changes["finish_reason"] = "abandoned"
    parameters = mapping(decoded(attributes.get("llm.invocation_parameters")))
    model = string(attributes.get("gen_ai.request.model") or parameters.get("model")) or answer.reply.served_by
    turn = Turn(
        place=span.place,
        reply=answer.reply.model_copy(update=changes),
        request=({"model": model} if model else {}) | content.request,
        actor=span.agent_name or (agent.agent_name if agent else None),
        error=error,
        partial=content.partial or (NO_CONTENT if content.sent is None else None),
        metadata={"source": {"trace_id": span.trace_id, "span_id": span.span_id}},
    )
    warnings = [turn.partial] if turn.partial else []
    if unknown:
        warnings.append(f"a reply has {unknown}, which only its native form keeps")
    elif not content.has_reply and content.sent is not None and error is None:
        warnings.append("a model's span has the request but no reply")
    return ModelCall(turn, content, answer, warnings)


def _answer(content: Content, attributes: Data, *, is_agent: bool) -> tuple[Answer, str]:
    """The reply, and in words whatever in it no reader knows."""
    messages = content.answered or []
    # A request for several choices gets a finished message for each. Otherwise the messages are parts of one reply.
    has_choices = not is_agent and len(messages) > 1 and attributes.get("gen_ai.request.choice.count", 1) != 1
    pieces = [read_message(each) for each in (messages[:1] if has_choices else messages)]
    said = Message.from_pieces((_without_prompt(each) for each in pieces if each), "\n")
    endings = decoded(first(attributes, "gen_ai.response.finish_reasons", "llm.finish_reason"))
    answer = Answer.from_message(
        said,
        {},
        usage=_counts(attributes),
        ending=(messages[-1].get("finish_reason") if messages else None)
        or (endings[0] if isinstance(endings, list | tuple) and endings else endings),
        served_by=first(attributes, "gen_ai.response.model", "llm.model_name"),
        response_id=attributes.get("gen_ai.response.id"),
    )
    if content.whole_reply is not None:
        whole = read_reply(content.whole_reply)
        lacking = {name: value for name, value in answer.reply if getattr(whole.reply, name) is None}
        return whole._replace(reply=whole.reply.model_copy(update=lacking)), ""
    kinds = {kind(part) for each in messages for part in mappings(each.get("parts"))}.difference(PART_TYPES, [""])
    unknown = ""
    if kinds:
        unknown = f"a part of the unknown type {min(kinds)[:40]!r}"
    elif has_choices:
        unknown = "further choices"
    elif None in pieces or (content.unread and not content.has_reply):
        unknown = "a shape that is not known, or is cut short"
    native = {"output": messages or content.unread} if unknown else None
    return answer._replace(reply=answer.reply.model_copy(update={"native": native})), unknown


def _without_prompt(message: Message) -> Message:
    """An agent's output may hold what its tools and its user said, which are not its own words."""
    return replace(message, text="") if message.role in ("user", "system", "tool") else message


def _counts(attributes: Data) -> dict[str, int]:
    counts = {}
    for name, keys in TOKEN_KEYS.items():
        count = first(attributes, *keys)
        # JavaScript has one type of number, and some emitters write every attribute as text.
        if isinstance(count, int | float | str) and (digits := str(count).removesuffix(".0")).isdecimal():
            counts[name] = int(digits[:20])
    cached = counts.get("cached_tokens", 0) + counts.get("cache_write_tokens", 0)
    # The conventions count cached tokens as input, but some emitters pass on a provider's count that does not.
    if counts.get("input_tokens", cached) < cached:
        counts["input_tokens"] += cached
    return counts


def _is_stream(span: Span) -> bool:
    flag = first(span.attributes, "gen_ai.request.stream", "gen_ai.is_streaming", "llm.is_streaming")
    return flag is True or mapping(decoded(span.attributes.get("llm.invocation_parameters"))).get("stream") is True
