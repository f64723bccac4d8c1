"""Records what becomes of a run's tool calls: a person's review, a guardrail's refusal, or the tool's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import CallToolsNode, ToolApproved, ToolDenied
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution
from pydantic_ai.messages import ModelMessage, ToolReturn, ToolReturnPart

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.pydantic_ai.messages import latest_parts, latest_results, result_in, returned
from cleveragents.integrations.pydantic_ai.turns import CAPABILITY, reason_of
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.track import Track


@dataclass
class Execution:
    """How far a tool got, which tells its own errors from those of the hooks around it."""

    decision: Decision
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
        self._approved: set[str] = set()  # Calls whose approval is recorded, and which have not run since.

    def resumed(self, node: CallToolsNode[Any, Any]) -> None:
        """Record the `deferred_tool_results` that a run was given."""
        track = self._track
        track.settle(())  # This reads the stored calls.
        for call_id, answer in (node.tool_call_results or {}).items():
            if not (call := track.waiting(call_id)):
                continue
            actor = (node.tool_call_answered_by or {}).get(call_id, "user")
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

    def approved(self, made: ToolCall) -> None:
        """An approved call is about to run. If a handler approved it within the run, this is the first sign."""
        call_id = made.id or ""
        if call_id in self._approved:
            self._approved.remove(call_id)
        elif call := self._track.waiting(call_id):
            if made.arguments == self._track.call_of(call).arguments:
                self._track.reviewed(call, "approved")
            else:
                self._track.reviewed(call, "edited", arguments=made.arguments)

    def returned(self, execution: Execution, value: Any) -> None:
        self._track.finish(execution.decision, execution.result(value))

    def raised(self, execution: Execution, error: BaseException) -> None:
        track, call = self._track, execution.decision
        is_deferred = isinstance(error, ApprovalRequired | CallDeferred)
        if execution.has_returned:
            # The tool has had its effect, whatever a hook made of its result.
            self.returned(execution, execution.value)
            if isinstance(error, Exception) and not is_deferred:
                track.blocked(call, CAPABILITY, reason_of(error))
        elif is_deferred:
            track.release(call)
        elif isinstance(error, SkipToolExecution):
            if execution.has_started:
                self.returned(execution, error.result)
            else:
                self._answered_without_running(call, returned(error.result))
        elif execution.has_started or not isinstance(error, Exception):
            track.finish(call, Result.raised(error))
        else:
            track.blocked(call, CAPABILITY, reason_of(error))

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
                self._track.reviewed(call, "rejected", result.error or "")
            elif part.tool_call_id in self.due and part.outcome == "success":
                self._answered_without_running(call, result)
            elif part.tool_call_id in self.due and part.outcome in ("retried", "failed"):
                self._track.blocked(call, CAPABILITY, result.error or "")
        self.due.clear()
        self._track.settle(latest_results(messages))

    def _answered_without_running(self, call: Decision, result: Result) -> None:
        self._track.release(call)
        self._track.finish(call, result._replace(success=None))
        self._track.blocked(call, CAPABILITY, "The tool did not run, and the model was given this result.")
