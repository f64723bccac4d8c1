"""Tell which spans belong in one plan."""

import json
from collections.abc import Callable, MutableMapping, Sequence
from hashlib import sha256

from cleveragents.codec.dialects import read_message
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.formats.otlp.agents import Remember, SessionReader
from cleveragents.formats.otlp.content import content_of
from cleveragents.formats.otlp.spans import Span


class Sessions:
    """Hands each trace's spans to the reader of their session.

    A trace without a session id is a session by itself, unless it brings the results of an earlier one's calls.

    Args:
        reader_of: Gives the reader for a session's name.
        remember: Makes the mappings in which something is kept for each trace.
    """

    def __init__(self, reader_of: Callable[[str], SessionReader], remember: Remember = dict) -> None:
        self._reader_of = reader_of
        self._by_trace: MutableMapping[str, str] = remember()
        self._by_calls: MutableMapping[str, str] = remember()

    def read(self, spans: Sequence[Span]) -> dict[str, list[Span]]:
        """Read ended spans of one trace, and return them by the name of their session."""
        spans = sorted(spans, key=lambda span: span.order)
        named, trace_id = [_session_of(span) for span in spans], spans[0].trace_id
        default = self._by_trace.get(trace_id) or next(filter(None, named), None) or self._continued(spans) or trace_id
        self._by_trace[trace_id] = default
        groups: dict[str, list[Span]] = {}
        for name, span in zip(named, spans, strict=True):
            groups.setdefault(name or default, []).append(span)
        for name, group in groups.items():
            waiting = self._reader_of(name).read(group)
            if waiting and all(call.id for call in waiting):
                self._by_calls[_digest(waiting)] = name
        return groups

    def _continued(self, spans: Sequence[Span]) -> str | None:
        """The session that is waiting for the last calls in this trace's first request."""
        request = next((span for span in spans if span.kind == "model"), None)
        if request is None or not self._by_calls:
            return None
        calls: list[ToolCall] = []
        for message in filter(None, map(read_message, reversed(content_of(request).sent or []))):
            if message.role == "assistant":
                calls[:0] = message.calls
            elif calls:
                break
        return self._by_calls.get(_digest(calls))


def _session_of(span: Span) -> str:
    """The outermost session id. One inside a tool is a sub-agent's, which belongs in its caller's plan."""
    for each in reversed([span, *span.ancestors()]):
        if each.session or each.kind == "tool":
            return each.session
    return ""


def _digest(calls: Sequence[ToolCall]) -> str:
    described = [(call.id, call.name, call.arguments) for call in calls]
    return sha256(json.dumps(described, sort_keys=True, default=str).encode()).hexdigest()
