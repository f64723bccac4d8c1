"""A decision as a card of HTML, for notebooks."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from cleveragents.application.conversation.user_words import quoted_user
from cleveragents.presentation import steps
from cleveragents.presentation.speech import (
    MAY_HAVE_RUN,
    caveats,
    facts,
    outcome_in_words,
    setback,
    speech_of,
)
from cleveragents.presentation.unsafe_characters import UNSAFE

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision

_LONGEST_TEXT = 1_000
_LONGEST_PROMPT = 4_000
_MOST_ITEMS = 10
_LOW_CONFIDENCE = 0.5
_UNSAFE = re.compile(f"[{UNSAFE}]")

# Notebooks drop style sheets and come in light and dark, so styles are inline and colours translucent.
_CARD = "max-width:46em;padding:12px 16px;border:1px solid #8885;border-radius:8px;font:14px/1.5 system-ui,sans-serif"
_QUIET = "opacity:.7;font-size:12px"
_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;overflow:hidden;min-width:0"
_FIELDS = "display:grid;grid-template-columns:auto 1fr;gap:4px 16px;align-items:baseline;margin-top:8px"
_CHOICE = "margin-top:6px;padding:6px 10px;border-left:3px solid #47e;background:#47e2"
_MARK = "margin-left:8px;padding:1px 8px;border-radius:10px;font-size:12px;font-weight:600;white-space:nowrap"


def render_card(decision: Decision) -> str:
    """The decision as an HTML fragment with no script or link. Long text and long lists are cut short."""
    kind = decision.decision_type.value.replace("_", " ")
    about = f"{decision.plan_id} · #{decision.sequence_number} · {kind}"
    speech = speech_of(decision)
    fields = "".join(
        f'<div style="{_QUIET}">{name}</div><div style="{_TEXT}">{_text(value)}</div>'
        for name, value in _fields(decision).items()
        if value and not (speech and name in ("Rationale", "Error") and value == speech.text)
    )
    marks = "".join(f' <span style="{_MARK};background:{colour}">{mark}</span>' for mark, colour in _marks(decision))
    title, said = (speech.heading, speech.text) if speech else (decision.question, steps.shown_choice(decision))
    length = _LONGEST_PROMPT if speech and speech.kind == "prompt" else _LONGEST_TEXT
    choice = f'<div style="{_TEXT};{_CHOICE}">{_text(said, length)}</div>' if said else ""
    # The classes keep a notebook from reading text between dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="{_CARD}">'
        f'<div><span style="{_QUIET};{_TEXT}">{_text(about)}</span>{marks}</div>'
        f'<div style="{_TEXT};font-size:16px;font-weight:600">{_text(title)}</div>{choice}'
        f'<div style="{_FIELDS}">{fields}</div></div>'
    )


def _marks(decision: Decision) -> list[tuple[str, str]]:
    confidence, effect = decision.confidence_score, steps.lasting_effect(decision)
    stopped = setback(decision)
    marks = [
        # A card sees one decision, so it cannot tell a call that waits from one that may have run.
        (stopped or "", "#e334" if steps.is_new_failure(decision) else "#da04", stopped not in (None, MAY_HAVE_RUN)),
        *((caveat, "#da04", True) for caveat in caveats(decision)),
        ("low confidence", "#da04", confidence is not None and confidence < _LOW_CONFIDENCE),
        ("waiting", "#da04", steps.is_waiting(decision)),
        ("irreversible", "#e714", steps.is_marked_irreversible(decision)),
        (effect or "", "#e714", effect is not None),
        ("reused", "#8884", decision.reused_from is not None),
        ("correction", "#47e4", steps.is_marked_correction(decision)),
        ("superseded", "#8884", steps.is_marked_superseded(decision)),
    ]
    return [(mark, colour) for mark, colour, applies in marks if applies]


def _fields(decision: Decision) -> dict[str, str | None]:
    outcome, confidence = decision.outcome, decision.confidence_score
    verdicts = {True: "succeeded", False: "failed", None: "success not stated"}
    result = outcome.result if outcome else None
    return {
        "In answer to": quoted_user(decision) if speech_of(decision) else None,
        "Options" if steps.is_question(decision) else "Alternatives": _listed(decision.alternatives_considered),
        "Confidence": None if confidence is None else f"{round(confidence * 100, 1):g}%",
        "Rationale": decision.rationale,
        "Reasoning": decision.actor_reasoning,
        "Outcome": outcome_in_words(decision) or (setback(decision) or verdicts[outcome.success] if outcome else None),
        "Error": outcome.error if outcome else None,
        "Result": result if result is None or isinstance(result, str) else json.dumps(result, ensure_ascii=False),
        **{label.capitalize(): value for label, value in facts(decision).items()},
        "Artifacts": _listed([artifact.artifact_path for artifact in decision.artifacts_produced]),
        "Reused from": decision.reused_from,
        "Corrects": decision.corrects_decision_id,
        "Reason": decision.correction_reason,
        "Superseded by": decision.superseded_by if steps.is_marked_superseded(decision) else None,
        "Actor": decision.actor,
        "Recorded": f"{decision.created_at:%Y-%m-%d %H:%M:%S} UTC",
        "Id": decision.decision_id,
    }


def _listed(items: Sequence[str]) -> str:
    length = _LONGEST_TEXT // (_MOST_ITEMS + 2)
    lines = ["• " + _shorten(item.strip(), length) for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"and {len(items) - _MOST_ITEMS:,} more")
    return "\n".join(lines)


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _text(text: str, length: int = _LONGEST_TEXT) -> str:
    return escape(_UNSAFE.sub(lambda found: ascii(found[0])[1:-1], _shorten(text, length)))
