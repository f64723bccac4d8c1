"""The span processor. The program's threads only queue spans, and a thread of its own records them."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from cleveragents.application.locks import ForkAware
from cleveragents.domain.errors import StorageError
from cleveragents.formats.otlp.spans import kind_of
from cleveragents.integrations.opentelemetry.ended_spans import Ancestry, EndedSpan, as_spans, count_ready
from cleveragents.integrations.opentelemetry.writing import Latest, PlanWriter, log_loss
from cleveragents.integrations.recording.recorder import Recorder, Service

logger = logging.getLogger("cleveragents")

_MOST_WAITING_BYTES = 128 * 2**20
_PAUSE_SECONDS = 0.25


class _InChild(ForkAware):
    def __init__(self, reset: Callable[[], None]) -> None:
        self._reset = reset
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._reset()


class DecisionRecorder(SpanProcessor):
    """Records the agents whose spans follow OpenTelemetry's GenAI conventions, or OpenInference.

    It never raises into the program's tracing, and never makes it wait for the store. Spans wait in memory while the
    store is busy. Past 128 MB new ones are dropped, which is logged, and marked in the plan if their trace goes on.

    Args:
        svc: The service to record with. Call `force_flush` before you close it.
        plan_id: The plan to record in. The default is the spans' session or conversation id, or else the trace id.

    Raises:
        ValidationError: `svc` is no service, or `plan_id` is blank.
    """

    def __init__(self, svc: Service, plan_id: str | None = None) -> None:
        self._target = Recorder(svc, plan_id)
        self._ancestry = Ancestry()
        self._is_shut_down = False
        self._start_afresh()
        # The spans that wait at a fork are the parent's to record.
        self._on_fork = _InChild(self._start_afresh)

    def _start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._writer = PlanWriter(self._target.svc, self._target.plan_id)
        self._waiting: dict[int, list[EndedSpan]] = {}  # By trace id.
        self._waiting_bytes = 0
        self._dropped = 0  # Since that was last logged.
        self._traces_with_losses = Latest()
        self._flushes_asked = self._flushes_tried = 0
        self._is_stuck = False

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        """Note where a span lies. The SDK calls this.

        Args:
            span: The span that begins.
            parent_context: Not used.
        """
        try:
            self._ancestry.note(span)
        except Exception as error:
            log_loss(error)

    def on_end(self, span: ReadableSpan) -> None:
        """Queue a model's, tool's or agent's span, and pass over any other. The SDK calls this.

        Args:
            span: The span that has ended.
        """
        try:
            if span.context and kind_of(span.attributes or {}) and not self._is_shut_down:
                self._queue(span.context.trace_id, EndedSpan(span, self._ancestry.around(span)))
        except Exception as error:
            log_loss(error)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        """Record every span that has ended, without waiting for the rest of its trace.

        Args:
            timeout_millis: How long to wait.

        Returns:
            False if the time ran out or the store failed. The spans then go on waiting.
        """
        with self._changed:
            if not (self._waiting or self._is_stuck or self._thread):
                return True
            self._flushes_asked = asked = self._flushes_asked + 1
            self._wake()
            is_tried = self._changed.wait_for(lambda: self._flushes_tried >= asked, timeout_millis / 1000)
            return is_tried and not self._is_stuck

    def shutdown(self) -> None:
        """Record what is waiting, and stop. The provider calls this when the program exits."""
        if self._is_shut_down:
            return
        is_written = self.force_flush()
        with self._changed:
            self._is_shut_down = True
            self._changed.notify_all()
        if not is_written:
            logger.error("Some spans were never recorded; call force_flush() while the service is open and can write")

    def _queue(self, trace_id: int, ended: EndedSpan) -> None:
        size = ended.size
        with self._changed:
            if self._waiting_bytes + size > _MOST_WAITING_BYTES:
                self._dropped += 1
                self._traces_with_losses[str(trace_id)] = True
            else:
                self._waiting.setdefault(trace_id, []).append(ended)
                self._waiting_bytes += size
            if self._thread is None or not (ended.ancestors or self._is_stuck):
                self._wake()

    def _wake(self) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._work, name="cleveragents-spans", daemon=True)
            # No thread can start while the interpreter exits. The flush then runs out of time, and says so.
            with suppress(RuntimeError):
                thread.start()
                self._thread = thread
        self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                asked = self._flushes_asked
            self._record_ready(everything=asked > self._flushes_tried)
            with self._changed:
                self._flushes_tried = asked
                self._changed.notify_all()
                if self._flushes_asked > asked:
                    continue
                if self._is_shut_down or not (self._waiting or self._is_stuck or self._dropped):
                    self._thread = None
                    return
                self._changed.wait(_PAUSE_SECONDS)

    def _record_ready(self, *, everything: bool) -> None:
        with self._changed:
            trace_ids, dropped, self._dropped = list(self._waiting), self._dropped, 0
        if dropped:
            logger.error("%d spans were dropped, because too many were waiting for the store", dropped)
        try:
            self._writer.write()
            for trace_id in trace_ids:
                self._read(trace_id, everything=everything or self._waiting_bytes > _MOST_WAITING_BYTES / 2)
                self._writer.write()
        except StorageError as error:
            if not self._is_stuck:
                logger.warning("Spans are waiting, because the store does not take them: %s", error)
            self._is_stuck = True
        else:
            self._is_stuck = False

    def _read(self, trace_id: int, *, everything: bool) -> None:
        with self._changed:
            batch = self._waiting[trace_id][:]
        try:
            if batch := batch if everything else batch[: count_ready(batch)]:
                with self._changed:
                    follows_loss = self._traces_with_losses.pop(str(trace_id), False)
                self._writer.read(as_spans(batch), follows_loss=follows_loss)
        except Exception as error:
            log_loss(error)
        with self._changed:
            del self._waiting[trace_id][: len(batch)]
            self._waiting_bytes -= sum(each.size for each in batch)
            if not self._waiting[trace_id]:
                del self._waiting[trace_id]
