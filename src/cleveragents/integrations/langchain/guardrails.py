"""Records what the middleware of `create_agent` kept from the user or from a tool.

No callback reports that, so it is read from what each node wrote. Middleware that wraps a call is not named there.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage

from cleveragents.application.conversation import events
from cleveragents.domain.messages import text_of
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import BLOCKED_BY
from cleveragents.integrations.langchain.messages import newest_first, result_of, since_reply
from cleveragents.integrations.langchain.spans import Failed, Said, Task

_UNNAMED = "middleware"
_BEFORE, _AFTER = ("before_agent", "before_model"), ("after_model", "after_agent")


def check_output(task: Task, output: Any, written: Sequence[BaseMessage]) -> None:
    name, _, hook = task.node.rpartition(".")
    reply = next((message for message in reversed(written) if isinstance(message, AIMessage)), None)
    if task.node == "model":
        task.agent.said = _source_of(reply, task.replies)
        _check_reply(task, _UNNAMED, reply)
    elif task.node == "tools" and not (task.ran_a_tool or task.answered_by_reviewer):
        _check_results(task, _UNNAMED, since_reply(written))
    elif task.node == "tools" and task.failed:
        _check_error_result(task, task.failed, written)
    elif hook in _AFTER:
        _check_results(task, name, () if task.answered_by_reviewer else written)
        removed = {message.id for message in written if isinstance(message, RemoveMessage)}
        in_state = next((message for message in newest_first(task.state) if isinstance(message, AIMessage)), None)
        _check_reply(task, name, reply or (None if in_state and in_state.id in removed else in_state))
    elif hook in _BEFORE and isinstance(output, dict) and output.get("jump_to") == "end":
        task.agent.said = None
        task.agent.track.happened(events.guardrail(name, str(reply.text) if reply else "", None), task.agent.task_text)


def check_error(task: Task, error: BaseException) -> None:
    """An error between the model's answer and the user keeps the answer back."""
    if not isinstance(error, Exception):
        return  # The run was cancelled or interrupted, which is no guardrail's doing.
    name, _, hook = task.node.rpartition(".")
    said = _source_of(None, task.replies) if task.node == "model" else task.agent.said if hook in _AFTER else None
    if answer := _answer_in(said):
        task.agent.track.blocked(answer, name or _UNNAMED, type(error).__name__)
        task.agent.said = None


def _source_of(reply: AIMessage | None, replies: Sequence[Said]) -> Said | None:
    """Middleware may ask models of its own, so the node's last reply need not be the one that it passes on."""

    def likeness(said: Said) -> tuple[bool, bool]:
        return (said.message_id == reply.id, said.text == reply.text) if reply else (False, False)

    return max(reversed(replies), key=likeness, default=None)


def _answer_in(said: Said | None) -> Decision | None:
    return said.decisions[-1] if said and said.decisions[-1].call is None else None


def _check_reply(task: Task, name: str, reply: AIMessage | None) -> None:
    track, said = task.agent.track, task.agent.said
    if said is None:
        return
    text = str(reply.text) if reply else ""
    if (answer := _answer_in(said)) and text != said.text:
        track.blocked(answer, name, f"Replaced with: {text}" if text else "Removed")
        task.agent.said = None
    kept = [call["id"] for call in (*reply.tool_calls, *reply.invalid_tool_calls)] if reply else []
    for call in track.unfinished():
        call_id = track.call_of(call).id
        if call_id in said.call_ids and call_id not in kept:
            track.blocked(call, name, text)


def _check_results(task: Task, name: str, written: Sequence[BaseMessage]) -> None:
    """Middleware has answered these calls in place of their tools."""
    track = task.agent.track
    # A hook may hand back the whole history, in which earlier turns can have used the same call ids.
    known = {message.id for message in newest_first(task.state) if message.id} if written else set()
    for message in written:
        if isinstance(message, ToolMessage) and message.id not in known:
            call, text = _answered_by(message, task), text_of(message.content)
            if call and "is not a valid tool" not in text:
                result = result_of(message)
                refusal = result._replace(error=BLOCKED_BY + name) if result.success is False else None
                track.finish(call, refusal or result._replace(success=None))
                # Around a tool, an answer that is no error may well come from a cache.
                if task.node != "tools" or not result.success:
                    track.blocked(call, name, text)


def _check_error_result(task: Task, failed: Failed, written: Sequence[BaseMessage]) -> None:
    """The call keeps the tool's own error, so this says what the model was told in its place."""
    track = task.agent.track
    call_id = track.call_of(failed.call).id or ""
    for message in since_reply(written):
        if isinstance(message, ToolMessage) and message.tool_call_id == call_id:
            text = text_of(message.content)
            if failed.text not in text:
                track.blocked(failed.call, _UNNAMED, f"Replaced with: {text}")


def _answered_by(message: ToolMessage, task: Task) -> Decision | None:
    """Calls may share an id. A task of the tools node has one call as its input, which tells them apart."""
    track = task.agent.track
    own = task.own_call or {}

    def likeness(call: Decision) -> tuple[bool, bool]:
        made = track.call_of(call)
        return made.name == own.get("name", message.name), made.arguments == own.get("args")

    alike = (call for call in track.unfinished() if (track.call_of(call).id or "") == message.tool_call_id)
    return max(alike, key=likeness, default=None)
