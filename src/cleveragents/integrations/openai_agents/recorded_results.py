"""A recorded or corrected result, as the tool would return it, so that the model is told the same."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_type_hints

from agents import ApplyPatchResult, FunctionTool, ShellCallOutcome, ShellCommandOutput, ShellResult, UserError
from agents.tool_context import ToolContext
from pydantic import TypeAdapter

from cleveragents.application.replay.tickets import GivenResult
from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.recording.raised import exception_from


def function_result(given: GivenResult, tool: FunctionTool, context: ToolContext[Any]) -> Any:
    if given.is_corrected:
        return given.value
    if error := exception_from(given.native, given.error):
        raise error
    native = given.native or {}
    runner.set_custom_data(context, native.get("custom_data"))
    if "raw_item" not in native:
        return given.value
    seen = native["raw_item"]["output"]
    # Guardrails and the program get the result too, so it has its own type wherever that reads the same.
    for value in _forms_of(given.value, tool):
        with suppress(UserError):
            if runner.output_for(tool, context, value) == seen:
                return value
    if isinstance(seen, str):
        return seen
    return [part | {"type": part["type"].removeprefix("input_")} for part in seen]


def _forms_of(value: Any, tool: FunctionTool) -> Iterator[Any]:
    yield value
    try:
        declared = TypeAdapter(get_type_hints(tool.__wrapped__)["return"]).validate_python(value)
    except Exception:
        return  # The tool declares no type that the stored value fits.
    yield declared


def shell_result(given: GivenResult) -> ShellResult | str:
    if not (isinstance(given.value, list) and all(isinstance(each, dict) for each in given.value)):
        return str(given.value)
    outputs = [
        ShellCommandOutput(
            each.get("stdout", ""), each.get("stderr", ""), ShellCallOutcome(**each.get("outcome", {"type": "exit"}))
        )
        for each in given.value
    ]
    return ShellResult(outputs, (given.native or {}).get("max_output_length"))


def patch_result(given: GivenResult) -> ApplyPatchResult:
    text = None if given.value is None else str(given.value)
    return ApplyPatchResult("failed" if given.success is False else "completed", text)


def screenshot(given: GivenResult) -> str:
    """The image in base64."""
    address = given.value.get("image_url", "") if isinstance(given.value, dict) else str(given.value)
    return address.rpartition("base64,")[2]
