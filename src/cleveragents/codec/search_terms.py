"""The terms under which a stored decision is found, and how well it matches a search."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from cleveragents.codec.bodies import damaged_entry, read_body
from cleveragents.domain.words import words

# PostgreSQL refuses a tsvector of a megabyte.
_INDEXED_BYTES = 500_000


class _Searched(NamedTuple):
    question: str
    chosen_option: str
    rationale: str
    alternatives: str


_WEIGHTS = {"question": 3, "chosen_option": 3, "rationale": 1, "alternatives": 1}


def query_terms(text_words: Sequence[str], plan_id: str | None, decision_type: str | None) -> list[str]:
    """Filters are terms too, so the index applies them. No word holds an underscore."""
    terms = list(text_words)
    if plan_id is not None:
        terms.append(f"_{sha256(plan_id.encode()).hexdigest()[:24]}")
    if decision_type is not None:
        terms.append(f"_{decision_type}")
    return terms


def index_terms(plan_id: str, decision_id: str, body: str) -> list[str]:
    """Each term under which a decision is found. Raises `CorruptRecordError` if its body is damaged."""
    decision_type, texts = _searched(decision_id, body)
    text = " ".join(texts)
    found = list(dict.fromkeys(words(text)))
    if len(text) > _INDEXED_BYTES // 100:
        found = " ".join(found).encode()[:_INDEXED_BYTES].decode(errors="ignore").split()
    return query_terms(found, plan_id, decision_type)


def score(wanted: Sequence[str], decision_id: str, body: str) -> float:
    """Higher when the words are in the question or the choice, are repeated, and make up more of the text."""
    total = 0.0
    _, texts = _searched(decision_id, body)
    for name, text in texts._asdict().items():
        found = words(text)
        padding = 0.5 + len(found) / 16
        total += _WEIGHTS[name] * sum(count / (count + padding) for count in map(found.count, wanted))
    return total


def _searched(decision_id: str, body: str) -> tuple[str, _Searched]:
    try:
        fields = read_body(body)
        alternatives = fields.get("alternatives_considered") or []
        texts = _Searched(
            question=fields["question"],
            chosen_option=fields["chosen_option"],
            rationale=fields.get("rationale", ""),
            alternatives=" ".join(alternatives),
        )
    except (ValueError, TypeError, KeyError):
        raise damaged_entry(decision_id) from None
    if not isinstance(alternatives, list) or not all(
        isinstance(text, str) for text in (fields["decision_type"], *texts)
    ):
        raise damaged_entry(decision_id)
    return fields["decision_type"], texts
