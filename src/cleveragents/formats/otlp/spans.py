"""A span, whether it came from a file or from the SDK, and what its attributes say that it is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

from cleveragents.codec.dialects.fields import first, string
from cleveragents.domain.journal import exact_moment

Kind = Literal["model", "tool", "agent"]

OPERATION = "gen_ai.operation.name"
# The export adds these for what the conventions cannot say.
SEQUENCE = "cleveragents.sequence_number"
UNKNOWN = "cleveragents.unknown"
RESULT_TYPE = "cleveragents.result_type"
SUBAGENT = "cleveragents.subagent"
PARTIAL = "cleveragents.partial_context"


_KIND_KEYS = ("openinference.span.kind", OPERATION, "llm.request.type", "traceloop.span.kind")
_KINDS: dict[str, Kind] = {
    "llm": "model",
    "chat": "model",
    "completion": "model",
    "text_completion": "model",
    "generate_content": "model",
    "tool": "tool",
    "execute_tool": "tool",
    "agent": "agent",
    "invoke_agent": "agent",
}
_SESSION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "gen_ai.session.id",
    "traceloop.association.properties.session_id",
)
# Google ADK adds a span of this name after parallel calls. No tool ran in it.
_MERGED_TOOLS = "(merged tools)"


def kind_of(attributes: Mapping[str, Any]) -> Kind | None:
    """What a span with these attributes stands for. None if it is no part of an agent's conversation."""
    if _MERGED_TOOLS in (attributes.get("gen_ai.tool.name"), attributes.get("tool.name")):
        return None
    if word := string(first(attributes, *_KIND_KEYS)):
        return _KINDS.get(word.lower())
    # Emitters that are older than the operation's name give only the model. Those of embeddings count no output.
    wrote = first(attributes, "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "gen_ai.output.messages")
    return "model" if wrote is not None or "gen_ai.input.messages" in attributes else None


class SpanEvent(NamedTuple):
    """Something that a span noted on its way."""

    name: str
    attributes: Mapping[str, Any]


@dataclass(eq=False, kw_only=True, repr=False)
class Span:
    """One span.

    Attributes:
        place: Where it is in the source, for errors.
        trace_id: In hexadecimal, as is `span_id`.
        start: Nanoseconds since 1970, or 0 if that is not known.
        end: Likewise. It is None while the span is open.
        failure: The description of an error status, which may be empty. None with any other status.
        dropped_attributes: How many the SDK discarded at its limit, as with `dropped_events`.
        parent_id: The parent that a span of a file names, which the file may lack.
        is_entry: Whether that parent is in another service.
    """

    place: str
    trace_id: str
    span_id: str
    name: str
    start: int
    end: int | None
    attributes: Mapping[str, Any]
    events: Sequence[SpanEvent] = ()
    failure: str | None = None
    dropped_attributes: int = 0
    dropped_events: int = 0
    parent: Span | None = None
    parent_id: str = ""
    is_entry: bool = False

    @cached_property
    def kind(self) -> Kind | None:
        return kind_of(self.attributes)

    @cached_property
    def key(self) -> str:
        """Tells it from the spans of every trace."""
        return self.trace_id + self.span_id

    @property
    def order(self) -> tuple[int, int]:
        """Sorts spans as they began. An export numbers them, since its times may be unknown."""
        number = self.attributes.get(SEQUENCE)
        return number if isinstance(number, int) else 0, self.start

    @property
    def session(self) -> str:
        return str(first(self.attributes, *_SESSION_KEYS) or "").strip()

    @property
    def agent_name(self) -> str | None:
        return self.text("gen_ai.agent.name", "agent.name") or (self.name if self.is_unnamed_agent else None)

    @property
    def is_unnamed_agent(self) -> bool:
        """Whether it is an agent's span in a convention that names the span after the agent."""
        return self.kind == "agent" and OPERATION not in self.attributes

    @property
    def error(self) -> str | None:
        """What went wrong, in the most telling words that the span has. None if nothing did."""
        if self.failure is None and "error.type" not in self.attributes:
            return None
        raised = (string(each.attributes.get("exception.message")) for each in self.events if each.name == "exception")
        return self.failure or next(filter(None, raised), "") or self.text("error.type") or "failed"

    @property
    def started_at(self) -> datetime | None:
        return _time(self.start) if self.knows("start") else None

    @property
    def ended_at(self) -> datetime | None:
        """None too if the clock was set back while the span ran."""
        return _time(self.end) if self.knows("end") and self.end and self.end >= self.start else None

    def knows(self, what: str) -> bool:
        """False where an export had to fill in a field that OTLP requires."""
        unknown = self.attributes.get(UNKNOWN)
        return not (isinstance(unknown, list | tuple) and what in unknown)

    def text(self, *keys: str) -> str | None:
        """The first of these attributes, if it is text."""
        return string(first(self.attributes, *keys)) or None

    def ancestors(self) -> Iterator[Span]:
        """The spans around it, nearest first."""
        span = self.parent
        while span:
            yield span
            span = span.parent

    def nearest(self, *kinds: Kind) -> Span | None:
        return next((each for each in self.ancestors() if each.kind in kinds), None)


def _time(nanoseconds: int) -> datetime | None:
    return exact_moment(nanoseconds // 1000) if nanoseconds else None
