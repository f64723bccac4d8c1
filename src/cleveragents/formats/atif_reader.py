"""Read an ATIF trajectory with its sub-agents and continuations."""

from __future__ import annotations

import os
from collections import ChainMap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cleveragents.application.conversation.mapping import PROMPT_TYPES
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_values import as_text
from cleveragents.domain.messages import parse_arguments, text_of
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.formats.atif_extras import decision_of, ours, restore_turn, restored_result
from cleveragents.formats.atif_schema import (
    COPIED_MESSAGES,
    MAX_DEPTH,
    USAGE_NAMES,
    Reference,
    Result,
    Step,
    Trajectory,
)
from cleveragents.formats.documents import Document, at, read_documents
from cleveragents.formats.format import ValueFormat
from cleveragents.formats.transcript import Action, Compaction, Delegation, Message, Prompt, Run, Transcript, Turn

# Token ids are left out: they repeat the whole context at every step, in a form that redaction cannot see.
_PER_TOKEN = ("prompt_token_ids", "completion_token_ids", "logprobs")
_MAPPED = ("source", "message", "timestamp", "model_name", "reasoning_content", "tool_calls", "observation")


def read_atif(place: str, document: Any, path: Path) -> Run:
    reader = _Reader(path)
    root = reader.parse(place, document, path.parent)
    transcript = reader.transcribe(root, depth=0)
    name = root.trajectory.session_id or root.trajectory.trajectory_id
    labels = ours(root.trajectory.given().get("extra")).get("labels", {})
    if not (isinstance(labels, dict) and all(isinstance(value, str) for value in labels.values())):
        raise ValidationError(f"{place}: extra.cleveragents.labels should be an object whose values are text")
    return Run("atif", name, transcript, reader.read, reader.warnings, labels)


ATIF = ValueFormat(
    'an ATIF trajectory with "steps"',
    lambda value: isinstance(value, dict) and not value.keys().isdisjoint(("steps", "schema_version")),
    lambda document, source: read_atif(document.place, document.value, source.path),
    lambda document, source: _Reader(source.path).files_of(document, source.path),
)


@dataclass(eq=False)
class _Segment:
    """One trajectory object, and what its references are resolved against."""

    place: str
    trajectory: Trajectory
    folder: Path
    by_id: ChainMap[str | None, _Segment]
    taken: bool = False

    def __post_init__(self) -> None:
        self.by_id = self.by_id.new_child()
        self.embedded = [
            _Segment(f"{self.place}: subagent_trajectories[{index}]", inner, self.folder, self.by_id)
            for index, inner in enumerate(self.trajectory.subagent_trajectories or ())
        ]
        self.by_id.update({s.trajectory.trajectory_id: s for s in self.embedded if s.trajectory.trajectory_id})


class _Reader:
    """Takes each trajectory once, so that cycles end and repeated references cannot multiply."""

    def __init__(self, path: Path) -> None:
        self.read: list[Trajectory] = []
        self.warnings: list[str] = []
        self._folder = path.parent.resolve()
        self._files = {path.resolve()}

    def files_of(self, document: Document, path: Path) -> set[Path]:
        """The files that a trajectory's references lead to, and its own."""
        self.transcribe(self.parse(document.place, document.value, path.parent), depth=0)
        return self._files

    def parse(self, place: str, document: Any, folder: Path) -> _Segment:
        with at(place):
            self.read.append(Trajectory.model_validate(document))
        return _Segment(place, self.read[-1], folder, ChainMap())

    def transcribe(self, first: _Segment, depth: int) -> Transcript:
        if depth > MAX_DEPTH:
            raise ValidationError(f"{first.place}: sub-agents are nested more than {MAX_DEPTH} deep")
        transcript = Transcript(first.place, {"source": _header(first.trajectory)}, first.trajectory.agent.name)
        if transcript.actor == "unknown" and any(map(decision_of, first.trajectory.steps)):
            transcript.actor = None  # The format demands a name, and the exported plan had none.
        segment = first
        while True:
            self._add_segment(transcript, segment, depth)
            if not (name := segment.trajectory.continued_trajectory_ref):
                return transcript
            place = f"{segment.place}: continued_trajectory_ref"
            if not (following := self._follow(transcript, place, Reference(trajectory_path=name), segment)):
                return transcript
            # A continuation repeats, as copied steps, whatever the model still saw.
            transcript.forget()
            transcript.metadata.setdefault("continuations", []).append(_header(following.trajectory))
            segment = following

    def _add_segment(self, transcript: Transcript, segment: _Segment, depth: int) -> None:
        segment.taken = True
        copied: list[int] = []
        for index, step in enumerate(segment.trajectory.steps):
            place = f"{segment.place}: steps[{index}]"
            if step.is_copied_context and not step.replaces_context:
                copied.append(transcript.point().length)
            turn = _add_step(transcript, place, step, segment.trajectory)
            if turn and copied:
                turn.metadata[COPIED_MESSAGES] = copied
            if turn or step.replaces_context:
                copied = []
            for result in step.observation.results if step.observation else ():
                call = _add_result(transcript, step, turn, result)
                # A copied step's sub-agents belong to the trajectory that it was copied from.
                for reference in () if step.is_copied_context else result.subagent_trajectory_ref or ():
                    if inner := self._follow(transcript, place, reference, segment):
                        under = call or (Action(turn) if turn and len(turn.reply.calls) < 2 else None)
                        transcript.events.append(Delegation(self.transcribe(inner, depth + 1), under))
        for inner in segment.embedded:
            if not inner.taken:
                transcript.events.append(Delegation(self.transcribe(inner, depth + 1), None))

    def _follow(self, transcript: Transcript, place: str, to: Reference, segment: _Segment) -> _Segment | None:
        found = self._resolve(to, segment)
        if isinstance(found, _Segment):
            return found
        self.warnings.append(f"{place}: a reference was not followed, as {found}")
        transcript.metadata.setdefault("unfollowed_references", []).append({**to.given(), "reason": found})
        return None

    def _resolve(self, to: Reference, segment: _Segment) -> _Segment | str:
        """The trajectory referred to, or the reason to leave it."""
        if embedded := segment.by_id.get(to.trajectory_id):
            return "its trajectory is already part of this run" if embedded.taken else embedded
        if not to.trajectory_path:
            return "it names neither a file nor an embedded trajectory"
        if "://" in to.trajectory_path or "\0" in to.trajectory_path:
            return "it is not the name of a local file"
        path = Path(os.path.realpath(segment.folder / to.trajectory_path.replace("\\", "/")))
        if not path.is_relative_to(self._folder):
            return "it leads out of the imported file's folder"
        if path in self._files:
            return "its trajectory is already part of this run"
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long
            return "its file is missing"
        self._files.add(path)
        (place, document), *others = read_documents(path)
        if others:
            raise ValidationError(f"{others[0].place}: a file that is referred to should hold one trajectory")
        return self.parse(place, document, path.parent)


def _header(trajectory: Trajectory) -> dict[str, Any]:
    agent = trajectory.agent.given("tool_definitions")
    return {**trajectory.given("steps", "subagent_trajectories"), "agent": agent}


def _add_step(transcript: Transcript, place: str, step: Step, trajectory: Trajectory) -> Turn | None:
    if step.replaces_context and ours(step.extra).get("inferred"):
        transcript.forget()  # The exported plan had no decision for it.
        return None
    if step.replaces_context:
        results = step.observation.results if step.observation else []
        summary = "\n\n".join(text_of(result.content) for result in results if result.content)
        source = {"source": step.given("source", "timestamp", "observation")}
        transcript.compact(Compaction(place=place, timestamp=step.timestamp, metadata=source, summary=summary))
        return None
    if step.source == "system" and not step.observation and _add_report(transcript, place, step):
        return None
    message = _as_message(step)
    if step.source == "user" and decision_of(step).get("decision_type") in PROMPT_TYPES:
        transcript.ask(message, Prompt(place=place, timestamp=step.timestamp, text=text_of(step.message)))
        return None
    if step.source != "agent" or step.is_copied_context:
        if step.source == "user" and not transcript.events:
            transcript.timestamp = step.timestamp or transcript.timestamp
        # A system step may be no more than the holder of its observation.
        if step.message or not (step.source == "system" and step.observation):
            transcript.hear(message)
        return None
    calls = [
        ToolCall(
            call.function_name,
            parse_arguments(call.arguments),
            call.tool_call_id,
            {"source_call": rest} if (rest := call.given("function_name", "arguments", "tool_call_id")) else None,
        )
        for call in step.tool_calls or ()
    ]
    metrics = step.metrics.given(*_PER_TOKEN) if step.metrics else {}
    usage = {USAGE_NAMES.get(name, name): value for name, value in metrics.items()}
    reply = Reply(text_of(step.message), calls, step.reasoning_content, usage or None)
    agent = trajectory.agent
    default_model = None if step.llm_call_count == 0 else agent.model_name
    request = {"model": step.model_name or default_model, "tools": agent.tool_definitions}
    turn = Turn(
        place=place,
        reply=reply,
        request=request,
        timestamp=step.timestamp,
        metadata={"source": step.given(*_MAPPED, "metrics")},
        actor=agent.name,
    )
    restore_turn(turn, step)
    transcript.say(message, turn)
    return turn


def _add_report(transcript: Transcript, place: str, step: Step) -> bool:
    """Add a step in which our own export reports a failed request or an event. No model was told of those."""
    source = {"source": step.given(*_MAPPED)}
    match ours(step.extra):
        case {"metadata": {"event": str()}}:
            transcript.metadata.setdefault("events", []).append(step.given())
        case {"decision_type": "error_recovery", "outcome": {"error": str(error)}} as decision:
            said = Reply(text_of(decision.get("rationale")))
            failed = Turn(place=place, reply=said, request={}, timestamp=step.timestamp, metadata=source, error=error)
            restore_turn(failed, step)
            transcript.say(None, failed)
        case _:
            return False
    return True


def _add_result(transcript: Transcript, step: Step, turn: Turn | None, result: Result) -> Action | None:
    """Add what the environment answered, and return the call or response that it answers."""
    call_id, call = result.source_call_id, None
    # Some producers name no call. A lone result of a lone action leaves no doubt.
    if call_id is None and step.observation and len(step.observation.results) == 1:
        if step.tool_calls and len(step.tool_calls) == 1:
            call_id = step.tool_calls[0].tool_call_id
        elif turn and not step.tool_calls:
            call = Action(turn)
    if call_id is not None and not step.is_copied_context:
        call = transcript.claim(call_id)
    if call_id is not None:
        message = {"role": "tool", "tool_call_id": call_id, "content": result.content}
    else:
        message = {"role": "system" if step.replaces_context else "tool", "content": result.content}
    if result.content is not None or call_id is not None:
        transcript.answer(call, message, (result.extra or {}).get("is_error"))
        if call and decision_of(step):
            with at(call.turn.place):
                transcript.finish(call, restored_result(call.turn.results[call.position], result))
    return call


def _as_message(step: Step) -> Message:
    message: Message = {
        "role": "assistant" if step.source == "agent" else step.source,
        "content": step.message,
    }
    if step.tool_calls:
        message["tool_calls"] = [
            {
                "id": call.tool_call_id,
                "type": "function",
                "function": {
                    "name": call.function_name,
                    "arguments": as_text({} if call.arguments is None else call.arguments),
                },
            }
            for call in step.tool_calls
        ]
    return message
