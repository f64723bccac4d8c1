"""Stands between a run and its model inside a `replay` or `rerun` block."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext, exceptions
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse, TextPart
from pydantic_ai.models import CompletedStreamedResponse, Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.tickets import Ticket
from cleveragents.codec import json_data


class ReplayedModel(WrapperModel):
    """It serves one attempt, which has one ticket however many requests a provider needs for it."""

    def __init__(self, wrapped: Model, find_ticket: Callable[[], Awaitable[Ticket]]) -> None:
        super().__init__(wrapped)
        self._find_ticket = find_ticket
        self._ticket: Ticket | None = None

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        if response := await self._recorded():
            return response
        with open_blocks.really_running():
            return await self.wrapped.request(messages, model_settings, model_request_parameters)

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        parameters = model_request_parameters
        if response := await self._recorded():
            yield CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)
            return
        async with AsyncExitStack() as stack:
            # The code that reads the stream is the program's, and stays in the block.
            with open_blocks.really_running():
                opening = self.wrapped.request_stream(messages, model_settings, parameters, run_context)
                stream = await stack.enter_async_context(opening)
            yield stream

    async def count_tokens(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> RequestUsage:
        self._ticket = ticket = self._ticket or await self._find_ticket()
        if not ticket.is_live:
            return RequestUsage(input_tokens=_response(ticket).usage.input_tokens)
        with open_blocks.really_running():
            return await self.wrapped.count_tokens(messages, model_settings, model_request_parameters)

    async def _recorded(self) -> ModelResponse | None:
        self._ticket = ticket = self._ticket or await self._find_ticket()
        if ticket.failure:
            raise _failure(ticket.failure, self.model_name)
        return None if ticket.is_live else _response(ticket)


def _response(ticket: Ticket) -> ModelResponse:
    """It keeps its usage, so that a run meets its usage limits where it met them then."""
    native = ticket.native or {"kind": "response", "parts": []}
    (response,) = ModelMessagesTypeAdapter.validate_json(json_data.dumps([native]))
    assert isinstance(response, ModelResponse)
    if response.state == "suspended":
        # The provider's job is long over, and must not be polled.
        response.state = "complete"
    if ticket.is_corrected:
        response.provider_response_id = None
    return response if ticket.text is None else _saying(ticket.text, response)


def _saying(text: str, response: ModelResponse) -> ModelResponse:
    # OpenAI accepts reasoning only before the item that it came with, so the text keeps its id.
    said = next((part for part in response.parts if isinstance(part, TextPart)), TextPart(""))
    others = [part for part in response.parts if not isinstance(part, TextPart)]
    parts = [*others, replace(said, content=text, provider_details=None)]
    return replace(response, parts=parts, finish_reason="stop", state="complete", provider_details=None)


def _failure(summary: str, model_name: str) -> Exception:
    """An error of the class that the request met, since a fallback goes by that."""
    name, _, status = summary.partition(" (status ")
    kind: Any = getattr(exceptions, name, None)
    if not (isinstance(kind, type) and issubclass(kind, exceptions.ModelAPIError)):
        kind = type(name, (exceptions.ModelHTTPError if status else exceptions.ModelAPIError,), {})
    message = f"{summary}, as when this request was recorded"
    error: Exception = Exception.__new__(kind)
    if isinstance(error, exceptions.ModelHTTPError):
        exceptions.ModelHTTPError.__init__(error, int(status.rstrip(")") or 500), model_name, message)
    elif isinstance(error, exceptions.ModelAPIError):
        exceptions.ModelAPIError.__init__(error, model_name, message)
    return error
