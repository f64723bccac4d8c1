"""Find the requests that two instrumentors describe without one's span being inside the other's."""

from collections import deque
from collections.abc import Iterable
from functools import cache
from typing import Any

from cleveragents.codec.dialects import last_user_text
from cleveragents.formats.otlp.model_calls import read_model_call
from cleveragents.formats.otlp.spans import SEQUENCE, Span

_MOST_CANDIDATES = 32
_NEARLY_AT_ONCE = 500_000_000  # In nanoseconds.


def nest_duplicates(spans: Iterable[Span]) -> None:
    """Put a client's span inside the framework's span for the same request, where it then counts once.

    OpenInference's spans for LangChain never become the current span, so the client's lie beside them, or even in
    a trace of their own.
    """
    requests = [span for span in spans if span.kind == "model" and SEQUENCE not in span.attributes]
    earlier: deque[Span] = deque(maxlen=_MOST_CANDIDATES)
    described = cache(_described)

    def is_same_request(outer: Span, inner: Span) -> bool:
        if not 0 <= (outer.end or 0) - (inner.end or 0) < _NEARLY_AT_ONCE or _emitter(outer) == _emitter(inner):
            return False
        if inner in outer.ancestors():
            return False
        (model, exchange), (other_model, other_exchange) = described(outer), described(inner)
        # One of them may have the name with its date, or with its provider.
        return exchange is not None and exchange == other_exchange and (model in other_model or other_model in model)

    for span in sorted(requests, key=lambda each: each.start):
        around = span.nearest("model", "tool", "agent")
        if around and around.kind == "model":
            continue
        if outer := next((each for each in reversed(earlier) if is_same_request(each, span)), None):
            span.parent, span.trace_id = outer, outer.trace_id
            earlier.remove(outer)
        else:
            earlier.append(span)


def _emitter(span: Span) -> str:
    """Each instrumentor names its spans in its own way. The model's name may follow."""
    return span.name.partition(" ")[0]


def _described(span: Span) -> tuple[str, Any]:
    """The model's name, and what was asked and answered if the span has that."""
    turn, content, *_ = read_model_call([span])
    calls = [(call.name, call.arguments) for call in turn.reply.calls]
    exchange = last_user_text(content.sent or []), turn.reply.text, calls
    return turn.request.get("model", ""), exchange if content.has_reply else None
