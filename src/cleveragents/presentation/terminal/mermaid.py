"""A plan as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cleveragents.presentation.speech import speech_of
from cleveragents.presentation.steps import is_dimmed, is_new_failure, shown_choice
from cleveragents.presentation.terminal.rows import MOST_LINES, marks
from cleveragents.presentation.terminal.text import clip, clip_lines
from cleveragents.presentation.terminal.tree import DELETED_MEANWHILE

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.presentation.terminal.surveyed import SurveyedPlan

# Mermaid reads Markdown, HTML, icons, formulas and directives inside labels, so few characters pass as they are.
# It also takes any line with "direction LR" in it as a statement, and uses ¶ and ﬂ in its own placeholders.
_SYNTAX = re.compile(r"[^A-Za-z0-9 ,.?\u00a1-\U0010ffff]|[¶ﬂ]|(?<=direction) ")
_LABEL_WIDTH = 60


def mermaid_lines(plan: SurveyedPlan) -> Iterator[str]:
    from cleveragents.application.skeleton import NOWHERE  # `--help` must not load the models.

    skeleton = plan.skeleton
    yield "flowchart TD"
    for place, (number, decision, is_rejected, user_said) in enumerate(plan.shown_at(skeleton.places)):
        node = f"d{number}"
        if decision is None:
            yield f'  {node}["{_label(f"#{number} {DELETED_MEANWHILE}")}"]'
        else:
            stand_out = marks(skeleton.number_of, decision, is_rejected=is_rejected)
            notes = [f"<i>{_label(mark.words)}</i>" for mark in stand_out]
            style = ":::superseded" if is_dimmed(decision) else ":::failed" if is_new_failure(decision) else ""
            yield f'  {node}["{"<br>".join([*_words(decision), *notes])}"]{style}'
        if user_said:
            lines = map(_label, clip_lines(user_said, _LABEL_WIDTH, MOST_LINES["prompt"]))
            yield f'  u{number}(["{"<br>".join(["user", *lines])}"]) --> {node}'
        if (parent := skeleton.parents[place]) != NOWHERE:
            yield f"  d{skeleton.numbers[parent]} --> {node}"
        yield from (f"  d{skeleton.numbers[each]} -.-> {node}" for each in skeleton.sources_of(place) if each != parent)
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
