"""Copies of a model or a tool, each for one call in a block, that give what is on record in place of doing the work.

LangChain treats a copy like the original, so callbacks, parsing and error handling go as ever. A copy differs only in
the methods that a subclass implements. The recorder's callback comes before those, and tells the copy what to do.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import wraps
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult, Generation, GenerationChunk, LLMResult

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.tickets import Ticket
from cleveragents.integrations.langchain.replies import as_chunk, message_from

ADD_RECORDER = 'pass the DecisionRecorder in config={"callbacks": [...]}, and pass that config on'

starting: ContextVar[StandIn | None] = ContextVar("cleveragents_stand_in", default=None)
"""The one whose start the recorder is about to be told of."""
in_live_step: ContextVar[bool] = ContextVar("cleveragents_live_step", default=False)
"""Whether a block's tool or model really runs here. An agent that it starts is still answered from the record."""


@contextmanager
def live_step() -> Iterator[None]:
    was_live, was_starting = in_live_step.set(True), starting.set(None)
    try:
        with open_blocks.really_running():
            yield
    finally:
        starting.reset(was_starting)
        in_live_step.reset(was_live)


class StandIn:
    """`copy` is what LangChain runs. What really runs is the original's, so any state of its own carries on."""

    def __init__(self, original: Any) -> None:
        self.original, self.copy = original, copy(original)

    @contextmanager
    def announced(self) -> Iterator[None]:
        token = starting.set(self)
        try:
            yield
        finally:
            starting.reset(token)

    def _change(self, **attributes: Any) -> None:
        vars(self.copy).update(attributes)  # Pydantic would refuse a method, and anything in a frozen model.


class ModelStandIn(StandIn):
    def __init__(self, original: Any) -> None:
        # LangChain works this out once for each model, and would do so for each copy.
        getattr(original, "_serialized", None)
        super().__init__(original)
        self._pending: list[tuple[Ticket, Sequence[BaseMessage]]] = []  # The requests that are still to be answered.
        self._is_chat = isinstance(original, BaseChatModel)
        self._change(
            _generate=wraps(original._generate)(lambda *args, **kwargs: self._generate(*args, **kwargs)),
            _agenerate=wraps(original._agenerate)(lambda *args, **kwargs: self._agenerate(*args, **kwargs)),
            _stream=self._stream,
            _astream=self._astream,
        )
        if not self._is_chat:
            self._change(cache=False)  # A plain LLM looks in its cache before any callback.

    def take(self, ticket: Ticket, messages: Sequence[BaseMessage]) -> None:
        self._pending.append((ticket, messages))
        if ticket.is_live:
            return
        self._change(cache=False)
        if self._is_chat:
            self._change(rate_limiter=None, require_finish_signal=False)
            self._change(_stream_chat_model_events=None, _astream_chat_model_events=None)
            # LangChain would mend the broken arguments of a call that came as a chunk.
            if ticket.native and ticket.native.get("invalid_tool_calls"):
                self._change(disable_streaming=True)

    def _next(self, asked: str | Sequence[BaseMessage]) -> Ticket:
        if len(self._pending) > 1:
            # The starts of an async batch are reported in no fixed order.
            texts = [asked] if isinstance(asked, str) else [message.text for message in asked]
            self._pending.sort(key=lambda pending: [message.text for message in pending[1]] != texts)
        if self._pending:
            return self._pending.pop(0)[0]
        open_blocks.refuse_unrecorded(f"a request to {self.original.get_name()} that no recorder follows", ADD_RECORDER)
        return Ticket()

    def _generate(self, asked: list[Any], *args: Any, **kwargs: Any) -> Any:
        tickets, live = self._split(asked)
        with live_step():
            result = self.original._generate(live, *args, **kwargs) if live is not None else None
        return self._result(tickets, result, kwargs)

    async def _agenerate(self, asked: list[Any], *args: Any, **kwargs: Any) -> Any:
        tickets, live = self._split(asked)
        with live_step():
            result = await self.original._agenerate(live, *args, **kwargs) if live is not None else None
        return self._result(tickets, result, kwargs)

    def _stream(self, asked: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        if (ticket := self._next(asked)).is_live:
            yield from each_step_in(live_step, self.original._stream(asked, *args, **kwargs))
            return
        yield (chunk := self._chunk(ticket, kwargs))
        if not self._is_chat and kwargs.get("run_manager"):
            kwargs["run_manager"].on_llm_new_token(chunk.text, chunk=chunk)

    async def _astream(self, asked: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        if (ticket := self._next(asked)).is_live:
            async for chunk in each_async_step_in(live_step, self.original._astream(asked, *args, **kwargs)):
                yield chunk
            return
        yield (chunk := self._chunk(ticket, kwargs))
        if not self._is_chat and kwargs.get("run_manager"):
            await kwargs["run_manager"].on_llm_new_token(chunk.text, chunk=chunk)

    def _split(self, asked: list[Any]) -> tuple[list[Ticket], list[Any] | None]:
        """The tickets, and what the model is still to be asked. A plain LLM gets several prompts at once."""
        if self._is_chat:
            ticket = self._next(asked)
            return [ticket], asked if ticket.is_live else None
        tickets = [self._next(prompt) for prompt in asked]
        return tickets, [prompt for prompt, ticket in zip(asked, tickets, strict=True) if ticket.is_live] or None

    def _result(self, tickets: list[Ticket], live: Any, settings: dict[str, Any]) -> Any:
        if all(ticket.is_live for ticket in tickets):
            return live
        if self._is_chat:
            message = message_from(tickets[0], settings.get("response_format"))
            return ChatResult(generations=[ChatGeneration(message=message)])
        fresh = iter(live.generations if live else ())
        texts = [next(fresh) if each.is_live else [Generation(text=message_from(each).text)] for each in tickets]
        return LLMResult(generations=texts, llm_output=live.llm_output if live else None)

    def _chunk(self, ticket: Ticket, settings: dict[str, Any]) -> Any:
        message = message_from(ticket, settings.get("response_format"))
        return as_chunk(message) if self._is_chat else GenerationChunk(text=message.text)


class ToolStandIn(StandIn):
    def __init__(self, original: Any, tool_input: Any) -> None:
        super().__init__(original)
        self.tool_input = tool_input
        self._is_followed = False

        # LangChain reads from the signatures which further arguments to pass.
        @wraps(original._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            with self._running():
                return original._run(*args, **kwargs)

        @wraps(original._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            with self._running():
                return await original._arun(*args, **kwargs)

        self._change(_run=run, _arun=arun)

    def let_run(self) -> None:
        self._is_followed = True

    def give(self, output: Callable[[], Any]) -> None:
        async def later(*args: Any, **kwargs: Any) -> Any:
            return output()

        # The arguments are not checked again, since the record has what came of that too.
        self._change(_run=lambda *args, **kwargs: output(), _arun=later, args_schema=None, response_format="content")

    def _running(self) -> Any:
        if not self._is_followed:
            open_blocks.refuse_unrecorded(f"a call to {self.original.name!r} that no recorder follows", ADD_RECORDER)
        return live_step()


def each_step_in(setting: Callable[[], Any], items: Iterator[Any]) -> Iterator[Any]:
    """A generator shares its reader's context, so the setting must not outlast a step."""
    try:
        while True:
            with setting():
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item
    finally:
        if close := getattr(items, "close", None):
            close()


async def each_async_step_in(setting: Callable[[], Any], items: AsyncIterator[Any]) -> AsyncIterator[Any]:
    try:
        while True:
            with setting():
                try:
                    item = await anext(items)
                except StopAsyncIteration:
                    return
            yield item
    finally:
        if close := getattr(items, "aclose", None):
            await close()
