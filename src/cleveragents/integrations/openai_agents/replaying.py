"""The wrappers that are in place while a `replay` or `rerun` block is open. They pass on the runs outside it.

A hook cannot answer in a tool's place, and a run without the recorder fires none, so these wrap the runner's steps.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from agents import FunctionTool, RunItem
from agents import tool as sdk_tools
from agents.run_internal import run_loop, tool_actions, tool_execution
from agents.tool_context import ToolContext
from openai.resources.responses import AsyncResponses

from cleveragents.application.replay.tickets import GivenResult
from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.openai_agents import recorded_results, runner
from cleveragents.integrations.openai_agents.requests import results_in
from cleveragents.integrations.openai_agents.run import RecordedRun
from cleveragents.integrations.openai_agents.watch import current, refuse_unrecorded
from cleveragents.integrations.recording.wrapping import Function, Wrappers

_wrappers = Wrappers()
_computer_call: ContextVar[_LocalCall | None] = ContextVar("cleveragents_openai_computer", default=None)


@contextmanager
def intercepting() -> Iterator[None]:
    with _wrappers.removed_afterwards():
        _wrappers.wrap(run_loop, "get_response_with_retry", _check_request)
        _wrappers.wrap(run_loop, "stream_response_with_retry", _check_request)
        _wrappers.wrap(AsyncResponses, "compact", _refuse_compaction)
        _wrappers.wrap(tool_execution, "_invoke_function_tool_with_metadata", _replay_function_tool)
        for action, field in (
            (tool_actions.ShellAction, "shell_tool"),
            (tool_actions.LocalShellAction, "local_shell_tool"),
            (tool_actions.ApplyPatchAction, "apply_patch_tool"),
            (tool_actions.CustomToolAction, "custom_tool"),
            (tool_actions.ComputerAction, "computer_tool"),
        ):
            _wrappers.wrap(action, "execute", partial(_replay_local_tool, action, field))
        _wrappers.wrap(tool_actions.ComputerAction, "_execute_action_and_capture", _replay_computer)
        yield


def _check_request(original: Function) -> Function:
    """Every model is asked through here, whatever its class or provider. `wrappers` then answers in its place."""

    def ask(*args: Any, **kwargs: Any) -> Any:
        watch = current.get()
        if watch and watch.stand_in:
            watch.stand_in.ticket()
        else:
            agent = f"the agent {watch.agent_name!r}" if watch else "an agent"
            refuse_unrecorded(f"a request of {agent}, which no recorder follows,")
        return original(*args, **kwargs)

    return ask


def _refuse_compaction(original: Function) -> Function:
    def compact(*args: Any, **kwargs: Any) -> Any:
        refuse_unrecorded("a request to compact the history", "record with a session that makes none")
        return original(*args, **kwargs)

    return compact


async def _replayed_run(tool: str) -> RecordedRun | None:
    """None outside a block. A resumed run may start a tool before any hook has fired."""
    watch = current.get()
    if watch and watch.state and not watch.followers:
        await watch.all_followers()
    if watch and watch.stand_in:
        run: RecordedRun = next(each for each in watch.followers.values() if each.track is watch.stand_in.track)
        return run
    refuse_unrecorded(f"a call to {tool!r}, which no recorder follows,")
    return None


def _replay_function_tool(original: Function) -> Function:
    """MCP tools and sub-agents are function tools too. A tool's timeout and its error function are inside this."""

    async def invoke(*, function_tool: FunctionTool, context: ToolContext[Any], **options: Any) -> Any:
        really = partial(original, function_tool=function_tool, context=context, **options)
        if not (run := await _replayed_run(function_tool.name)):
            return await really()
        execution = await run.execution(context)
        assert execution

        def start() -> Any:
            execution.is_held_back = False
            return really()

        def convert(given: GivenResult) -> Any:
            execution.is_held_back, execution.is_given = False, True
            value = recorded_results.function_result(given, function_tool, context)
            # Text about an error is not checked against the tool's output schema.
            may_be_error = isinstance(value, str) and not (given.success or given.is_corrected)
            return sdk_tools._FunctionToolInvocationResult(value, is_sdk_generated_error=may_be_error)

        agent_tool = function_tool if runner.is_agent(function_tool) else None
        return await run.stand_in.use_tool(execution.decision, start, convert, agent_tool)

    return invoke


@dataclass
class _LocalCall:
    """A call to a shell, an editor, a computer or a custom tool. It is decided once any approval has been given."""

    run: RecordedRun
    call_id: str
    decision: Decision | None = None

    async def perform(self, function: Function, convert: Callable[[GivenResult], Any], *args: Any) -> Any:
        # A patch of several files has one result.
        convert = convert if self.decision is None else lambda _: None
        self.decision = self.decision or await self.run.claim_local(self.call_id)
        return await self.run.stand_in.use_tool(self.decision, partial(function, *args), convert)

    def copy_of(self, tool: Any) -> Any:
        """The same tool, with this call between the runner and the program's code."""
        tool = copy.copy(tool)
        if editor := getattr(tool, "editor", None):
            edits = {name: getattr(editor, name, None) for name in ("create_file", "update_file", "delete_file")}
            performed = {name: self._instead(edit, recorded_results.patch_result) for name, edit in edits.items()}
            tool.editor = SimpleNamespace(**performed)
        convert = recorded_results.shell_result if isinstance(tool, sdk_tools.ShellTool) else lambda given: given.value
        for name in ("executor", "on_invoke_tool"):
            if function := getattr(tool, name, None):
                setattr(tool, name, self._instead(function, convert))
        return tool

    def _instead(self, function: Any, convert: Callable[[GivenResult], Any]) -> Function:
        return partial(self.perform, function, convert)


def _replay_local_tool(action: type, field: str, original: Any) -> Function:
    really, keyword = original.__get__(None, action), "action" if field == "computer_tool" else "call"

    async def execute(**options: Any) -> Any:
        step = options[keyword]
        tool, made = getattr(step, field), step.tool_call
        if not (run := await _replayed_run(tool.name)):
            return await really(**options)
        call = _LocalCall(run, made.get("call_id", "") if isinstance(made, dict) else made.call_id)
        if field != "computer_tool":
            options[keyword] = copy.copy(step)
            setattr(options[keyword], field, call.copy_of(tool))
        token = _computer_call.set(call)
        try:
            item: RunItem = await really(**options)
        finally:
            _computer_call.reset(token)
        if call.decision and item.type == "tool_call_output_item":
            results = results_in([item.to_input_item()])
            await run.recorder.harmlessly(run.track, run.track.settle, results)
        # The runner takes a refusal for the tool's own error, and would show it to the model.
        run.stand_in.stop_if_refused()
        return item

    return execute


def _replay_computer(original: Any) -> Function:
    really = original.__get__(None, tool_actions.ComputerAction)

    async def act(computer: Any, tool_call: Any) -> Any:
        call = _computer_call.get()
        if call and call.call_id == tool_call.call_id:
            return await call.perform(really, recorded_results.screenshot, computer, tool_call)
        return await really(computer, tool_call)

    return act
