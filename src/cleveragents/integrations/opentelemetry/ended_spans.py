"""The SDK's spans as the reader takes them, and when one is ready to be read."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, StatusCode

from cleveragents.formats.otlp.content import content_of
from cleveragents.formats.otlp.spans import Span, SpanEvent, kind_of
from cleveragents.formats.otlp.tool_runs import result_of

_MOST_ANCESTORS = 256
_SPAN_OVERHEAD = 2000
# A second instrumentor's span ends just after the first one's, and a parent may get its attributes only as it ends.
_SHORT_WAIT_SECONDS = 1.0
_LONG_WAIT_SECONDS = 30.0


class Ancestry:
    """Knows the spans around a span for as long as the program holds that span, and no longer."""

    def __init__(self) -> None:
        self._spans: WeakValueDictionary[tuple[int, int], ReadableSpan] = WeakValueDictionary()
        self._parents: WeakKeyDictionary[ReadableSpan, tuple[ReadableSpan, int]] = WeakKeyDictionary()

    def note(self, span: ReadableSpan) -> None:
        self._spans[_key(span.context)] = span
        if span.parent and (parent := self._spans.get(_key(span.parent))):
            _, depth = self._parents.get(parent, (None, 0))
            # Where each span begins the next, the latest would otherwise keep them all.
            if depth < _MOST_ANCESTORS:
                self._parents[span] = parent, depth + 1

    def around(self, ended: ReadableSpan) -> list[ReadableSpan]:
        """Its ancestors, nearest first. The SDK hands over a copy of a span that has ended."""
        span, ancestors = self._spans.get(_key(ended.context)), []
        while span and (link := self._parents.get(span)):
            span, _ = link
            ancestors.append(span)
        return ancestors


@dataclass(eq=False)
class EndedSpan:
    """A model's, tool's or agent's span that waits to be recorded."""

    span: ReadableSpan
    ancestors: Sequence[ReadableSpan]
    arrived: float = field(default_factory=time.monotonic)

    @cached_property
    def size(self) -> int:
        """Roughly the bytes that keeping it takes."""
        holders = [self.span.attributes, *(event.attributes for event in self.span.events)]
        return _SPAN_OVERHEAD + sum(map(_size, holders))

    @cached_property
    def is_model(self) -> bool:
        return kind_of(self.span.attributes or {}) == "model"

    @cached_property
    def lacks_content(self) -> bool:
        """Whether later spans must tell what the model asked for, or what the tool returned."""
        span = _converted(self.span, None)
        if span.kind == "tool":
            return result_of(span).content is None
        return span.kind == "model" and not content_of(span).has_reply

    @property
    def is_in_unsettled_span(self) -> bool:
        """Whether a span that is still open may yet change what this one means."""
        return any(
            kind_of(each.attributes) == "model" if each.attributes else each is not self.ancestors[-1]
            for each in self.ancestors
            if each.end_time is None
        )


def count_ready(trace: Sequence[EndedSpan]) -> int:
    """How many of one trace's waiting spans, from the first, can be read as they would be with the whole trace."""
    if all(each.end_time is not None for ended in trace for each in ended.ancestors[-1:]):
        return len(trace)
    now = time.monotonic()
    aged = [each for each in trace if now - each.arrived >= _SHORT_WAIT_SECONDS]
    # Two spans of one request end in quick succession, and must be read together.
    for each in trace[len(aged) :] if aged else ():
        if not (each.is_model and each.arrived - aged[-1].arrived < _SHORT_WAIT_SECONDS / 2):
            break
        aged.append(each)
    for index, ended in enumerate(aged):
        later = (aged[position] for position in range(index + 1, len(aged)))
        if now - ended.arrived < _LONG_WAIT_SECONDS and (
            ended.is_in_unsettled_span
            or (ended.lacks_content and not any(_is_next_request(each, ended) for each in later))
        ):
            return index
    return len(aged)


def as_spans(trace: Sequence[EndedSpan]) -> list[Span]:
    """The spans, linked to their ancestors as those now stand."""
    known: dict[tuple[int, int], Span] = {}
    for ended in trace:
        parent = None
        for each in (*reversed(ended.ancestors), ended.span):
            if (key := _key(each.context)) not in known:
                known[key] = _converted(each, parent)
            parent = known[key]
    return [known[_key(ended.span.context)] for ended in trace]


def _is_next_request(later: EndedSpan, ended: EndedSpan) -> bool:
    """A sub-agent's request lies deeper."""
    return later.is_model and len(later.ancestors) <= len(ended.ancestors)


def _key(context: SpanContext | None) -> tuple[int, int]:
    return (context.trace_id, context.span_id) if context else (0, 0)


def _converted(span: ReadableSpan, parent: Span | None) -> Span:
    trace_id, span_id = _key(span.context)
    return Span(
        place=f"span {span_id:016x}",
        trace_id=f"{trace_id:032x}",
        span_id=f"{span_id:016x}",
        name=span.name,
        start=span.start_time or 0,
        end=span.end_time,
        attributes=_plain(span.attributes or {}),
        events=[SpanEvent(event.name, _plain(event.attributes or {})) for event in span.events],
        failure=(span.status.description or "") if span.status.status_code is StatusCode.ERROR else None,
        dropped_attributes=span.dropped_attributes,
        dropped_events=span.dropped_events,
        parent=parent,
    )


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        # The program may be setting the attributes of an open span, which pushes out the oldest.
        return {key: _plain(value.get(key)) for key in list(value)}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def _size(value: Any) -> int:
    if isinstance(value, str | bytes):
        return len(value) + 50
    if isinstance(value, Mapping):
        return sum(map(_size, value.values())) + 100 * len(value)
    return sum(map(_size, value)) if isinstance(value, list | tuple) else 30
