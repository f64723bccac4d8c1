"""While a block is open, stops the requests and tools in it that no recorder has let through."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.toolsets import CombinedToolset

from cleveragents.application.replay import open_blocks
from cleveragents.integrations.recording.wrapping import Function, Wrappers

_RECORD_IT = "give every agent a DecisionRecorder, or make the request inside a tool or outside the block"
_REMEDIES = {
    "request": _RECORD_IT,
    "request_stream": _RECORD_IT,
    "count_tokens": _RECORD_IT,
    "compact_messages": "record and replay the agent without the provider's compaction",
    "batch_create": "run the agent without BatchModelRequests inside the block",
}
_wrappers = Wrappers()


@contextmanager
def refusing() -> Iterator[None]:
    with _wrappers.removed_afterwards():
        _wrappers.wrap(CombinedToolset, "call_tool", _refusing_tool)
        # A provider's class is imported only when a model is first made from its name.
        _wrappers.wrap(Model, "__init__", _guarding_its_class)
        kinds: list[type] = [Model]
        for kind in kinds:
            kinds += kind.__subclasses__()
            _guard(kind)
        yield


def _guard(kind: type) -> None:
    for name, remedy in _REMEDIES.items():
        _wrappers.wrap(kind, name, lambda method, remedy=remedy: _refusing_request(method, remedy))  # type: ignore[misc]


def _guarding_its_class(initialise: Function) -> Function:
    def initialising(model: Model, *args: Any, **kwargs: Any) -> None:
        initialise(model, *args, **kwargs)
        if open_blocks.current():
            _guard(type(model))

    return initialising


def _refusing_request(method: Function, remedy: str) -> Function:
    def refusing(model: Model, *args: Any, **kwargs: Any) -> Any:
        # These two only pass a request on, and may stand outside the model that replays.
        if open_blocks.current() and not isinstance(model, WrapperModel | FallbackModel):
            open_blocks.refuse_unrecorded(f"a request to {model.model_name!r} that no recorder follows", remedy)
        return method(model, *args, **kwargs)

    return refusing


def _refusing_tool(call_tool: Function) -> Function:
    async def refusing(toolset: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        tool = args[2] if len(args) > 2 else kwargs["tool"]
        if tool.tool_def.kind != "output":
            open_blocks.refuse_unrecorded(
                f"a call to {name!r} that no recorder follows", "give its agent a DecisionRecorder"
            )
        return await call_tool(toolset, name, *args, **kwargs)

    return refusing
