"""Finds what a run has seen of its thread, where that is not simply the latest stored turn."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import dropwhile, takewhile
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, HumanMessage

from cleveragents.application.conversation.mapping import is_event, is_prompt, is_subagent, read_text, turn_id
from cleveragents.application.conversation.resuming import LeftOff
from cleveragents.application.redaction import Redactor
from cleveragents.domain.messages import text_of
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.integrations.langchain.messages import newest_first
from cleveragents.integrations.recording.conversation import RecordedConversation

_TURNS = (DecisionType.RESPONSE, DecisionType.TOOL_INVOCATION)
_UUID_EPOCH = datetime(1582, 10, 15, tzinfo=UTC)


def take_up(conversation: RecordedConversation, state: Any, checkpoint_id: object) -> None:
    """Move the conversation to what `state`, the input of the run's first node, holds."""
    if not (prompt := conversation.prompt):
        return
    if checkpoint_id:
        _fork(conversation, state, _time_of(checkpoint_id))
        return
    # Parallel nodes leave several replies in a row, and the stored conversation ends in only one of them.
    messages = dropwhile(lambda message: not isinstance(message, AIMessage), newest_first(state))
    in_a_row = {message.id for message in takewhile(lambda message: isinstance(message, AIMessage), messages)}
    if len(in_a_row) > 1:
        recent = conversation.svc.list_decisions(conversation.plan_id, after=prompt.sequence_number)
        conversation.rest_also_on([end.decision_id for end in _last_seen(conversation, recent, in_a_row)])


def _fork(conversation: RecordedConversation, state: Any, saved_at: datetime | None) -> None:
    svc, messages = conversation.svc, list(newest_first(state))
    standing = [each for each in svc.list_decisions(conversation.plan_id) if not each.is_superseded]
    earlier = [each for each in standing if saved_at is None or each.created_at <= saved_at]
    replies = {message.id for message in messages if isinstance(message, AIMessage)}
    ends = _last_seen(conversation, earlier, replies)
    if not ends and (replies or not messages):
        # The state does not show which turns it came from, so the time of its checkpoint must.
        turns = (each for each in reversed(earlier) if _is_turn(each) and _is_own(conversation, each))
        ends = [last] if (last := next(turns, None)) else []
    if ends:
        conversation.go_back_to(_left_off(conversation, ends, standing, earlier))
        return
    # An edit of the first message makes a new task.
    asked = next((text_of(each.content) for each in messages if isinstance(each, HumanMessage)), None)
    forms = None if asked is None else (asked, Redactor(svc.settings).text(asked))
    tasks = (each for each in reversed(standing) if not each.parent_decision_id and _is_own(conversation, each))
    task = next((each for each in tasks if forms is None or read_text(each) in forms), None)
    conversation.go_back_to(LeftOff([task], [], []) if task else None)


def _left_off(
    conversation: RecordedConversation, ends: list[Decision], standing: list[Decision], earlier: list[Decision]
) -> LeftOff:
    *others, last = ends
    path = conversation.svc.get_path_to_root(last.decision_id)[::-1]
    own = list(takewhile(lambda each: not is_subagent(each), path))
    prompts, also = list(filter(is_prompt, own)), [each.decision_id for each in others]
    if len(own) < len(path):
        return LeftOff(prompts, [], [*also, last.decision_id])
    turn = [each for each in standing if turn_id(each) == last.decision_id]
    calls = {each.decision_id for each in turn}
    spawned = {each.decision_id for each in earlier if is_subagent(each) and each.parent_decision_id in calls}
    last_under = {each.parent_decision_id: each.decision_id for each in earlier if each.parent_decision_id in spawned}
    return LeftOff(prompts, turn, [*also, *last_under.values()])


def _last_seen(
    conversation: RecordedConversation, decisions: Sequence[Decision], message_ids: set[str | None]
) -> list[Decision]:
    """The turns that made these messages, less those that another of them rests on. The oldest is first."""
    ends: list[Decision] = []
    wanted, implied = message_ids - {None}, set[str | None]()
    for decision in reversed(decisions):
        if decision.decision_id not in implied:
            if not (wanted and _is_turn(decision)) or decision.is_superseded:
                continue
            native = conversation.svc.get_native(decision.decision_id).reply
            if not isinstance(native, dict) or native.get("id") not in wanted:
                continue
            wanted.remove(native["id"])
            ends.append(decision)
        implied |= {decision.parent_decision_id, *decision.depends_on}
    return ends[::-1]


def _is_turn(decision: Decision) -> bool:
    return decision.decision_type in _TURNS and not is_event(decision) and turn_id(decision) == decision.decision_id


def _is_own(conversation: RecordedConversation, decision: Decision) -> bool:
    root = conversation.svc.get_path_to_root(decision.decision_id)[-1]
    return is_prompt(root) and TurnMetadata.from_metadata(root.metadata).thread == conversation.thread


def _time_of(checkpoint_id: object) -> datetime | None:
    """LangGraph's checkpoint ids are UUIDs of version 6, which begin with the time in tenths of a microsecond."""
    try:
        given = UUID(str(checkpoint_id))
    except ValueError:
        return None
    ticks = int(given.hex[:12] + given.hex[13:16], 16)
    return _UUID_EPOCH + timedelta(microseconds=ticks // 10) if given.version == 6 else None
