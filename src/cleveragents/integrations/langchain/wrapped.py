"""While a block is open, sends its calls of models and tools to stand-ins. All other calls pass straight on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM
from langchain_core.tools import BaseTool

from cleveragents.application.replay import open_blocks
from cleveragents.integrations.langchain.stand_ins import (
    ModelStandIn,
    StandIn,
    ToolStandIn,
    each_async_step_in,
    each_step_in,
    in_live_step,
    starting,
)
from cleveragents.integrations.recording.wrapping import Function, Wrappers

_wrappers = Wrappers()


@contextmanager
def intercepting() -> Iterator[None]:
    with _wrappers.removed_afterwards():
        for model in (BaseChatModel, BaseLLM):
            _wrappers.wrap(model, "generate", _called)
            _wrappers.wrap(model, "agenerate", _awaited)
            _wrappers.wrap(model, "stream", _streamed(each_step_in))
            _wrappers.wrap(model, "astream", _streamed(each_async_step_in))
        _wrappers.wrap(BaseChatModel, "stream_events", _refused_in_version_3)
        _wrappers.wrap(BaseChatModel, "astream_events", _refused_in_version_3)
        _wrappers.wrap(BaseTool, "run", _called)
        _wrappers.wrap(BaseTool, "arun", _awaited)
        yield


def _stand_in_for(original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> StandIn | None:
    if not (open_blocks.current() or in_live_step.get()):
        return None
    # A model that cannot stream calls its own `generate`.
    if (outer := starting.get()) and outer.copy is original:
        return None
    if isinstance(original, BaseTool):
        return ToolStandIn(original, args[0] if args else kwargs.get("tool_input"))
    return ModelStandIn(original)


def _called(method: Function) -> Function:
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not (stand_in := _stand_in_for(self, args, kwargs)):
            return method(self, *args, **kwargs)
        with stand_in.announced():
            return method(stand_in.copy, *args, **kwargs)

    return call


def _awaited(method: Function) -> Function:
    async def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not (stand_in := _stand_in_for(self, args, kwargs)):
            return await method(self, *args, **kwargs)
        with stand_in.announced():
            return await method(stand_in.copy, *args, **kwargs)

    return call


def _streamed(each_step: Function) -> Callable[[Function], Function]:
    def wrapper(method: Function) -> Function:
        def call(self: Any, *args: Any, **kwargs: Any) -> Any:
            if not (stand_in := _stand_in_for(self, args, kwargs)):
                return method(self, *args, **kwargs)
            return each_step(stand_in.announced, method(stand_in.copy, *args, **kwargs))

        return call

    return wrapper


def _refused_in_version_3(method: Function) -> Function:
    """That version asks the model only once its reader wants more, which may be in any thread."""

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("version") == "v3":
            open_blocks.refuse_unrecorded("a model's own stream_events(version='v3')", "use its stream() or invoke()")
        return method(self, *args, **kwargs)

    return call
