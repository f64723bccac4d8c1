"""Finds the decision of a tool that starts, and records what came of it."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from langchain_core.messages import ToolMessage
from pydantic import ValidationError

from cleveragents.codec.storable import storable
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.langchain import pauses, questions
from cleveragents.integrations.langchain.messages import is_command, result_of, written_by
from cleveragents.integrations.langchain.outputs import native_of, native_of_error
from cleveragents.integrations.langchain.spans import Failed, Span, Task
from cleveragents.integrations.recording.exchange import Result, Results

BY_PROGRAM = "answered_by_program"
"""Marks the native form of a result that came from code which is no LangChain tool."""


def claim_at_once(span: Span, call: ToolCall) -> Decision | None:
    """The call's decision, if there is nothing to write first, and no replay that must answer the call."""
    task = span.task
    if span.agent.track.run.session or (task and (task.verdicts or _lacks_decisions(task, call))):
        return None
    return span.agent.track.claim_at_once(call)


def claim(span: Span, call: ToolCall) -> Decision:
    """Record what is missing before the tool runs.

    That includes the other calls of its node. If one of those failed to be recorded later, the node would fail after
    this tool's effect, and a resume would repeat it.
    """
    agent, task, track = span.agent, span.task, span.agent.track
    if not task:
        return track.claim(call, agent.task_text)
    reviewed = task.verdicts[0][0] if len(task.verdicts) == 1 else None
    pauses.record_verdicts(task)
    due = task.due_calls()
    # At a breakpoint a person changes a call by changing the state.
    editor = track.run.person if agent.run.left_breakpoint and call in due else None
    if not task.has_recorded_calls and len(due) > 1 and call in due:
        with ExitStack() as claimed:
            for each in due:
                claimed.callback(track.release, track.claim(each, agent.task_text, editor=editor))
    task.has_recorded_calls = True
    return track.claim(call, agent.task_text, asked_as=reviewed, editor=editor)


def returned(span: Span, call: Decision, output: Any, *, is_raised: bool = False) -> None:
    """Record what a tool returned, which may be LangGraph commands, one of which holds its message."""
    agent, made = span.agent, span.agent.track.call_of(call)
    commands = [item for item in (output if isinstance(output, list) else [output]) if is_command(item)]
    for command in commands:
        if command.goto:
            leaves = command.graph == "__parent__" and agent.name
            (agent.began_in.agent if leaves and agent.began_in else agent).handoff = call
    if commands:
        answers = (m for m in reversed(written_by(output)) if isinstance(m, ToolMessage) and m.tool_call_id == made.id)
        result = next(map(result_of, answers), Result(success=True))
    else:
        result = result_of(output) if isinstance(output, ToolMessage) else Result(output, True)
    _finish(span, call, result._replace(native=native_of(output, made, is_raised=is_raised)))
    if span.task:
        span.task.failed = Failed(call, result.error or "") if result.success is False else None


def raised(span: Span, call: Decision, error: BaseException) -> None:
    span.agent.run.errors.append(error)
    _finish(span, call, Result.raised(error)._replace(native=native_of_error(error)))
    if span.task:
        # LangGraph itself words the error for arguments that do not fit.
        span.task.failed = (
            None if isinstance(error, ValidationError) else Failed(call, str(error) or type(error).__name__)
        )


def paused(span: Span, call: Decision, interrupts: Iterable[Any]) -> None:
    track = span.agent.track
    span.agent.run.asking_calls |= {interrupt.id: track.call_of(call) for interrupt in interrupts}
    track.release(call)


def marked(task: Task | None, results: Results) -> Results:
    """These results, for which no tool started, with a mark on each that the program's own code may have worked for."""
    if task and task.in_create_agent:
        return results
    answer = json.dumps(storable(task.agent.run.resume), ensure_ascii=False) if task and task.pause else ""

    def mark(result: Result) -> Result:
        is_persons = isinstance(result.value, str) and answer and json.dumps(result.value, ensure_ascii=False) in answer
        is_programs = result.success and not is_persons
        return result._replace(native={**(result.native or {}), BY_PROGRAM: True}) if is_programs else result

    return [(call_id, mark(result)) for call_id, result in results]


def _finish(span: Span, call: Decision, result: Result) -> None:
    track = span.agent.track
    if asked := questions.answered_in(span, track.call_of(call)):
        result = result._replace(native={**(result.native or {}), questions.QUESTIONS: asked})
    track.finish(call, result)


def _lacks_decisions(task: Task, call: ToolCall) -> bool:
    """Whether the node may go on to a call that is not recorded as it will run."""
    if not (task.has_recorded_calls or task.own_call):
        due = task.due_calls()
        if call in due and not task.agent.track.has_recorded(due):
            return True
    task.has_recorded_calls = True
    return False
