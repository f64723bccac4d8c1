"""A plan as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from cleveragents.presentation.steps import is_dimmed, shown_choice
from cleveragents.presentation.terminal.rows import has_failed, marks
from cleveragents.presentation.terminal.text import clip
from cleveragents.presentation.terminal.tree import Node, numbers_among

# Mermaid reads Markdown, HTML, icons, formulas and directives inside labels, so few characters pass as they are.
# It also takes any line with "direction LR" in it as a statement, and uses ¶ and ﬂ in its own placeholders.
_SYNTAX = re.compile(r"[^A-Za-z0-9 ,.?\u00a1-\U0010ffff]|[¶ﬂ]|(?<=direction) ")
_LABEL_WIDTH = 60


def mermaid_lines(nodes: list[Node]) -> Iterator[str]:
    number_of = numbers_among(nodes)
    yield "flowchart TD"
    for decision, parent, sources in nodes:
        node = f"d{decision.sequence_number}"
        question = _label(f"#{decision.sequence_number} {clip(decision.question, _LABEL_WIDTH)}")
        choice = f"<b>{_label(clip(shown_choice(decision), _LABEL_WIDTH))}</b>"
        notes = [f"<i>{_label(mark.words)}</i>" for mark in marks(number_of, decision)]
        style = ":::superseded" if is_dimmed(decision) else ":::failed" if has_failed(decision) else ""
        yield f'  {node}["{"<br>".join([question, choice, *notes])}"]{style}'
        if parent:
            yield f"  d{parent.sequence_number} --> {node}"
        yield from (f"  d{source.sequence_number} -.-> {node}" for source in sources if source is not parent)
    yield "  classDef superseded opacity:0.6,stroke-dasharray:4"
    yield "  classDef failed stroke:#c00,stroke-width:2px"


def _label(text: str) -> str:
    return _SYNTAX.sub(lambda found: f"#{ord(found[0])};", text)
