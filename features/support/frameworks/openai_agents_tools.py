"""A tool of each kind that the OpenAI Agents SDK runs, with the model's call to it. Each notes that it really ran."""

import asyncio
from dataclasses import dataclass
from unittest.mock import create_autospec

import agents
from agents.mcp import MCPServer
from mcp import types as mcp
from pydantic import BaseModel
from support.model_server import Reply


class Quote(BaseModel):
    vendor: str
    price: int


@dataclass
class Note:
    vendor: str


RESULTS = {
    "a dict": lambda vendor: {"vendor": vendor, "sizes": (1, 2)},
    "a model": lambda vendor: Quote(vendor=vendor, price=5),
    "a dataclass": Note,
    "None": lambda vendor: None,
    "an image": lambda vendor: [
        agents.ToolOutputText(text=vendor),
        agents.ToolOutputImage(image_url="https://shop.invalid/quote.png"),
    ],
    "an output schema": lambda vendor: Quote(vendor=vendor, price=5),
    "a model as the answer": lambda vendor: Quote(vendor=vendor, price=5),
    "a secret result": lambda vendor: "ask ada@example.com",
}
FAILING = ("an error", "an error function", "a fatal error", "an error and a schema")


def _too_much(data):
    return agents.ToolGuardrailFunctionOutput.reject_content("Too much.")


OPTIONS = {
    "an error function": {"failure_error_function": lambda context, error: f"Sorry: {error!r}"},
    "a fatal error": {"failure_error_function": None},
    "an output schema": {"output_type": Quote},
    "an error and a schema": {"output_type": Quote},
    "a timeout": {"timeout": 0.02},
    "a fatal timeout": {"timeout": 0.02, "timeout_behavior": "raise_exception"},
    "a call's guardrail": {"tool_input_guardrails": [agents.ToolInputGuardrail(_too_much)]},
    "a result's guardrail": {"tool_output_guardrails": [agents.ToolOutputGuardrail(_too_much)]},
    "an approval": {"needs_approval": True},
    "an expert's approval": {"needs_approval": True},
    "an unrecorded expert's approval": {"needs_approval": True},
}


def quote_tool(case, ran, swaps):
    async def quote(vendor: str):
        """Ask for a price."""
        ran.append(f"quote {vendor}")
        if "timeout" in case or swaps.get("hangs"):
            await asyncio.Event().wait()
        if case in FAILING:
            raise KeyError(vendor)
        return RESULTS[case](vendor) if case in RESULTS else swaps.get(vendor, f"{vendor} asks 5")

    if case == "a model as the answer":
        quote.__annotations__["return"] = Quote
    return agents.function_tool(quote, **OPTIONS.get(case, {}))


def _call(kind, **fields):
    item = {"type": kind, "id": "item_1", "call_id": "call_1", "status": "completed"}
    return Reply(raw={"output": [item | fields]})


_SHELL_CALL = _call("shell_call", action={"commands": ["ls"]})
_PATCH_CALL = _call("apply_patch_call", operation={"type": "update_file", "path": "a.txt", "diff": "-a\n+b\n"})
LOCAL_CALLS = {
    "a shell": _SHELL_CALL,
    "a failing shell": _SHELL_CALL,
    "a shell's approval": _SHELL_CALL,
    "a local shell": _call("local_shell_call", action={"type": "exec", "command": ["ls"], "env": {}}),
    "a patch": _PATCH_CALL,
    "a failing patch": _PATCH_CALL,
    "a computer": _call("computer_call", action={"type": "click", "x": 1, "y": 2, "button": "left"}),
    "a custom tool": _call("custom_tool_call", name="sql", input="select 1"),
}


def local_tool(case, ran):
    def does(name, result):
        def perform(*args, **kwargs):
            ran.append(name)
            if "failing" in case:
                raise OSError("no room")
            return result

        return perform

    if case == "a local shell":
        return agents.LocalShellTool(does("shell", "a.txt"))
    if "shell" in case:
        listed = agents.ShellCommandOutput("a.txt", "slow disk", agents.ShellCallOutcome("exit", 3))
        return agents.ShellTool(does("shell", agents.ShellResult([listed], 100)), needs_approval="approval" in case)
    if "patch" in case:
        editor = create_autospec(agents.ApplyPatchEditor, instance=True)
        editor.update_file = does("patch", "Updated a.txt")
        return agents.ApplyPatchTool(editor)
    if case == "a computer":
        computer = create_autospec(agents.Computer, instance=True, environment="browser", dimensions=(8, 8))
        computer.click, computer.screenshot = does("click", None), lambda: "cGl4ZWxz"
        return agents.ComputerTool(computer)
    return agents.CustomTool(name="sql", description="Query.", on_invoke_tool=does("sql", "1 row"))


class Market(MCPServer):
    name = "market"

    def __init__(self, ran):
        super().__init__()
        self.ran = ran

    async def list_tools(self, *args, **kwargs):
        schema = {"type": "object", "properties": {"vendor": {"type": "string"}}}
        return [mcp.Tool(name="quote", description="Ask for a price.", input_schema=schema)]

    async def call_tool(self, tool_name, arguments, meta=None):
        self.ran.append(f"quote {arguments['vendor']}")
        return mcp.CallToolResult(content=[mcp.TextContent(type="text", text=f"{arguments['vendor']} asks 5")])

    async def connect(self):
        pass

    cleanup = list_prompts = get_prompt = connect
