"""Read from the OpenAI Agents runner what it does not tell its hooks.

Hooks do not get the tools, model and settings that the runner resolved. The agent's own fields would be wrong for a
run that overrides them, and resolving tools again would repeat ``is_enabled`` calls and MCP requests. The runner waits
while a hook runs, so its variables can be read from its suspended coroutines. Only this file, `wrappers` and
`replaying` rely on the SDK's internals.
"""

from __future__ import annotations

import asyncio
import traceback
import weakref
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from agents import (
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    RunState,
    Span,
    ToolCallOutputItem,
    __version__,
    get_current_span,
)
from agents.tool_context import ToolContext
from openai.types.responses import Response

from cleveragents.codec.dialects.fields import kind
from cleveragents.codec.storable import storable
from cleveragents.domain.errors import CleverAgentsError

_REQUEST = frozenset(
    {"model", "model_settings", "all_tools", "handoffs", "output_schema", "server_conversation_tracker"}
)
_TOOL = "tool"
# Reading every task of a busy server is slow, so this remembers which contexts each task works for,
# and whether it runs a tool.
_marks: weakref.WeakKeyDictionary[asyncio.Task[Any], set[object]] = weakref.WeakKeyDictionary()


class Review(NamedTuple):
    """A person's answer to a call that waited for one."""

    call_id: str
    tool: str | None
    approved: bool
    reason: str


def unreadable() -> CleverAgentsError:
    return CleverAgentsError(
        f"cannot read the run from openai-agents {__version__}; call the recorder's hooks only from the "
        "runner's, and upgrade cleveragents if the SDK is newer than it"
    )


def reviews_in(state: RunState[Any]) -> list[Review]:
    """The answers that a paused run was given. Those to a hosted MCP server are left out: its next request has them."""
    # A sub-agent's calls wait here too, but their answers are in its own state.
    own = [item for item in state.get_interruptions() if item.agent is state._current_agent]
    waiting = [item for item in own if kind(storable(item.raw_item)) != "mcp_approval_request"]
    if not waiting or state._context is None:
        return []
    # Asking for a status binds the approval to its call, which is for the runner to do.
    context, reviews = state._context._copy_for_run_state(), []
    for item in waiting:
        name, call_id = item.name or "", item.call_id
        if call_id and (approved := context.get_approval_status(name, call_id, existing_pending=item)) is not None:
            reason = None if approved else context.get_rejection_message(name, call_id, existing_pending=item)
            reviews.append(Review(call_id, item.name, approved, reason or ""))
    return reviews


def conversation_of(state: RunState[Any]) -> str | None:
    """The id of the conversation that the server keeps for a paused run."""
    return state._conversation_id


def has_history_on_server(state: RunState[Any]) -> bool:
    return bool(state._conversation_id or state._previous_response_id or state._auto_previous_response_id)


def trace_id_of(state: RunState[Any]) -> str | None:
    return state._trace_state.trace_id if state._trace_state else None


def namespace_of(tool: FunctionTool) -> dict[str, str | None]:
    return {"namespace": tool._tool_namespace, "namespace_description": tool._tool_namespace_description}


def may_have_custom_data(tool: FunctionTool, context: ToolContext[Any]) -> bool:
    return bool(tool.custom_data_extractor or context._custom_data)


def set_custom_data(context: ToolContext[Any], data: dict[str, Any] | None) -> None:
    context._custom_data = data


def output_for(tool: FunctionTool, context: ToolContext[Any], result: object) -> object:
    """What the model is told of a tool's result."""
    assert context.tool_call
    schema, adapter = tool.output_json_schema, tool._output_type_adapter
    return ItemHelpers.tool_call_output_item(
        context.tool_call, result, output_json_schema=schema, output_type_adapter=adapter
    )["output"]


def is_agent(tool: FunctionTool) -> bool:
    return tool._is_agent_tool


def failure_handling(tool: FunctionTool) -> Literal["default", "custom", "none"]:
    """What turns the tool's exception into text for the model."""
    if not hasattr(tool.on_invoke_tool, "_on_handled_error"):
        return "none"
    if tool._use_default_failure_error_function:
        return "default"
    return "custom" if tool._failure_error_function else "none"


class RunnerView:
    """Reads the variables of one run."""

    def __init__(self) -> None:
        # The reference is weak, since a finished task holds the run's result.
        self._seen_in: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()

    def request(self, context: RunContextWrapper[Any]) -> dict[str, Any]:
        """The variables of the function that is about to ask the model."""
        for task in chain(list(self._seen_in), _tasks_marked(id(context))):
            for variables in _variables(task, "context_wrapper"):
                if variables["context_wrapper"] is context and variables.keys() >= _REQUEST:
                    self._seen_in.add(task)
                    return variables
        raise unreadable()


def tool_in(span: Span[Any]) -> ToolContext[Any] | None:
    """The call that a function's span is for."""
    found = (each for task in _tasks_marked(_TOOL) for each in _variables(task, "span_fn"))
    return next((each["tool_context"] for each in found if each["span_fn"] is span), None)


def output_item_of(context: ToolContext[Any]) -> ToolCallOutputItem | None:
    """What the runner has made of the result of a tool that has just ended."""
    found = (each for task in _tasks_marked(_TOOL) for each in _variables(task, "output_item"))
    return next((each["output_item"] for each in found if each.get("tool_context") is context), None)


def rejected_response(error: BaseException) -> Response | None:
    """The cut-off or failed response that the SDK raised this error for. The error itself has none of its text."""
    found = (frame.f_locals.get("response") for frame, _ in traceback.walk_tb(error.__traceback__))
    return next((each for each in found if isinstance(each, Response) and each.status), None)


def enclosing_spans() -> Iterator[Span[Any]]:
    """The spans around this code, innermost first. They follow it into other tasks and threads, traced or not."""
    span = get_current_span()
    while isinstance(span, Span):
        yield span
        token = getattr(span, "_prev_span_token", None)
        span = token.old_value if token else None


def task_of(context: ToolContext[Any]) -> asyncio.Task[Any] | None:
    """The task that runs a tool call."""
    for task in _tasks_marked(_TOOL):
        if any(each["tool_context"] is context for each in islice(_variables(task, "tool_context"), 1)):
            return task
    return None


def _tasks_marked(mark: object) -> Iterator[asyncio.Task[Any]]:
    """The tasks that had this mark when first read; then those that have it now."""
    tasks = asyncio.all_tasks()
    for again in (False, True):
        for task in tasks:
            marks = None if again else _marks.get(task)
            if marks is None and getattr(task.get_coro(), "cr_suspended", False):
                marks = _marks[task] = {id(v["context_wrapper"]) for v in _variables(task, "context_wrapper")}
                marks.update(_TOOL for _ in _variables(task, "tool_context"))
            if marks and mark in marks:
                yield task


def _variables(task: asyncio.Task[Any], name: str) -> Iterator[dict[str, Any]]:
    """The variables of each of the SDK's functions that waits in this task and has set ``name``."""
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        declared = name in frame.f_code.co_varnames or name in frame.f_code.co_cellvars
        if declared and frame.f_globals.get("__name__", "").startswith("agents."):
            variables = dict(frame.f_locals)  # From Python 3.13 on it is a proxy, whose keys are no set.
            if variables.get(name) is not None:
                yield variables
        coroutine = coroutine.cr_await
