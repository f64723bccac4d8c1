"""What a tool does to its own run through its context, which a replay must do in its place."""

from collections.abc import Mapping
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import CapabilityLoadDeltaPart, ModelMessagesTypeAdapter, ToolCallPart

from cleveragents.codec import json_data
from cleveragents.codec.storable import storable
from cleveragents.integrations.pydantic_ai.messages import as_sent, read_call


class RunChanges:
    """The messages that tools enqueue, the capabilities that they load or unload, and the outputs that they submit."""

    def __init__(self) -> None:
        self._accounted_for: set[str] = set()
        self._earlier: dict[str, set[str]] = {}  # By call id, the messages that were queued before its tool began.
        self._submitted: dict[str, Any] = {}

    def begin(self, ctx: RunContext[Any], call_id: str) -> None:
        self._earlier[call_id] = {each.enqueue_id for each in ctx.pending_messages or ()}

    def submitted(self, call_id: str, output: ToolCallPart, native: dict[str, Any] | None) -> None:
        self._submitted[call_id] = {"tool": output.tool_name, "args": read_call(output).arguments, **(native or {})}

    def made_by(self, ctx: RunContext[Any], call_id: str) -> dict[str, Any]:
        """For the native form of the call's result."""
        earlier, enqueued = self._earlier.pop(call_id, set()), []
        for each in ctx.pending_messages or ():
            # No public field names a message's call. One that names none goes to the first tool to end after it.
            caller, _ = getattr(each, "_tool_call", None) or (call_id, None)
            if caller == call_id and each.enqueue_id not in earlier and each.enqueue_id not in self._accounted_for:
                self._accounted_for.add(each.enqueue_id)
                messages = storable([*map(as_sent, each.messages)])
                enqueued.append({"messages": messages, "priority": each.priority, "placement": each.placement})
        loads = [
            {"loaded": each.loaded, "unloaded": each.unloaded, "reloadable": each.reloadable}
            for each in getattr(ctx.pending_messages, "_capability_loads", ())
            if isinstance(each, CapabilityLoadDeltaPart) and each.tool_call_id in (call_id, None)
        ]
        changes = {"enqueued": enqueued, "loads": loads, "submitted": self._submitted.pop(call_id, None)}
        return {name: each for name, each in changes.items() if each}


async def repeat_changes(ctx: RunContext[Any], native: Mapping[str, Any]) -> None:
    for each in native.get("enqueued", ()):
        messages = ModelMessagesTypeAdapter.validate_json(json_data.dumps(each["messages"]))
        # Parts keep their place beside the call's result, and whole messages do not.
        content: Any = messages[0].parts if len(messages) == 1 else messages
        ctx.enqueue(*content, priority=each["priority"], placement=each["placement"])
    for each in native.get("loads", ()):
        for name in each["loaded"] or ():
            ctx.load_capability(name)
        for name in each["unloaded"] or ():
            ctx.unload_capability(name, reloadable=each["reloadable"])
    if submitted := native.get("submitted"):
        await ctx.submit_output(submitted["tool"], submitted["args"])
