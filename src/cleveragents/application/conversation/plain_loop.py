"""Find in a plain loop's messages what has happened since the model's last turn: tool results and user turns."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel

from cleveragents.application.conversation.events import Verdict
from cleveragents.application.conversation.mapping import is_handoff, read_text
from cleveragents.application.conversation.mending import Mender
from cleveragents.application.conversation.place import Place
from cleveragents.application.redaction import Redactor
from cleveragents.codec import dialects
from cleveragents.codec.clients import as_sent
from cleveragents.codec.dialects import Answer, Approval, Message, ToolResult
from cleveragents.codec.json_data import decode
from cleveragents.codec.sent_messages import SentMessages
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import REJECTED, Reply, ToolCall

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

logger = logging.getLogger("cleveragents")
Messages = Sequence[Any] | Continued | None
_CHAT_FIELDS = ("content", "tool_calls", "function_call", "refusal")


def read_answer(reply: object) -> Answer:
    """Read a whole reply or an assistant's message, as a client returns it or as a dict.

    Raises:
        ValidationError: It has no shape that is known.
    """
    data = as_sent(reply)
    if isinstance(data, BaseModel):
        data = data.model_dump(warnings=False)
    if dialect := dialects.dialect_of_reply(data):
        return dialect.read_reply(data)
    if isinstance(data, Mapping):
        is_message = data.get("role") == "assistant" or ("role" not in data and "type" not in data)
        has_body = any(name in data for name in _CHAT_FIELDS) or data.keys() == {"role"}
        if is_message and has_body and (said := dialects.read_message({**data, "role": "assistant"})):
            ending = "refusal" if said.refused else None
            reply = Reply(said.text, said.calls, said.reasoning or None, finish_reason=ending)
            return Answer(reply, *dialects.match_results(said.calls, said.results))
    return dialects.read_reply(data)


class _Request(NamedTuple):
    """What was sent for a turn."""

    turn_id: str
    messages: Sequence[Any]
    previous_response_id: object


class PlainLoop:
    """Records for one conversation what its program only shows in the messages.

    Attributes:
        told_prompt_id: The latest prompt that the program recorded itself, which the messages may word differently.
    """

    def __init__(
        self,
        svc: DecisionService,
        place: Place,
        redactor: Redactor,
        user: Callable[[str], Decision],
        result: Callable[..., Decision],
        review: Callable[[Decision, Verdict, str], Decision],
    ) -> None:
        self._svc, self._place, self._redactor = svc, place, redactor
        self._user, self._result, self._review = user, result, review
        self.told_prompt_id: str | None = None
        self._sent = SentMessages()
        self._last: _Request | None = None
        self._found: dict[str, str] = {}  # The ids of the calls' decisions, by call id and by their own.

    def as_sent(self, messages: Messages) -> Messages:
        """The messages as JSON data. Text alone, which the Responses API takes as its input, is the user's message."""
        if isinstance(messages, Continued):
            return Continued(messages.decision_id, as_sent(messages.messages))
        if isinstance(messages, str):
            return [{"role": "user", "content": messages}]
        plain: Messages = self._sent.copy_if_plain(messages, self._svc.settings) or as_sent(messages)
        return plain

    def record(
        self, messages: Messages, request: Mapping[str, Any], answer: Answer, turn: Callable[[], list[Decision]]
    ) -> list[Decision]:
        """Record what is new in the messages, the turn, and the results of the provider's own tools.

        The caller has opened a block, and checked the place in it.
        """
        if self._place.task:
            calls = self._place.standing(each.decision_id for each in self._place.turn if each.call)
            told = _since_turn(self._unseen(messages, request), len(calls))
            results = [result for each in told for result in each.results]
            results += self._rejections([approval for each in told for approval in each.approvals])
            self._settle(calls, [*results, *answer.earlier_results])
            for text in self._new_user_turns(told):
                self._user(text)
                self.told_prompt_id = None
        decisions = turn()
        for index, result in answer.results.items():
            decisions[index] = self._record_result(decisions[index], result)
        if isinstance(messages, Sequence):
            self._last = _Request(decisions[0].decision_id, messages, request.get("previous_response_id"))
        return decisions

    def already_found(self, call: str | Decision, value: Any, success: bool | None) -> Decision | None:
        """The call's decision, if the program now gives a result that was found in its messages before."""
        if isinstance(call, str) and call in self._place.waiting:
            return None
        decision_id = self._found.get(call if isinstance(call, str) else call.decision_id)
        found = next(iter(self._place.standing([decision_id])), None) if decision_id else None
        if found is None or found.outcome is None:
            return None
        if (success is False and found.outcome.success is not False) or value not in (None, found.outcome.result):
            logger.warning(
                "Decision %s keeps the result that the model was told; give your own before the next turn",
                found.decision_id,
            )
        return found

    def _unseen(self, messages: Messages, request: Mapping[str, Any]) -> Sequence[Any]:
        """The messages, less those that the last turn was sent too. A request may be sent again for another reply."""
        place = self._place
        if isinstance(messages, Continued):
            repeats = place.answered and messages.decision_id not in place.previous
            whole = self._stored(messages.decision_id) if repeats else None
            last = self._stored(place.previous[0]) if whole else None
            is_again = whole and last and last.messages[len(whole.messages) :] == self._redacted(messages.messages)
            return () if is_again else messages.messages
        if not isinstance(messages, Sequence):
            return ()
        if not place.previous or request.get("conversation"):
            return messages
        last, comparable = self._last, messages
        if last is None or last.turn_id not in place.previous:
            last, comparable = self._stored(place.previous[0]), self._redacted(messages)
        if last is None or last.previous_response_id != request.get("previous_response_id"):
            return messages
        shared = min(len(last.messages), len(messages))
        if last.messages[:shared] == comparable[:shared]:
            return messages[shared:]
        # Only the system prompt has changed, as one that tells the time does.
        is_again = _without_system(last.messages) == _without_system(comparable)
        return () if is_again else messages

    def _stored(self, decision_id: str) -> _Request | None:
        standing = self._place.standing([decision_id])
        context = self._svc.get_context(standing[0].decision_id) if standing else None
        if not isinstance(context, Mapping) or not isinstance(context.get("messages"), list):
            return None
        return _Request(decision_id, context["messages"], context.get("previous_response_id"))

    def _redacted(self, messages: Sequence[Any]) -> Any:
        """The messages as they would be read back from the store."""
        mended = Mender(self._svc.settings).context(list(messages)) or []
        return decode(self._redactor.context(mended)) if self._redactor.is_set else mended

    def _rejections(self, approvals: list[Approval]) -> list[ToolResult]:
        """Record each approval or rejection. A rejected call did not fail, so its success stays unknown."""
        waiting = self._place.waiting
        for approval in approvals:
            if call := waiting.get(approval.call_id or ""):
                self._review(call, "approved" if approval.approved else "rejected", approval.reason)
        return [ToolResult(each.call_id, REJECTED) for each in approvals if not each.approved]

    def _settle(self, last_turn: list[Decision], results: list[ToolResult]) -> None:
        """The calls that have a result take part too, so that calls with one id keep their order."""
        if not (results and (self._place.waiting or any(call.outcome is None for call in last_turn))):
            return
        given_ids = {decision.decision_id: call_id for call_id, decision in self._place.waiting.items()}
        in_turn = {decision.decision_id for decision in last_turn}
        decisions = last_turn + self._place.standing(each for each in given_ids if each not in in_turn)
        calls = [_as_given(decision, given_ids.get(decision.decision_id)) for decision in decisions]
        known = {call.id for call in calls}
        results = [
            result._replace(call_id=self._redactor.text(result.call_id))
            if result.call_id and result.call_id not in known
            else result
            for result in results
        ]
        for index, result in dialects.match_results(calls, results)[0].items():
            if decisions[index].outcome is None:
                self._record_result(decisions[index], result)

    def _record_result(self, call: Decision, result: ToolResult) -> Decision:
        self._found |= dict.fromkeys(filter(None, (result.call_id, call.decision_id)), call.decision_id)
        came = result.as_outcome()
        return self._result(call, came.value, success=came.success, error=came.error)

    def _new_user_turns(self, told: list[Message]) -> list[str]:
        said = [message.text for message in told if message.role == "user"]
        prompt = self._place.prompt
        if self._place.answered or prompt is None or is_handoff(prompt):
            return said
        if prompt.decision_id == self.told_prompt_id:
            return []
        # The prompt was recorded before a failed request or a restart, so only what follows it is new.
        text = read_text(prompt)
        holding = [index for index, each in enumerate(said) if text in each or text in self._redactor.text(each)]
        return said[holding[-1] + 1 :] if holding else said[-1:]


def _as_given(decision: Decision, call_id: str | None) -> ToolCall:
    """Redaction may have rewritten the stored id."""
    call = decision.call or ToolCall("")
    return call.model_copy(update={"id": call_id}) if call_id else call


def _without_system(messages: Sequence[Any]) -> list[Any]:
    return [
        each for each in messages if not (isinstance(each, Mapping) and each.get("role") in ("system", "developer"))
    ]


def _since_turn(messages: Sequence[Any], calls: int) -> list[Message]:
    """What followed a turn with so many calls. In the Responses API, each call may be followed by its own result."""
    told: list[Message] = []
    within_turn = False
    for message in filter(None, map(dialects.read_message, reversed(messages))):
        if message.role == "assistant":
            within_turn, calls = True, calls - len(message.calls)
            if calls <= 0:
                break
        elif within_turn and message.role != "tool":
            break
        else:
            told.append(message)
    return told[::-1]
