"""What came of one try at a request, as far as it got."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from agents import ModelBehaviorError, ModelResponse
from openai.types.responses import Response
from pydantic import BaseModel

from cleveragents.codec.dialects import RESPONSES, Answer
from cleveragents.codec.dialects.responses import ending_of
from cleveragents.codec.storable import storable
from cleveragents.domain.models.core.turn import Timing
from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.recording.exchange import now, token_usage

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_COUNTS = ("input_tokens", "output_tokens", "total_tokens", "input_tokens_details", "output_tokens_details")


@dataclass
class Attempt:
    started_at: datetime = field(default_factory=now)
    ended_at: datetime | None = None
    error: BaseException | None = None
    response: ModelResponse | Response | None = None
    _ending: object = None
    _served_by: str | None = None
    _response_id: str | None = None
    _is_chat: bool = False  # The SDK then makes up the response, with the model that was asked for.
    _items: dict[int, Any] = field(default_factory=dict)  # A stream's finished items, by their place.
    _deltas: dict[int, list[Any]] = field(default_factory=dict)  # The pieces of the others.

    def saw_whole(self, fetched: Any) -> None:
        """Note a response, a chat completion or a chunk of one."""
        if isinstance(fetched, Response):
            if not self._is_chat:
                self._ending = ending_of(
                    storable({"status": fetched.status, "incomplete_details": fetched.incomplete_details})
                )
                self._served_by, self._response_id = fetched.model, fetched.id
        elif (choices := getattr(fetched, "choices", None)) is not None:
            self._is_chat = True
            self._ending = (getattr(choices[0], "finish_reason", None) if choices else None) or self._ending
            self._served_by = getattr(fetched, "model", None) or self._served_by
            self._response_id = getattr(fetched, "id", None) or self._response_id

    def saw_event(self, event: Any) -> None:
        kind = getattr(event, "type", None) or ""
        if kind in _LAST_EVENTS:
            self.response = event.response
            self.saw_whole(event.response)
        elif kind == "response.created":
            self.saw_whole(event.response)
            self._ending = None
        elif kind == "response.output_item.done":
            self._items[event.output_index] = event.item
            self._deltas.pop(event.output_index, None)
        elif kind.endswith(("_text.delta", "refusal.delta")):
            self._deltas.setdefault(event.output_index, []).append(event)

    def end(self, error: BaseException | None) -> None:
        self.ended_at = now()
        self.error = error
        if isinstance(error, GeneratorExit) and self.response:
            # The runner closes a stream at its last event, and raises this error if that is a failure.
            self.error = (
                None
                if self._is_chat or self._ending == "completed"
                else ModelBehaviorError("The response is not whole.")
            )
        if isinstance(error, ModelBehaviorError) and not self.response and (cut := runner.rejected_response(error)):
            self.response = cut
            self.saw_whole(cut)

    def answer(self) -> Answer:
        """Its native form is a `ModelResponse`. A `Response` would repeat the request, keys and all."""
        output = self.response.output if self.response and self.response.output else self._streamed_output()
        usage = self.response.usage if self.response else None
        native = {
            "output": storable([_as_sent(item) for item in output]),
            "usage": storable({name: value for name in _COUNTS if (value := getattr(usage, name, None))})
            if usage
            else {},
            "response_id": getattr(self.response, "response_id", None if self._is_chat else self._response_id),
        }
        for name in ("end_turn", "checkpoint_reason"):
            if isinstance(self.response, ModelResponse) and (decided := getattr(self.response, name)) is not None:
                native[name] = decided
        is_abandoned = not self.response and isinstance(self.error, asyncio.CancelledError | GeneratorExit)
        ending = "abandoned" if is_abandoned else self._ending
        counts = usage and token_usage(
            {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "cached_tokens": getattr(usage.input_tokens_details, "cached_tokens", None),
                "cache_write_tokens": getattr(usage.input_tokens_details, "cache_write_tokens", None),
                "reasoning_tokens": getattr(usage.output_tokens_details, "reasoning_tokens", None),
            }
        )
        facts = {"status": ending, "model": self._served_by, "id": self._response_id}
        answer = RESPONSES.read_reply(native | facts)
        timing = Timing(started_at=self.started_at, ended_at=max(self.ended_at or now(), self.started_at))
        return answer._replace(
            reply=answer.reply.model_copy(
                update={"native": native if output else None, "timing": timing, "usage": counts}
            )
        )

    def _streamed_output(self) -> list[Any]:
        items = {place: _unfinished_item(deltas) for place, deltas in self._deltas.items()} | self._items
        return [items[place] for place in sorted(items)]


def _as_sent(item: Any) -> Any:
    """A field that the provider left out stays out, or the restored item would send it back as null."""
    return item.model_dump(exclude_unset=True, by_alias=True, warnings=False) if isinstance(item, BaseModel) else item


def _unfinished_item(deltas: list[Any]) -> dict[str, Any]:
    text, first = "".join(each.delta for each in deltas), deltas[0]
    item = {"id": first.item_id, "status": "incomplete"}
    if "reasoning" in first.type:
        return item | {"type": "reasoning", "summary": [{"type": "summary_text", "text": text}]}
    said = {"type": "output_text", "text": text, "annotations": []}
    part = {"type": "refusal", "refusal": text} if "refusal" in first.type else said
    return item | {"type": "message", "role": "assistant", "content": [part]}


class WatchedChunks:
    """Stands in for a stream of Chat Completions, and shows each chunk to the attempt."""

    def __init__(self, chunks: Any, attempt: Attempt) -> None:
        self._chunks, self._iterator, self._attempt = chunks, aiter(chunks), attempt
        attempt._is_chat = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chunks, name)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        chunk = await anext(self._iterator)
        self._attempt.saw_whole(chunk)
        return chunk
