"""See what no hook reports: how a run ends, what its guardrails say, and what came of each request.

The SDK's functions are wrapped for that, once. The wrappers pass on every argument, result and error as it is,
except inside a `replay` or `rerun` block, where the run's stand-in answers for the model.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

import agents.run
from agents import (
    InputGuardrail,
    MaxTurnsExceeded,
    Model,
    OpenAIChatCompletionsModel,
    OpenAIResponsesModel,
    OutputGuardrail,
    ToolInputGuardrail,
    ToolOutputGuardrail,
    get_current_span,
    get_current_trace,
)

from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.openai_agents.attempts import Attempt, WatchedChunks
from cleveragents.integrations.openai_agents.stand_in import StandIn
from cleveragents.integrations.openai_agents.watch import Trip, Watch, checking, current, refuse_unrecorded

_Function = Callable[..., Any]
_wrapping = threading.Lock()
_wrappers: set[_Function] = set()


def expect_request(watch: Watch, model: Model) -> None:
    _wrap_model(type(model))
    watch.asking, watch.attempts = get_current_span(), []


def install() -> None:
    _wrap(agents.run.AgentRunner, "run", _watch_run)
    _wrap(agents.run, "start_streaming", _watch_streamed_run)
    for guardrail in (InputGuardrail, OutputGuardrail):
        _wrap(guardrail, "run", _watch_guardrail)
    for tool_guardrail in (ToolInputGuardrail, ToolOutputGuardrail):
        _wrap(tool_guardrail, "run", _watch_tool_guardrail)
    # A model of the program's own may pass its requests on to one of these.
    for model in (OpenAIChatCompletionsModel, OpenAIResponsesModel):
        _wrap_model(model)


def is_watched(model: Model) -> bool:
    """Whether the runner's requests reach the wrappers before any code of the model's."""
    methods = (getattr(model, name, None) for name in ("get_response", "stream_response"))
    return all(getattr(method, "__func__", None) in _wrappers for method in methods if method)


def _wrap_model(model: type) -> None:
    # In a class of the program's own, a private method of the same name may do anything.
    from_sdk = [each for each in model.__mro__ if each.__module__.startswith("agents.")]
    for name, wrapper, classes in (
        ("get_response", _watch_response, model.__mro__),
        ("stream_response", _watch_stream, model.__mro__),
        ("_fetch_response", _watch_provider, from_sdk),
        # The any-llm model has one such method for each API.
        ("_fetch_chat_response", _watch_provider, from_sdk),
        ("_fetch_responses_response", _watch_provider, from_sdk),
    ):
        if owner := next((each for each in classes if name in vars(each)), None):
            _wrap(owner, name, wrapper)


def _wrap(owner: object, name: str, wrapper: Callable[[_Function], _Function]) -> None:
    with _wrapping:
        if (original := getattr(owner, name, None)) is None:
            raise runner.unreadable()
        if original not in _wrappers:
            _wrappers.add(wrapped := wraps(original)(wrapper(original)))
            setattr(owner, name, wrapped)


def _watch_run(original: _Function) -> _Function:
    async def run(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        try:
            return await _watched(
                Watch(getattr(starting_agent, "name", ""), input, options),
                original(self, starting_agent, input, **options),
            )
        finally:
            # The SDK keeps a run's data out of the traceback of an error that it has redacted.
            del self, starting_agent, input, options

    return run


def _watch_streamed_run(original: _Function) -> _Function:
    def start_streaming(**options: Any) -> Awaitable[Any]:
        given = options["run_state"] if options["is_resumed_state"] else options["starting_input"]
        return _watched(Watch(options["starting_agent"].name, given, options), original(**options))

    return start_streaming


async def _watched(watch: Watch, run: Awaitable[Any]) -> Any:
    is_hooked = watch.options.get("hooks") is not None
    if is_hooked and watch.state:
        try:
            watch.reviews = runner.reviews_in(watch.state)
        except Exception as error:
            watch.reviews = error  # The recorder raises or logs it, as it was told to.
    token = current.set(watch)
    try:
        result = await run
    except (Exception, asyncio.CancelledError) as error:
        if is_hooked:
            await _end(watch, error)
        raise
    else:
        stream = watch.options.get("streamed_result")
        if is_hooked and (waiting := getattr(ending := stream or result, "interruptions", None)):
            watch.paused_for = [item.call_id for item in waiting if item.agent is ending.last_agent]
        if is_hooked and await _end(watch, _unraised_error(stream)):
            raise asyncio.CancelledError
        return result
    finally:
        current.reset(token)
        del watch, run


def _unraised_error(stream: Any) -> Exception | None:
    """A streamed run leaves some errors for its reader to raise."""
    if stream is None or stream.final_output is not None or stream.interruptions:
        return None
    is_over = stream.max_turns is not None and stream.current_turn > stream.max_turns
    return stream._stored_exception or (MaxTurnsExceeded("") if is_over else None)


async def _end(watch: Watch, error: BaseException | None) -> bool:
    """Returns whether the run was cancelled meanwhile. Its record is finished all the same."""

    async def tell() -> None:
        for follower in await watch.all_followers():
            await follower.ended(error)

    telling, was_cancelled = asyncio.create_task(tell()), False
    while not telling.done():
        try:
            await asyncio.wait([telling])
        except asyncio.CancelledError:
            was_cancelled = True
    # The run's own error matters more than one in recording it.
    if not telling.cancelled() and (failure := telling.exception()) and error is None:
        raise failure
    return was_cancelled


@contextmanager
def _checking(guardrail: Any) -> Iterator[None]:
    # The SDK's own name fails for a callable that has none, and it asks for that only when it needs it.
    name = guardrail.name or getattr(guardrail.guardrail_function, "__name__", "guardrail")
    token = checking.set((current.get(), name))
    try:
        yield
    finally:
        checking.reset(token)


def _watch_guardrail(original: _Function) -> _Function:
    async def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _checking(self):
            result = await original(self, *args, **kwargs)
        # It is recorded when the run ends, since a tool could start while the verdict waited for the store.
        if (watch := current.get()) and result.output.tripwire_triggered:
            watch.trace = watch.trace or get_current_trace()
            watch.trips.append(Trip(self.get_name(), result.output.output_info))
        return result

    return run


def _watch_tool_guardrail(original: _Function) -> _Function:
    async def run(self: Any, data: Any) -> Any:
        with _checking(self):
            verdict = await original(self, data)
        if (watch := current.get()) and verdict.behavior["type"] != "allow":
            trip = Trip(self.get_name(), verdict.output_info, verdict.behavior.get("message", ""))
            for follower in await watch.all_followers():
                await follower.tool_blocked(data, trip)
        return verdict

    return run


def _asking() -> Watch | None:
    """The run that this request is for. A guardrail or a tool may ask a model too, from a span of its own."""
    watch = current.get()
    if watch is None or watch.asking is None:
        return None
    spans = (span for span in runner.enclosing_spans() if span.span_data.type not in ("response", "generation"))
    return watch if next(spans, None) is watch.asking else None


@contextmanager
def _attempt() -> Iterator[Attempt | None]:
    """None for a request that is not recorded, or that one model passes on to another."""
    watch = _asking()
    if watch is None or (watch.attempts and watch.attempts[-1].ended_at is None):
        yield None
        return
    watch.attempts.append(attempt := Attempt())
    try:
        yield attempt
    except BaseException as error:
        attempt.end(error)
        raise
    attempt.end(None)


def _stand_in(attempt: Attempt | None) -> StandIn | None:
    watch = current.get()
    if attempt and watch and watch.stand_in:
        return watch.stand_in
    refuse_unrecorded("a request that the program sends to a model itself", "send it from a tool")
    return None


def _watch_response(original: _Function) -> _Function:
    async def get_response(*args: Any, **kwargs: Any) -> Any:
        with _attempt() as attempt:
            stand_in, ask = _stand_in(attempt), partial(original, *args, **kwargs)
            response = await (stand_in.response(ask) if stand_in else ask())
            if attempt:
                attempt.response = response
            return response

    return get_response


def _watch_stream(original: _Function) -> _Function:
    async def watched(ask: Callable[[], Any]) -> AsyncIterator[Any]:
        with _attempt() as attempt:
            events = stand_in.events(ask) if (stand_in := _stand_in(attempt)) else ask()
            try:
                async for event in events:
                    if attempt:
                        attempt.saw_event(event)
                    yield event
            finally:
                if close := getattr(events, "aclose", None):
                    await close()

    def stream_response(*args: Any, **kwargs: Any) -> Any:
        if _asking():
            return watched(partial(original, *args, **kwargs))
        _stand_in(None)
        return original(*args, **kwargs)

    return stream_response


def _watch_provider(original: _Function) -> _Function:
    """The SDK drops the provider's finish reason and the name of the model that answered."""

    async def fetch_response(*args: Any, **kwargs: Any) -> Any:
        watch = _asking()
        fetched = await original(*args, **kwargs)
        if watch and watch.attempts:
            if isinstance(fetched, tuple):
                response, chunks = fetched
                return response, WatchedChunks(chunks, watch.attempts[-1])
            watch.attempts[-1].saw_whole(fetched)
        return fetched

    return fetch_response
