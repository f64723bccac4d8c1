"""Records what becomes of a run's tool calls: a person's review, a guardrail's refusal, or the tool's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from pydantic_ai import CallToolsNode, DeferredToolRequests, RunContext, ToolApproved, ToolDenied
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution
from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturn, ToolReturnPart

from cleveragents.application.conversation.waiting import reviews_of
from cleveragents.codec import json_data
from cleveragents.codec.storable import storable
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.pydantic_ai import outcomes
from cleveragents.integrations.pydantic_ai.messages import latest_parts, latest_results, result_in, returned
from cleveragents.integrations.pydantic_ai.run_changes import RunChanges
from cleveragents.integrations.pydantic_ai.turns import CAPABILITY, reason_of
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.labels import person_named
from cleveragents.integrations.recording.track import Track
from cleveragents.integrations.recording.waiting import record_waiting

# Keys of a result's native form.
ANSWER = "answer"  # The hash of the metadata that the call was approved with.
ASKED = "asked"  # What the tool asked of a handler, which gave this result.
OUTPUT = "output"  # What an output function returned.
UNCHECKED = "unchecked"  # A hook turned the result down, so it is as the tool gave it.


def answer_in(ctx: RunContext[Any]) -> str | None:
    metadata = ctx.tool_call_metadata
    return sha256(json_data.dumps(storable(metadata), sort_keys=True)).hexdigest() if metadata else None


@dataclass
class Execution:
    """How far a tool got, which tells its own errors from those of the hooks around it."""

    decision: Decision
    notes: dict[str, Any]  # Further keys for the native form of its result.
    has_started: bool = False
    has_returned: bool = False
    value: Any = None
    error: Exception | None = None

    def result(self, value: Any) -> Result:
        """A tool that raised has failed, even if a capability gave a value in its place."""
        result = returned(value)
        return result._replace(success=False, error=reason_of(self.error)) if self.error else result


class Tools:
    """The tools' side of one run. Pydantic AI refuses to run calls that share an id, so ids are keys here."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self.running: dict[str, Execution] = {}
        self.due: set[str] = set()  # Valid calls that have not reached the recorder on their way to the tool.
        self.resumed_with_prompt = False
        self.changes = RunChanges()
        self._outputs: dict[str, Any] = {}  # By call id, the native result of each output that has been accepted.
        self._asked: dict[str, Any] = {}  # By call id, what a tool asked, until a pause or a review has that.
        self._approved: set[str] = set()  # Calls whose approval is recorded, and which have not run since.

    def paused(self, actor: str | None, requests: DeferredToolRequests) -> None:
        """Record that the run ends with calls that wait for a person, or for a result from outside it."""
        track = self._track
        ids = [part.tool_call_id for part in (*requests.approvals, *requests.calls)]
        for for_person in (True, False):
            chosen = [call_id for call_id in ids if (requests.kind(call_id) != "external") == for_person]
            record_waiting(
                track,
                actor,
                [*filter(None, map(track.waiting, chosen))],
                for_person=for_person,
                asked=self._take_asked(*chosen),
            )

    def resumed(self, node: CallToolsNode[Any, Any], user: str | None) -> None:
        """Record the `deferred_tool_results` that a run was given. Those that name nobody are by the run's `user`."""
        track, answered_by = self._track, _answered_by(node)
        track.settle(())  # This reads the stored calls.
        for call_id, answer in (node.tool_call_results or {}).items():
            if not (call := track.waiting(call_id)):
                continue
            actor = person_named(answered_by.get(call_id, user))
            if isinstance(answer, ToolApproved):
                edits = answer.override_args
                is_edit = edits is not None and edits != track.call_of(call).arguments
                track.reviewed(call, "edited" if is_edit else "approved", "", edits if is_edit else None, actor)
                self._approved.add(call_id)
            elif isinstance(answer, ToolDenied):
                track.reviewed(call, "rejected", answer.message, actor=actor)
            elif isinstance(answer, ToolReturn):
                track.finish(call, returned(answer))
            # After a review, the track no longer looks for the user's turn in the run's first request.
            if isinstance(answer, ToolApproved | ToolDenied) and node.user_prompt:
                self.resumed_with_prompt = True

    def approved(self, made: ToolCall, answered_by: object) -> None:
        """An approved call is about to run. If a handler approved it within the run, this is the first sign."""
        call_id = made.id or ""
        if call_id in self._approved:
            self._approved.remove(call_id)
        elif call := self._track.waiting(call_id):
            actor, asked = person_named(answered_by), self._take_asked(call_id)
            if made.arguments == self._track.call_of(call).arguments:
                self._track.reviewed(call, "approved", actor=actor, asked=asked)
            else:
                self._track.reviewed(call, "edited", arguments=made.arguments, actor=actor, asked=asked)

    def returned(self, execution: Execution, value: Any) -> None:
        self._finish(execution, execution.result(value))

    def raised(self, execution: Execution, error: BaseException) -> None:
        track, call = self._track, execution.decision
        is_deferred = isinstance(error, ApprovalRequired | CallDeferred)
        if execution.has_returned:
            # The tool has had its effect, whatever a hook made of its result.
            self._finish(execution, _noting(execution.result(execution.value), {UNCHECKED: True}))
            if isinstance(error, Exception) and not is_deferred:
                track.blocked(call, CAPABILITY, reason_of(error))
        elif isinstance(error, ApprovalRequired | CallDeferred):
            if execution.has_started:
                reviews = len(reviews_of(track.run.svc, call))
                self._asked[track.call_of(call).id or ""] = outcomes.question(error, reviews)
            track.release(call)
        elif isinstance(error, SkipToolExecution):
            if execution.has_started:
                self.returned(execution, error.result)
            else:
                self._answered_without_running(call, returned(error.result))
        elif execution.has_started or not isinstance(error, Exception):
            self._finish(execution, outcomes.failure(error, track.call_of(call).name))
        else:
            track.blocked(call, CAPABILITY, reason_of(error))

    def accepted(self, call_id: str | None, made: ToolCallPart, output: Any, *, from_function: bool) -> None:
        """An output has passed its checks. The model made its call, or else the running tool with this id did."""
        native = {OUTPUT: outcomes.described(output)} if from_function else None
        if call_id in self.running:
            self.changes.submitted(call_id, made, native)
        else:
            self._outputs[made.tool_call_id] = native

    def ended(self, messages: Sequence[ModelMessage]) -> None:
        """`run_stream` shows no hook what the model is told of its output."""
        self.told(messages)
        for call_id, native in self._outputs.items():
            if call := self._track.waiting(call_id):
                self._track.finish(call, Result("Final result processed.", True, native=native))

    def stopped(self, call_id: str, error: Exception) -> None:
        if call := self._track.waiting(call_id):
            self._track.blocked(call, CAPABILITY, reason_of(error))

    def told(self, messages: Sequence[ModelMessage]) -> None:
        """Record the results that no hook reported, from what the model is told."""
        if not self._track.is_waiting:
            return
        for part in latest_parts(messages):
            if not (isinstance(part, ToolReturnPart) and (call := self._track.waiting(part.tool_call_id))):
                continue
            result = result_in(part)
            if part.outcome == "denied":
                actor, asked = person_named(part.answered_by), self._take_asked(part.tool_call_id)
                self._track.reviewed(call, "rejected", result.error or "", actor=actor, asked=asked)
            elif asked := self._take_asked(part.tool_call_id):
                self._track.finish(call, _noting(result, {ASKED: asked}))
            elif part.tool_call_id in self._outputs:
                self._track.finish(call, result._replace(native=self._outputs.pop(part.tool_call_id)))
            elif part.tool_call_id in self.due and part.outcome == "success":
                self._answered_without_running(call, result)
            elif part.tool_call_id in self.due and part.outcome in ("retried", "failed"):
                self._track.blocked(call, CAPABILITY, result.error or "")
        self.due.clear()
        self._track.settle(latest_results(messages))

    def _finish(self, execution: Execution, result: Result) -> None:
        self._track.finish(execution.decision, _noting(result, execution.notes))

    def _take_asked(self, *call_ids: str) -> dict[str, Any] | None:
        return {call_id: self._asked.pop(call_id) for call_id in call_ids if call_id in self._asked} or None

    def _answered_without_running(self, call: Decision, result: Result) -> None:
        self._track.release(call)
        self._track.finish(call, result._replace(success=None))
        self._track.blocked(call, CAPABILITY, "The tool did not run, and the model was given this result.")


def _noting(result: Result, notes: dict[str, Any]) -> Result:
    notes = present(notes)
    return result._replace(native={**(result.native or {}), **notes}) if notes else result


def _answered_by(node: CallToolsNode[Any, Any]) -> dict[str, Any]:
    # Pydantic AI fails on the same value a moment later, so the answers would be recorded and never take effect.
    try:
        return dict(node.tool_call_answered_by or {})
    except (TypeError, ValueError):
        raise ValidationError(
            f"answered_by in deferred_tool_results is a {type(node.tool_call_answered_by).__name__}; "
            "pass {call_id: name}, or leave it out and give the run a user_id"
        ) from None
