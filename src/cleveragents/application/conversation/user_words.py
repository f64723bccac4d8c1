"""What the user said before a turn, where no decision records it.

In an imported chat only the first of the user's messages is a decision. Each later one is in the next turn's context,
and its start is quoted in that turn's question.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Protocol

from cleveragents.domain.errors import CorruptRecordError, DecisionNotFoundError

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision

TURN_QUESTION = re.compile(r'What next\?|What next after (?P<tools>.+)\?|What to do about "(?P<said>.*)"\?', re.DOTALL)
"""The questions that the library makes up for a model's turn."""


class ContextReader(Protocol):
    def get_context(self, decision_id: str) -> Any: ...


def quoted_user(decision: Decision) -> str | None:
    """The start of what the user said, if the decision's question quotes it."""
    found = TURN_QUESTION.fullmatch(decision.question)
    return found["said"] if found else None


def said_before(
    svc: ContextReader, decision: Decision, parent: Decision | None, *, contexts: bool = True
) -> str | None:
    """None if the user said nothing, or `parent` has their words. A context is read only if the quote is cut short."""
    quote = quoted_user(decision)
    if not quote or decision.is_correction or "same_turn_as" in decision.metadata or not _is_models_turn(decision):
        return None
    prompt = _one_line(parent.chosen_option) if parent else ""
    if not quote.endswith("…"):
        return None if quote == prompt else quote
    may_be_prompt = prompt.startswith(quote[:-1])
    if may_be_prompt and (not contexts or (parent and parent.sequence_number + 1 == decision.sequence_number)):
        return None
    try:
        whole = _last_said(svc, decision) if contexts else ""
    except (CorruptRecordError, DecisionNotFoundError):
        return f"{quote} (the rest cannot be read)"
    if not _one_line(whole).startswith(quote[:-1]):
        return None if may_be_prompt else quote
    return None if _one_line(whole) == prompt else whole


def _is_models_turn(decision: Decision) -> bool:
    got_no_reply = decision.decision_type == "error_recovery" and decision.chosen_option == "(no reply)"
    return decision.decision_type == "response" or decision.call is not None or got_no_reply


def _last_said(svc: ContextReader, decision: Decision) -> str:
    from cleveragents.codec.dialects import last_user_text  # `--help` must not load the models.

    context = svc.get_context(decision.decision_id)
    messages = context.get("messages") if isinstance(context, dict) else context
    return last_user_text(messages) if isinstance(messages, list) else ""


def _one_line(text: str) -> str:
    return " ".join(text.split())
