"""Records LangGraph's interrupts, and the answers that a run is resumed with."""

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from cleveragents.application.conversation import events
from cleveragents.application.recent import Recent
from cleveragents.application.redaction import Redactor
from cleveragents.codec.storable import storable
from cleveragents.domain.json_values import as_text
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall, TurnMetadata
from cleveragents.integrations.langchain.spans import Run, Span, Task
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.labels import USER
from cleveragents.integrations.recording.track import Track

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_PAGE = 32
IN_TOOL = "in_tool"
"""Where the context of a pause names the call whose own tool asked."""


class _Pause(NamedTuple):
    decision: Decision
    about: dict[str, Any]  # Its context.


class _Answer(NamedTuple):
    resume: Any
    person: str


_unrecorded: Recent[_Answer] = Recent()  # By the namespace of each task that the answer was for.


def keep_unrecorded_answer(run: Run) -> None:
    """LangGraph keeps an answer that could not be recorded, and acts on it in a later run that is not given it.

    It does not keep answers that are given by interrupt id, and asks for those again.
    """
    shared = run.root.run
    if shared.failure and not shared.has_answered and not _is_by_interrupt(run.resume):
        for namespace in run.resumed_tasks:
            _unrecorded.put(namespace, _Answer(run.resume, shared.person))


def find_answer(task: Task) -> None:
    """Give a run that brings no answer the one that was kept for this task."""
    run = task.agent.run
    if not run.carries_on or task.agent.track is not run.root:
        return
    if (kept := _unrecorded.take(task.namespace)) and run.resume is None:
        run.resume, run.root.run.labels[USER] = kept.resume, kept.person
    if run.resume is not None and not run.root.run.has_answered:
        run.resumed_tasks.append(task.namespace)


def record_pause(span: Span, task: Task, interrupts: Any) -> None:
    """Its context says which task waits and which calls are under review, for a resume in any process."""
    agent, track = span.agent, span.agent.track
    if agent.run.carries_on and agent.run.resume is None:
        # A run that brings no answer stops at the pauses that the plan ends with, which are no new ones.
        standing = takewhile(_is_pause, _since_prompt(agent.run.root))
        agent.run.interrupt_ids |= {_context_of(track, pause).get("interrupt", "") for pause in standing}
    for interrupt in interrupts:
        if interrupt.id not in agent.run.interrupt_ids:
            agent.run.interrupt_ids.add(interrupt.id)
            asked = storable(interrupt.value)
            details = {"asked": asked, "task": task.namespace, "interrupt": interrupt.id}
            if calls := _under_review(track, asked):
                details["calls"] = [call.sequence_number for call in calls]
            if asking := agent.run.asking_calls.get(interrupt.id):
                details[IN_TOOL] = key_of(asking)
                if schema := getattr(interrupt, "response_schema", None):
                    details["schema"] = storable(schema)
            if allowed := _verdicts_in(getattr(interrupt, "response_schema", None)):
                details["allowed"] = allowed
            waiting = (calls or _own_call(task)) if task.own_call else None
            track.happened(events.pause(task.node, details, waiting), agent.task_text)


def record_breakpoint(span: Span, kind: str | None) -> None:
    """Record a pause at `interrupt_before` or `interrupt_after`. LangGraph says which only for the outermost graph."""
    agent = span.agent
    if not agent.is_at_breakpoint:
        pause = events.pause(agent.name, {"breakpoint": True})
        agent.track.happened(pause._replace(reason=kind or ""), agent.task_text)
    agent.is_at_breakpoint = True
    while agent.began_in:
        agent = agent.began_in.agent
        agent.is_at_breakpoint = True


def leave_breakpoint(span: Span) -> None:
    """Record that the run carries on, if it stood at a breakpoint."""
    run, answered = span.agent.run, set()
    for decision in _since_prompt(run.root):
        about = TurnMetadata.from_metadata(decision.metadata)
        if about.event == "resumed":
            answered.add(about.answers_pause)
        elif about.event == "paused":
            if decision.sequence_number in answered or "breakpoint" not in _context_of(run.root, decision):
                return
            run.root.carried_on(decision)
            run.left_breakpoint = decision


def record_answer(span: Span, task: Task) -> None:
    """Record the answer for a task that begins again, if it is one that waited."""
    run, redactor = span.agent.run, Redactor(span.agent.track.run.svc.settings)
    found = next(of_task(run.root, task), None)
    if found is None:
        return
    task.pause, pause = found.decision, found.about
    # A sub-agent is given its first input again, which is no new turn of the user.
    span.agent.track.user_input = None
    answers = [run.resume]
    if _is_by_interrupt(run.resume):
        answers = [value for key, value in run.resume.items() if pause.get("interrupt") in _forms(key, redactor)]
    if not answers:
        # The task raises the same interrupt again, which is no new pause.
        run.interrupt_ids.add(pause.get("interrupt", ""))
    for answer in map(storable, answers):
        verdicts = answer.get("decisions", [answer]) if isinstance(answer, dict) else None
        calls = [call for number in pause.get("calls", ()) for call in _from(run.root, number, 1)]
        if calls and isinstance(verdicts, list) and all(isinstance(verdict, dict) for verdict in verdicts):
            task.verdicts = list(zip(calls, verdicts, strict=False))
            # LangGraph keeps what a node wrote even if its last callback fails, so later the verdicts could be lost.
            if _are_allowed(verdicts, pause):
                span.focus()
                record_verdicts(task)
        else:
            text = as_text(answer)
            span.focus().happened(events.resumption(found.decision, run.root.run.person, text, {"answer": answer}))


def record_verdicts(task: Task) -> None:
    """Record what a reviewer told `HumanInTheLoopMiddleware`."""
    track, verdicts, task.verdicts = task.agent.track, task.verdicts, []
    for call, verdict in verdicts:
        kind, message = verdict.get("type"), str(verdict.get("message") or "")
        task.answered_by_reviewer |= kind in ("reject", "respond")
        if kind == "approve":
            track.reviewed(call, "approved")
        elif kind == "edit":
            track.reviewed(call, "edited", arguments=(verdict.get("edited_action") or {}).get("args"))
        elif kind == "reject":
            track.reviewed(call, "rejected", message)
        elif kind == "respond" and task.pause:
            track.happened(events.resumption(task.pause, track.run.person, message, {"answer": verdict}))
            track.finish(call, Result(message))


def of_task(root: Track, task: Task) -> Iterator[_Pause]:
    """The pauses at which it has waited, newest first."""
    names = _forms(task.namespace, Redactor(root.run.svc.settings))
    return (each for each in _pauses(root) if each.about.get("task") in names)


def key_of(call: ToolCall) -> str:
    return call.id or call.name


def _is_by_interrupt(resume: Any) -> bool:
    return isinstance(resume, dict) and bool(resume) and all(_INTERRUPT_ID.fullmatch(str(key)) for key in resume)


def _are_allowed(verdicts: list[dict[str, Any]], pause: Mapping[str, Any]) -> bool:
    """Whether the review is sure to accept these verdicts. Of one call's edit, only its tool's start shows that."""
    if "allowed" in pause and len(verdicts) == 1:
        kind, message = verdicts[0].get("type"), verdicts[0].get("message")
        is_whole = isinstance(message, str) or (kind != "respond" and "message" not in verdicts[0])
        return kind != "edit" and kind in pause["allowed"] and is_whole
    configs = pause["asked"].get("review_configs")
    if not isinstance(configs, list) or len(configs) != len(verdicts):
        return False
    allowed = (config.get("allowed_decisions", ()) if isinstance(config, dict) else () for config in configs)
    return all(verdict.get("type") in kinds for verdict, kinds in zip(verdicts, allowed, strict=True))


def _verdicts_in(schema: Any) -> list[str]:
    """The types of verdict that the JSON schema of a review of one call allows."""
    if not isinstance(schema, dict):
        return []
    kinds: list[Any] = [schema, *schema.get("$defs", {}).values()]
    for key in ("properties", "type", "const"):
        kinds = [each[key] for each in kinds if isinstance(each, dict) and key in each]
    return kinds


def _under_review(track: Track, asked: Any) -> list[Decision]:
    """The calls that `HumanInTheLoopMiddleware` asks about, in the order of its answers."""
    if not isinstance(asked, dict):
        return []
    actions = [asked] if asked.get("type") == "tool_approval" else asked.get("action_requests")
    if not isinstance(actions, list) or not all(isinstance(action, dict) for action in actions):
        return []
    track.settle(())  # This reads the stored calls, for a run that has recorded nothing yet.
    waiting, found = track.unfinished(), []
    for action in actions:
        named = [call for call in waiting if track.call_of(call).name == action.get("name")]
        if not named:
            return []
        found.append(max(named, key=lambda call: _likeness(track.call_of(call), action)))
        waiting.remove(found[-1])
    return found


def _own_call(task: Task) -> list[Decision]:
    """Only this call waits with its task. Those of the tasks beside it may still begin."""
    track, own = task.agent.track, task.own_call or {}
    track.settle(())  # This reads the stored calls, for a run that has recorded nothing yet.
    alike = [call for call in track.not_begun() if (track.call_of(call).id or "") == (own.get("id") or "")]
    return sorted(alike, key=lambda call: track.call_of(call).arguments != own.get("args"))[:1]


def _likeness(call: ToolCall, action: Mapping[str, Any]) -> tuple[bool, bool]:
    return call.id == action.get("tool_call_id"), call.arguments == action.get("args")


def _pauses(root: Track) -> Iterator[_Pause]:
    """The pauses since the user last spoke, newest first."""
    for decision in _since_prompt(root):
        if _is_pause(decision):
            yield _Pause(decision, _context_of(root, decision))


def _is_pause(decision: Decision) -> bool:
    return TurnMetadata.from_metadata(decision.metadata).event == "paused"


def _context_of(track: Track, pause: Decision) -> dict[str, Any]:
    context = track.run.svc.get_context(pause.decision_id)
    return context if isinstance(context, dict) else {}


def _since_prompt(root: Track) -> Iterator[Decision]:
    """Newest first."""
    if not (prompt := root.conversation.prompt):
        return
    for end in range(root.run.svc.get_next_sequence(root.run.plan_id), prompt.sequence_number, -_PAGE):
        start = max(end - _PAGE, prompt.sequence_number)
        yield from reversed(_from(root, start, end - start))


def _from(track: Track, start: int, count: int) -> list[Decision]:
    found = track.run.svc.list_decisions(track.run.plan_id, after=start - 1 if start else None, limit=count)
    return [decision for decision in found if decision.sequence_number < start + count]


def _forms(text: str, redactor: Redactor) -> tuple[str, str]:
    return text, redactor.text(text)
