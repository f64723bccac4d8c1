"""One execution of a tool, and what came of it."""

from __future__ import annotations

import asyncio
import copy
import logging
from dataclasses import dataclass
from typing import Any

from agents import FunctionTool, Tool, ToolErrorFormatterArgs, UserError
from agents.tool_context import ToolContext
from pydantic import BaseModel

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import INTERRUPTED, NOT_STARTED
from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.recording.exchange import Result

logger = logging.getLogger("cleveragents")


@dataclass
class Execution:
    decision: Decision
    context: ToolContext[Any]
    tool: Tool | None = None
    has_subagent: bool = False
    is_finished: bool = False
    is_held_back: bool = False  # Inside a block, until its tool really starts.
    is_given: bool = False  # Inside a block, if it got a result without running.
    _error: Result | None = None
    _task: asyncio.Task[Any] | None = None

    def watch_for_failure(self, tool: FunctionTool) -> None:
        """No hook reports a tool's exception, and by default the model is told only that there was one."""

        def note(args: ToolErrorFormatterArgs[Any]) -> Any:
            if args.run_context is context and args.error:
                self._error = Result.raised(args.error)
            return formatter(args) if formatter else None

        context, handling = self.context, runner.failure_handling(tool)
        if handling == "default" and context.run_config:
            formatter = context.run_config.tool_error_formatter
            # The context is this call's alone, and the run's configuration stays as it is.
            context.run_config = copy.copy(context.run_config)
            context.run_config.tool_error_formatter = note
        if handling == "none" or tool.timeout_behavior == "raise_exception":
            self._task = runner.task_of(context)

    def returned(self, value: object) -> Result:
        if not isinstance(value, str | int | float | dict | list | BaseModel | None):
            value = str(value)  # As the model is told.
        if self._error:
            return self._error._replace(value=value)
        if not isinstance(tool := self.tool, FunctionTool):
            return Result(value)
        if runner.is_agent(tool) and not (self.has_subagent or self.is_given):
            logger.warning(
                "The turns of the sub-agent %r were not recorded; pass the recorder to as_tool(hooks=...)", tool.name
            )
        # Text from the tool's own error function, or about a timeout, looks like any other result.
        may_hide_failure = runner.failure_handling(tool) == "custom" or tool.timeout_seconds is not None
        return Result(value, None if may_hide_failure and isinstance(value, str) else True)

    def native(self, value: object) -> dict[str, Any] | None:
        """The item that the model gets, and the data that it does not get, where they have more than the value."""
        if not isinstance(self.tool, FunctionTool):
            return None
        if isinstance(value, str) and not runner.may_have_custom_data(self.tool, self.context):
            return None
        item = runner.output_item_of(self.context)
        return {"raw_item": item.raw_item, "custom_data": item.custom_data} if item else None

    def interrupted(self) -> Result:
        """The outcome of a tool that had not returned when its run ended. It may have taken effect all the same."""
        if self.is_held_back:
            return Result(NOT_STARTED)
        if self._task and self._task.done() and not self._task.cancelled() and (error := self._task.exception()):
            # The runner wraps the tool's own exception.
            return Result.raised(error.__cause__ if isinstance(error, UserError) and error.__cause__ else error)
        return self._error or Result("no result: the run ended first", native={INTERRUPTED: True})
