"""Record Pydantic AI runs: ``Agent(..., capabilities=[DecisionRecorder(svc)])``."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, replace
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple, Self

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution
from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    ModelMessage,
    ModelResponse,
    ToolCallPart,
    ToolReturn,
    is_multi_modal_content,
    tool_return_ta,
)
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.tools import ToolDefinition

from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.storable import class_name, storable
from cleveragents.domain.json_walk import SCALARS
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.domain.texts import join_text
from cleveragents.integrations.recording.exchange import Request, Result, Results, token_usage
from cleveragents.integrations.recording.recorder import Recorder
from cleveragents.integrations.recording.track import Track

# These fields of a message's parts are not sent to the model.
_UNSENT = frozenset({"timestamp", "metadata", "dynamic_ref", "ui_visibility", "answered_by"})


class _RunningCall(NamedTuple):
    """The tool call that this task is running. An agent that the tool starts is recorded under it."""

    track: Track
    decision: Decision


_running_call: ContextVar[_RunningCall | None] = ContextVar("running_call", default=None)


class DecisionRecorder(Recorder, AbstractCapability[Any]):
    """A capability that records each model turn and tool call. Agents and concurrent runs may share one.

    An agent that a tool runs becomes a subtree if it has a recorder too.

    Args:
        svc: The service to record in, plain or async.
        plan_id: The plan for every run. Without it, the plan is the run's `conversation_id`.
        on_error: "raise" stops the run when a step cannot be recorded. "log" logs that and lets the run go on.

    Raises:
        ValidationError: An argument cannot be used as given.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__
    _track: Track
    _unanswered: ModelRequestContext | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a live service, so no agent spec can name it."""

    def get_ordering(self) -> CapabilityOrdering:
        # The recorder sits nearest the model, to see a reply before another capability rewrites or rejects it.
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        recorder, outer = copy.copy(self), _running_call.get()
        if outer and self.can_nest_in(outer.track):
            recorder._track = outer.track.subagent(outer.decision)
        else:
            recorder._track = self.begin(str(ctx.run_id), ctx.conversation_id, lasting=not self.plan_id)
        return recorder

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # The run goes on to fill in this very object, so it ends up as what was sent.
        self._unanswered = request_context
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        def record() -> None:
            model, failures = _answered_by(request_context.model, response)
            for passed_over, problem in failures:
                self._track.failed(_request(ctx, _as_sent_to(passed_over, request_context)), problem)
            request = _request(ctx, _as_sent_to(model, request_context))
            if response.model_name not in (None, model.model_name):
                request.context["metadata"] = {"served_by": response.model_name}
            self._track.answered(request, *_reply(response))

        self._unanswered = None
        await self.in_thread(self._track, record)
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        self._unanswered = None
        await self.in_thread(self._track, lambda: self._track.failed(_request(ctx, request_context), error))
        raise error

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> AgentRunResult[Any]:
        # No other hook reports a request that is cancelled, or a stream that breaks once it has begun.
        if (sent := self._unanswered) and not self._track.run.failure:
            await self.in_thread(self._track, lambda: self._track.failed(_request(ctx, sent), error))
        raise error

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        await self.in_thread(self._track, self._track.settle, [(call.tool_call_id, Result.raised(error))])
        raise error

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, args: Any, handler: Any, **_: Any
    ) -> Any:
        track, made = self._track, _call(call)
        decision = track.claim_at_once(made) or await self.in_thread(track, track.claim, made)
        if not decision:
            return await handler(args)
        try:
            with _running(track, decision):
                value = await handler(args)
        except (ApprovalRequired, CallDeferred, SkipToolExecution):
            # The result is still to come, and a later request will show it.
            track.release(decision)
            raise
        except BaseException as error:
            await self.harmlessly(track, track.finish, decision, Result.raised(error))
            raise
        returned = value.return_value if isinstance(value, ToolReturn) else value
        await self.harmlessly(track, lambda: track.finish(decision, Result(_as_told(returned), True)))
        return value

    async def wrap_output_process(self, ctx: RunContext[Any], *, output: Any, handler: Any, **_: Any) -> Any:
        # An output function that runs another agent is Pydantic AI's handoff.
        with _running(self._track, self._track.waiting(ctx.tool_call_id or "")):
            return await handler(output)

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        if self._track.is_waiting or self._track.run.failure:
            await self.in_thread(self._track, lambda: self._track.settle(_results(result.all_messages())))
        return result


@contextmanager
def _running(track: Track, call: Decision | None) -> Iterator[None]:
    token = _running_call.set(_RunningCall(track, call) if call else _running_call.get())
    try:
        yield
    finally:
        _running_call.reset(token)


def _answered_by(model: Model, response: ModelResponse) -> tuple[Model, list[tuple[Model, str]]]:
    """The model that answered, and those that a fallback tried first, each with its kind of failure."""
    chain, attempts = _fallbacks(model), response.failed_attempts or []
    for count in range(min(len(chain) - 1, len(attempts)), 0, -1):
        tried = list(zip(chain, attempts[-count:], strict=False))
        if all(each.model_name == attempt.model_name for each, attempt in tried):
            return chain[count], [(each, (attempt.error or "rejected").partition(":")[0]) for each, attempt in tried]
    return chain[0], []


def _fallbacks(model: Model) -> list[Model]:
    inner = model
    while isinstance(inner, WrapperModel):
        inner = inner.wrapped
    return (
        [each for member in inner.models for each in _fallbacks(member)]
        if isinstance(inner, FallbackModel)
        else [model]
    )


def _as_sent_to(model: Model, request: ModelRequestContext) -> ModelRequestContext:
    """As the model does: merge in its own settings, and fit the tools and output mode to its profile."""
    asked, messages = request.model_request_parameters, request.messages
    settings, parameters = model.prepare_request(request.model_settings, asked)
    if model is not request.model:
        messages = model.prepare_messages(messages, asked)
    return replace(
        request, model=model, messages=messages, model_settings=settings, model_request_parameters=parameters
    )


def _request(ctx: RunContext[Any], request: ModelRequestContext) -> Request:
    messages, settings, parameters = request.messages, request.model_settings, request.model_request_parameters
    tools = [*map(_tool, parameters.declared_tool_defs.values()), *parameters.native_tools]
    context = {
        "model": request.model.model_name,
        "settings": without_credentials({**(settings or {}), "thinking": parameters.thinking}) or None,
        "tools": without_credentials(tools) or None,
        "output": storable(parameters.output_object),
        "system": "\n\n".join(part.content for part in parameters.instruction_parts or ()) or None,
        "messages": [{"kind": message.kind, "parts": [*map(_part, message.parts)]} for message in messages],
    }
    latest = _latest_parts(messages)
    spoken = (p for m in reversed(messages) for p in reversed(m.parts) if p.part_kind == "user-prompt")
    return Request(
        context,
        actor=ctx.agent.name if ctx.agent else None,
        user_text=next((_user_text(part.content) for part in spoken), ""),
        user_spoke=any(part.part_kind == "user-prompt" for part in latest),
        has_history=any(message.kind == "response" for message in messages),
        results=lambda: _results(messages),
    )


def _part(part: Any) -> dict[str, Any]:
    sent = {}
    for name in _sent_fields(part.__class__):
        if (value := getattr(part, name)) is not None or name == "content":
            if type(value) not in SCALARS:
                is_result = name == "content" and isinstance(part, BaseToolReturnPart)
                value = _as_told(value) if is_result else storable(value)
            sent[name] = value
    return sent


def _as_told(result: Any) -> Any:
    """A tool's result as the model is told it: under its aliases, and without its excluded fields."""
    if type(result) in SCALARS or is_multi_modal_content(result) or hasattr(result, "__next__"):
        return storable(result)
    if type(result) in (list, tuple):
        return [_as_told(item) for item in result]
    if type(result) is dict:
        keys = result if all(type(key) is str for key in result) else _dumped(dict.fromkeys(result))
        if len(keys) == len(result):
            return dict(zip(keys, map(_as_told, result.values()), strict=True))
    return _dumped(result)


def _dumped(value: Any) -> Any:
    return storable(tool_return_ta.dump_python(value, mode="json", by_alias=True, fallback=class_name))


@cache
def _sent_fields(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.name not in _UNSENT and field.name[0] != "_")


def _tool(tool: ToolDefinition) -> dict[str, Any]:
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters_json_schema,
        "strict": tool.strict,
    }


def _user_text(content: Any) -> str:
    def text(item: Any) -> str:
        return item if isinstance(item, str) else getattr(item, "content", None) or f"[{item.kind}]"

    return content if isinstance(content, str) else join_text("\n", map(text, content))


def _reply(response: ModelResponse) -> tuple[Reply, Results]:
    """The reply, and the results of the tools that the provider ran itself."""
    calls = [_call(part) for part in response.parts if isinstance(part, BaseToolCallPart)]
    counts = response.usage
    usage = token_usage(
        counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.output_reasoning_tokens
    )
    text, thinking = _joined(response.text, response, "text"), _joined(response.thinking, response, "thinking")
    return Reply(text, calls, thinking or None, usage), _results_in(response.parts)


def _joined(text: str | None, response: ModelResponse, kind: str) -> str:
    """Text that the response has joined from its parts of one kind, in a form that keeps those parts."""
    parts: list[Any] = [part for part in response.parts if part.part_kind == kind]
    forms = (join_text(separator, (part.content for part in parts)) for separator in ("", "\n\n"))
    return next((form for form in forms if form == text), text or "")


def _call(part: BaseToolCallPart[Any]) -> ToolCall:
    return ToolCall(part.tool_name, storable(parse_arguments(part.args)), part.tool_call_id)


def _latest_parts(messages: Sequence[ModelMessage]) -> list[Any]:
    """The parts since the model's last message. Earlier turns may have used the same call ids."""
    latest = takewhile(lambda message: message.kind == "request", reversed(messages))
    return [part for message in latest for part in message.parts]


def _results(messages: Sequence[ModelMessage]) -> Results:
    return _results_in(_latest_parts(messages))


def _results_in(parts: Sequence[Any]) -> Results:
    return [(part.tool_call_id, _result(part)) for part in parts if isinstance(part, BaseToolReturnPart)]


def _result(part: BaseToolReturnPart) -> Result:
    if part.outcome == "success":
        return Result(_as_told(part.content), True)
    return Result(None, False, part.model_response_str(wrap_if_error=False))
