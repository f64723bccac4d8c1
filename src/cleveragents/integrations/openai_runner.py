"""Read from the OpenAI Agents runner what it does not tell its hooks.

Hooks get neither the run's configuration and session nor the tools, model and settings that the runner
resolved. The agent's own fields would be wrong for a run that overrides them, and resolving tools again
would repeat ``is_enabled`` calls and MCP requests. The runner waits while a hook runs, so its variables can
be read from its suspended coroutines. All reliance on the SDK's internals is in this file.
"""

from __future__ import annotations

import asyncio
import weakref
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

from agents import FunctionTool, RunConfig, RunContextWrapper, Session, Span, __version__, get_current_span
from agents.tool_context import ToolContext

from cleveragents.domain.errors import CleverAgentsError

_RUN = frozenset({"run_config", "session", "server_conversation_tracker"})
_REQUEST = _RUN | {"model", "model_settings", "all_tools", "handoffs", "output_schema"}
_TOOL = "tool"
# Reading every task of a busy server is slow, so this remembers which families of contexts each task works for,
# and whether it runs a tool.
_marks: weakref.WeakKeyDictionary[asyncio.Task[Any], set[object]] = weakref.WeakKeyDictionary()


class Configuration(NamedTuple):
    run_config: RunConfig
    session: Session | None
    server_conversation: Any
    """What tracks a conversation that the server keeps, or None."""


def family(context: RunContextWrapper[Any]) -> int:
    """The same for a run's context, its tools' contexts, and the runs that a tool hands its context to."""
    return id(context._approvals)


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
    """Reads the variables of the run that has this context, or (``of_tool``) that made this tool's context."""

    def __init__(self, context: RunContextWrapper[Any], *, of_tool: bool) -> None:
        self._family = family(context)
        # The reference is weak, since a finished task holds the run's result, and with it the context.
        self._seen_in: weakref.WeakSet[asyncio.Task[Any]] = weakref.WeakSet()
        found = self._find(_RUN, lambda other: family(other) == family(context) and (other is context) != of_tool)
        self.context: weakref.ref[RunContextWrapper[Any]] = weakref.ref(found["context_wrapper"])

    def configuration(self) -> Configuration:
        """What the run was started with."""
        found = self._find(_RUN, self._is_ours)
        return Configuration(found["run_config"], found["session"], found["server_conversation_tracker"])

    def request(self) -> dict[str, Any]:
        """The variables of the function that is about to ask the model."""
        return self._find(_REQUEST, self._is_ours)

    def _is_ours(self, context: RunContextWrapper[Any]) -> bool:
        return context is self.context()

    def _find(self, names: frozenset[str], wanted: Callable[[RunContextWrapper[Any]], bool]) -> dict[str, Any]:
        for task in chain(list(self._seen_in), _tasks_marked(self._family)):
            for variables in _variables(task, "context_wrapper"):
                if wanted(variables["context_wrapper"]) and variables.keys() >= names:
                    self._seen_in.add(task)
                    return variables
        raise CleverAgentsError(
            f"cannot read the run from openai-agents {__version__}; call the recorder's hooks only from the "
            "runner's, and upgrade cleveragents if the SDK is newer than it"
        )


def calling_tool(context: RunContextWrapper[Any]) -> ToolContext[Any] | None:
    """The call that began this run: that of an ``as_tool`` agent, or of a tool that awaits the run."""
    for task, tool in _tool_tasks(thorough=False):
        if isinstance(context, ToolContext) and tool.tool_call and context.tool_call is tool.tool_call:
            return tool
        if any(v["context_wrapper"] is context and v.keys() >= _RUN for v in _variables(task, "context_wrapper")):
            return tool
    return None


def enclosing_spans() -> Iterator[Span[Any]]:
    """The spans around this code, innermost first. They follow it into other tasks and threads, traced or not."""
    span = get_current_span()
    while isinstance(span, Span):
        yield span
        token = getattr(span, "_prev_span_token", None)
        span = token.old_value if token else None


def task_of(context: ToolContext[Any]) -> asyncio.Task[Any] | None:
    """The task that runs a tool call."""
    return next((task for task, tool in _tool_tasks(thorough=True) if tool is context), None)


def _tasks_marked(mark: object, *, thorough: bool = True) -> Iterator[asyncio.Task[Any]]:
    """The tasks that had this mark when first read; then, if ``thorough``, those that have it now."""
    tasks = asyncio.all_tasks()
    for again in (False, True) if thorough else (False,):
        for task in tasks:
            marks = None if again else _marks.get(task)
            if marks is None and getattr(task.get_coro(), "cr_suspended", False):
                marks = _marks[task] = {family(v["context_wrapper"]) for v in _variables(task, "context_wrapper")}
                marks.update(_TOOL for _ in _variables(task, "tool_context"))
            if marks and mark in marks:
                yield task


def _tool_tasks(*, thorough: bool) -> Iterator[tuple[asyncio.Task[Any], ToolContext[Any]]]:
    for task in _tasks_marked(_TOOL, thorough=thorough):
        for variables in islice(_variables(task, "tool_context"), 1):
            yield task, variables["tool_context"]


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
