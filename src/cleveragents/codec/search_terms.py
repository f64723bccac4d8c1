"""The terms under which a stored decision is found, and how well it matches a search."""

from collections.abc import Collection, Mapping, Sequence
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
    return sum(_prominence(wanted, decision_id, body).values())


def weighted_score(weights: Mapping[str, float], decision_id: str, body: str) -> float:
    """Each word that is there earns its weight, and up to six times as much again for being prominent."""
    found = _prominence(weights, decision_id, body)
    return sum(weights[word] * (1 + 6 * prominence / (prominence + 1)) for word, prominence in sorted(found.items()))


def _prominence(wanted: Collection[str], decision_id: str, body: str) -> dict[str, float]:
    totals: dict[str, float] = {}
    _, texts = _searched(decision_id, body)
    for name, text in texts._asdict().items():
        found = words(text)
        padding = 0.5 + len(found) / 16
        for word in filter(set(found).__contains__, wanted):
            count = found.count(word)
            totals[word] = totals.get(word, 0) + _WEIGHTS[name] * count / (count + padding)
    return totals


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
