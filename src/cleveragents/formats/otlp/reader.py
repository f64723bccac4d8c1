"""Import a file of OTLP JSON traces."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from cleveragents.domain.errors import ValidationError
from cleveragents.formats.documents import Document, at, documents_in, reading
from cleveragents.formats.format import FileFormat, Source
from cleveragents.formats.otlp.agents import SessionReader
from cleveragents.formats.otlp.decoding import is_traces, read_spans
from cleveragents.formats.otlp.duplicates import nest_duplicates
from cleveragents.formats.otlp.sessions import Sessions
from cleveragents.formats.otlp.spans import Span
from cleveragents.formats.otlp.unfinished import may_grow, unfinished
from cleveragents.formats.transcript import Action, ActionResult, Delegation, Message, Prompt, Run, Transcript, Turn

# A collector may write every signal to one file.
_OTHER_SIGNALS = ("resourceLogs", "resourceMetrics")


class _TranscriptSink:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript

    def prompt(self, prompt: Prompt, actor: str | None) -> None:
        self._transcript.actor = self._transcript.actor or actor
        self._transcript.ask(None, prompt)

    def turn(self, messages: list[Message] | None, turn: Turn) -> None:
        self._transcript.send(messages or [])
        self._transcript.say(None, turn)

    def result(self, call: Action, result: ActionResult) -> None:
        self._transcript.finish(call, result)

    def subagent(self, call: Action | None) -> _TranscriptSink:
        inner = Transcript(self._transcript.place, {})
        self._transcript.events.append(Delegation(inner, call))
        return _TranscriptSink(inner)


def _recognises(head: list[Any]) -> bool:
    return any(is_traces(each) for value in head for each in (value[:1] if isinstance(value, list) else [value]))


def _documents(source: Source) -> Iterator[Document]:
    for place, value in source.documents():
        if isinstance(value, list):
            yield from documents_in(value, place)
        elif is_traces(value) or not (isinstance(value, dict) and any(key in value for key in _OTHER_SIGNALS)):
            yield Document(place, value)
        elif (warning := f"{source.path}: its logs and metrics are not read") not in source.warnings:
            source.warnings.append(warning)


def _read(source: Source) -> list[Run]:
    spans = read_spans(_documents(source))
    with at(str(source.path)):
        nest_duplicates(spans)
    traces: dict[str, list[Span]] = {}
    for span in sorted(spans, key=lambda span: span.order):
        if span.kind:
            traces.setdefault(span.trace_id, []).append(span)
    if not traces:
        raise ValidationError(
            f"{source.path}: none of its {len(spans)} spans is a model's, a tool's or an agent's; "
            "they need gen_ai.operation.name or openinference.span.kind"
        )
    with reading(source.path):
        waiting = unfinished(traces, spans) if may_grow(source.path) else []
    if waiting:
        source.warnings.append(
            f"{source.path}: traces that wait for a root span are left for a later import ({len(waiting)}, the first "
            f"being {waiting[0][:32]!r}); if it never comes, they are read once the file has been still for an hour, "
            "or at once from a JSON array of its lines"
        )
    for trace_id in waiting:
        del traces[trace_id]
    runs: dict[str, Run] = {}
    readers: dict[str, SessionReader] = {}

    def reader_of(name: str) -> SessionReader:
        if name not in runs:
            run = runs[name] = Run("otlp", name, Transcript(str(source.path), {}), [])
            readers[name] = SessionReader(_TranscriptSink(run.transcript), lambda text: _warn(run, text))
        return readers[name]

    sessions = Sessions(reader_of)
    for trace in traces.values():
        with at(trace[0].place):
            for name, group in sessions.read(trace).items():
                runs[name].source += map(_identity, group)
    for run in runs.values():
        if not run.transcript.events:
            _warn(run, f"{run.name!r} has no model's span and no reply")
    return list(runs.values())


def _warn(run: Run, text: str) -> None:
    if (warning := f"{run.transcript.place}: {text}") not in run.warnings:
        run.warnings.append(warning)


def _identity(span: Span) -> list[Any]:
    return [span.trace_id, span.span_id, span.start, dict(span.attributes), [list(event) for event in span.events]]


OTLP = FileFormat('OTLP JSON traces with "resourceSpans"', _recognises, _read)
