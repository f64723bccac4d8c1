"""A plan as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cleveragents.presentation.speech import speech_of
from cleveragents.presentation.steps import is_dimmed, is_new_failure, shown_choice
from cleveragents.presentation.terminal.rows import MOST_LINES, marks
from cleveragents.presentation.terminal.text import clip, clip_lines
from cleveragents.presentation.terminal.tree import Node, numbers_among, rejected_among

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision

# Mermaid reads Markdown, HTML, icons, formulas and directives inside labels, so few characters pass as they are.
# It also takes any line with "direction LR" in it as a statement, and uses ¶ and ﬂ in its own placeholders.
_SYNTAX = re.compile(r"[^A-Za-z0-9 ,.?\u00a1-\U0010ffff]|[¶ﬂ]|(?<=direction) ")
_LABEL_WIDTH = 60


def mermaid_lines(nodes: list[Node]) -> Iterator[str]:
    number_of, rejected = numbers_among(nodes), rejected_among(nodes)
    yield "flowchart TD"
    for decision, parent, sources, user_said in nodes:
        node = f"d{decision.sequence_number}"
        stand_out = marks(number_of, decision, is_rejected=decision.decision_id in rejected)
        notes = [f"<i>{_label(mark.words)}</i>" for mark in stand_out]
        style = ":::superseded" if is_dimmed(decision) else ":::failed" if is_new_failure(decision) else ""
        yield f'  {node}["{"<br>".join([*_words(decision), *notes])}"]{style}'
        if user_said:
            lines = map(_label, clip_lines(user_said, _LABEL_WIDTH, MOST_LINES["prompt"]))
            yield f'  u{decision.sequence_number}(["{"<br>".join(["user", *lines])}"]) --> {node}'
        if parent:
            yield f"  d{parent.sequence_number} --> {node}"
        yield from (f"  d{source.sequence_number} -.-> {node}" for source in sources if source is not parent)
    yield "  classDef superseded opacity:0.6,stroke-dasharray:4"
    yield "  classDef failed stroke:#c00,stroke-width:2px"


def _words(decision: Decision) -> list[str]:
    speech = speech_of(decision)
    heading, text = (speech.heading, speech.text) if speech else (decision.question, shown_choice(decision))
    lines = clip_lines(text, _LABEL_WIDTH, MOST_LINES[speech.kind] if speech else 1)
    title = _label(f"#{decision.sequence_number} {clip(heading, _LABEL_WIDTH)}")
    return [title, *(f"<b>{_label(line)}</b>" for line in lines if line)]


def _label(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", text)
