"""The callback handler, which tells a track what LangChain reports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult

from cleveragents.application.conversation import events
from cleveragents.codec.storable import storable
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.integrations.langchain import forks, guardrails, pauses, replaying, tools
from cleveragents.integrations.langchain.messages import (
    answer_of,
    approvals_in,
    hosted_results,
    is_command,
    labels_in,
    request_of,
    results_in,
    written_by,
)
from cleveragents.integrations.langchain.spans import Agent, Run, Said, Span, Task, begin_agent
from cleveragents.integrations.recording.calls import handed_over
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.recorder import OnError, Recorder, Service
from cleveragents.integrations.recording.track import Track

if TYPE_CHECKING:
    from langchain_core.callbacks import BaseCallbackHandler as Handler
else:
    try:
        # LangGraph reports a breakpoint only to handlers of this class.
        from langgraph.callbacks import GraphCallbackHandler as Handler
    except ImportError:
        from langchain_core.callbacks import BaseCallbackHandler as Handler


class DecisionRecorder(Recorder, Handler):
    """A callback handler that records each model turn and tool call. Concurrent runs may share one.

    In async runs LangChain calls these methods in its executor, off the event loop.

    Args:
        svc: The service to record in, plain or async.
        plan_id: The plan for every run. Without it, the plan is the run's `thread_id`, else its run id.
        on_error: "raise" stops the run when a step cannot be recorded. "log" logs that and lets the run go on.

    Raises:
        ValidationError: An argument cannot be used as given.
    """

    raise_error = True
    _framework = "LangChain"

    def __init__(self, svc: Service, plan_id: str | None = None, *, on_error: OnError = "raise") -> None:
        super().__init__(svc, plan_id, on_error=on_error)
        self._spans: dict[UUID, Span] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **event: Any) -> None:
        span = self._enter(run_id, event, inputs)
        if span.is_task and span.task:
            pauses.find_answer(span.task)
            if span.agent.track.run.failure:
                raise span.agent.track.run.failure
            self._begin_task(span, span.task, event["metadata"])
        self._spans[run_id] = span

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        if not (span := self._spans.pop(run_id, None)):
            return
        with self._after_effect(span) as track:
            task = span.task if span.is_task else None
            checked = task if task and task.in_create_agent and not span.is_subgraph else None
            if task:
                pauses.record_verdicts(task)
            written = written_by(outputs) if checked or track.is_waiting else []
            if checked:
                guardrails.check_output(checked, outputs, written)
            # Unknown tools and structured output get a result although no tool runs.
            if track.is_waiting and (results := results_in(written)):
                track.settle(tools.marked(span.task, results))
        self._close(span, event)
        # Middleware may have turned the error into an answer.
        failure = span.agent.track.run.failure
        if failure and span.agent.run.was_stopped and event.get("parent_run_id") is None:
            raise failure

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if not (span := self._spans.pop(run_id, None)):
            return
        task, is_root = span.task if span.is_task else None, event.get("parent_run_id") is None
        with self._after_effect(span) as track:
            if _is_a(error, "GraphInterrupt") and not error.args[0]:
                pauses.record_breakpoint(span, None)
            elif task and _is_a(error, "GraphInterrupt"):
                pauses.record_pause(span, task, error.args[0])
            elif (task or is_root) and _is_new_failure(span.agent, error):
                span.agent.run.errors.append(error)
                if task and task.in_create_agent:
                    guardrails.check_error(task, error)
                failure = events.failure(task.node if task else None, Result.raised(error).error or "")
                track.happened(failure, span.agent.task_text)
        self._close(span, event)
        if is_root:
            pauses.keep_unrecorded_answer(span.agent.run)
            # A cancelled request or tool may never report its end.
            for key, other in list(self._spans.items()):
                if other.agent.run is span.agent.run:
                    self._spans.pop(key, None)

    def on_interrupt(self, event: Any) -> None:
        if event.status in ("interrupt_before", "interrupt_after") and (span := self._spans.get(event.run_id)):
            with self._after_effect(span):
                pauses.record_breakpoint(span, event.status)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **event: Any
    ) -> None:
        span, metadata = self._enter(run_id, event), event.get("metadata") or {}
        agent, node = span.agent, metadata.get("langgraph_node")
        with self.guard(agent.track):
            actor = metadata.get("lc_agent_name") or agent.name or node
            span.request = request_of(messages[0], serialized, event, actor, agent.track.last_sent)
            # If what follows fails and is only logged, the reply can still be recorded.
            self._spans[run_id] = span
        with self._before_effect(span) as track:
            if span.request:
                _ask(span, track, messages[0], node)
                replaying.answer_request(span, messages[0])

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **event: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **event)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **event: Any) -> None:
        text = chunk.text if (chunk := event.get("chunk")) else token
        if (span := self._spans.get(run_id)) and isinstance(text, str):
            span.streamed.append(text)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        if (span := self._spans.pop(run_id, None)) and span.request:
            with self._before_effect(span) as track:
                generation = response.generations[0][0]
                answer, message = answer_of(generation), getattr(generation, "message", None)
                decisions = track.answered(span.request, answer.reply, hosted_results(answer))
                if span.task and isinstance(message, AIMessage):
                    call_ids = [call["id"] for call in message.tool_calls]
                    span.task.replies.append(Said(message.id, str(message.text), call_ids, decisions))
                for decision in () if span.task else decisions:
                    if decision.call:
                        handed_over.put(decision.decision_id, None)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if (span := self._spans.pop(run_id, None)) and span.request:
            span.agent.run.errors.append(error)
            with self._after_effect(span) as track:
                # A model that a graph streams reports its error without what had arrived.
                arrived = _arrived(event.get("response")) or Reply("".join(span.streamed))
                if isinstance(error, GeneratorExit):
                    # The program has read this much, and may act on it. A call is not whole, so it is left out.
                    changes = {"finish_reason": "abandoned", "calls": ()}
                    track.answered(span.request, arrived.model_copy(update=changes))
                else:
                    track.failed(span.request, error, arrived)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **event: Any) -> None:
        outer = self._spans.get(event.get("parent_run_id") or run_id)
        if outer and outer.call:
            # A tool that calls another is still working on the model's one call.
            self._spans[run_id] = Span(outer.agent, outer.namespace, outer.task, call=outer.call)
            return
        span = self._enter(run_id, event)
        task, track = span.task, span.agent.track
        if task:
            task.ran_a_tool = True
        arguments = input_str if event.get("inputs") is None else storable(event["inputs"])
        call = ToolCall(serialized["name"], arguments, event.get("tool_call_id"))
        with track.run.lock:
            # A recorded call always runs. To stop it would fail its node, and repeat the calls beside it on a resume.
            span.call = tools.claim_at_once(span, call)
            if not span.call:
                with self._before_effect(span):
                    replaying.check_intercepted(span, call)
                    span.call = tools.claim(span, call)
                    replaying.answer_call(span, call)
        span.owns_call = True
        self._spans[run_id] = span

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        if (span := self._spans.pop(run_id, None)) and span.call and span.owns_call:
            with self._after_effect(span):
                tools.returned(span, span.call, output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if (span := self._spans.pop(run_id, None)) and span.call and span.owns_call:
            with self._after_effect(span):
                if _is_a(error, "ParentCommand"):
                    tools.returned(span, span.call, error.args[0], is_raised=True)
                elif _is_a(error, "GraphBubbleUp"):
                    tools.paused(span, span.call, error.args[0] if _is_a(error, "GraphInterrupt") else ())
                else:
                    tools.raised(span, span.call, error)

    @contextmanager
    def _before_effect(self, span: Span) -> Iterator[Track]:
        try:
            with span.agent.track.run.lock, self.guard(span.agent.track):
                yield span.focus()
        except Exception:
            span.agent.run.was_stopped = True
            raise

    @contextmanager
    def _after_effect(self, span: Span) -> Iterator[Track]:
        with span.agent.track.run.lock, self.harmless(span.agent.track):
            yield span.focus()

    def _enter(self, run_id: UUID, event: Mapping[str, Any], inputs: Any = None) -> Span:
        metadata = event.get("metadata") or {}
        if outer := self._spans.get(event.get("parent_run_id") or run_id):
            return outer.inner(metadata, inputs)
        thread = str(metadata["thread_id"]) if metadata.get("thread_id") is not None else None
        own_id = str(event.get("parent_run_id") or run_id)
        track = self.begin(own_id, thread, lasting=bool(thread), labels=labels_in(event))
        run = Run(track, inputs.resume if is_command(inputs) else None, inputs is None or is_command(inputs))
        return Span(begin_agent(run, track, inputs), metadata.get("langgraph_checkpoint_ns"))

    def _begin_task(self, span: Span, task: Task, metadata: Mapping[str, Any]) -> None:
        agent, step = span.agent, metadata.get("langgraph_step")
        if agent.first_step is None and task.node != "__start__":
            if agent.track is agent.run.root and metadata.get("thread_id") is not None:
                checkpoint_id = metadata.get("checkpoint_id")
                agent.track.on_opening = partial(forks.take_up, state=task.state, checkpoint_id=checkpoint_id)
            agent.first_step = step
            left, began_by = agent.run.left_breakpoint, agent.began_in and agent.began_in.call
            if agent.track is agent.run.root and agent.run.carries_on:
                with self._before_effect(span):
                    pauses.leave_breakpoint(span)
            elif left and began_by and began_by.sequence_number < left.sequence_number:
                # A sub-agent is given its first input again, which is no new turn of the user.
                agent.track.user_input = None
        task.is_resumed = agent.run.carries_on and step == agent.first_step
        if agent.run.resume is not None and step == agent.first_step:
            with self._before_effect(span):
                pauses.record_answer(span, task)

    def _close(self, span: Span, event: Mapping[str, Any]) -> None:
        is_root = event.get("parent_run_id") is None
        if span.is_task or span.is_subgraph or is_root:
            with self._after_effect(span) as track:
                span.close()
                if is_root and not track.run.failure:
                    track.mark_gaps()


def _ask(span: Span, track: Track, messages: list[BaseMessage], node: str | None) -> None:
    agent, approvals = span.agent, approvals_in(messages)
    if approvals:
        track.settle(())  # This reads the stored calls, for a run that has recorded nothing yet.
    for approval in approvals:
        if call := track.waiting(approval.call_id or ""):
            track.reviewed(call, "approved" if approval.approved else "rejected", approval.reason)
    if span.request:
        # Where a run is resumed, a person may have put the results into its state.
        if not (span.task and span.task.is_resumed):
            span.request.results = lambda: tools.marked(span.task, results_in(messages))
        track.asked(span.request)
    if agent.handoff and node and node != agent.node:
        track.handoff(agent.handoff, node)
    agent.handoff, agent.node = None, node


def _arrived(response: LLMResult | None) -> Reply | None:
    """What a stream had brought when it ended early. Without any, LangChain gives the error's body in its place."""
    if response is None or len(response.generations) < 2 or not response.generations[0]:
        return None
    return answer_of(response.generations[0][0]).reply


def _is_a(error: BaseException, name: str) -> bool:
    """LangGraph pauses and jumps by raising errors. They are told by name, since it need not be installed."""
    return any(kind.__name__ == name for kind in type(error).__mro__)


def _is_new_failure(agent: Agent, error: BaseException) -> bool:
    if _is_a(error, "GraphBubbleUp") or isinstance(error, GeneratorExit) or agent.track.run.failure:
        return False
    return not any(known is each for known in agent.run.errors for each in (error, error.__cause__))
