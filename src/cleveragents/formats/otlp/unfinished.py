"""Tell which traces of a growing file are still running.

A span is written when it ends, so the root comes last. It may name the session, the task and the agent, and so a trace
that is read without it is not the start of the same trace read whole.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from cleveragents.formats.otlp.spans import Span

_PATIENCE_SECONDS = 3600


def may_grow(path: Path) -> bool:
    """Whether a file is lines of documents that were written to lately. A whole JSON document cannot be added to."""
    if time.time() - path.stat().st_mtime > _PATIENCE_SECONDS:
        return False
    with path.open("rb") as stream:
        first = next((line for line in stream if line.strip()), b"")
    return first.endswith(b"\n") and first.rstrip().endswith(b"}") and not first.lstrip().startswith(b"[")


def unfinished(traces: Mapping[str, Sequence[Span]], spans: Sequence[Span]) -> list[str]:
    """The ids of the traces that wait for their root, and of the later traces of their sessions.

    Args:
        traces: The spans of models, tools and agents, by trace. The traces are in the order in which they began.
        spans: All the spans of the file.
    """
    roots_ended: dict[str, int] = {}
    last_ended: dict[str, int] = {}
    for span in spans:
        last_ended[span.trace_id] = max(last_ended.get(span.trace_id, 0), span.end or 0)
        if not (span.parent or span.parent_id):
            roots_ended[span.trace_id] = max(roots_ended.get(span.trace_id, 0), span.end or 0)
    given_up_before = max(last_ended.values()) - _PATIENCE_SECONDS * 10**9
    waiting: list[str] = []
    sessions: set[str] = set()
    for trace_id, trace in traces.items():
        lineages = [[span, *span.ancestors()] for span in trace]
        named = {span.session for lineage in lineages for span in lineage if span.session}
        # Work may go on after its root has ended, but a parent that is missing from within the root's time is lost.
        is_running = last_ended[trace_id] >= given_up_before and any(
            top.parent_id and not top.is_entry and (top.end or 0) > roots_ended.get(trace_id, -1)
            for *_, top in lineages
        )
        if is_running or named & sessions:
            waiting.append(trace_id)
            sessions |= named
    return waiting
