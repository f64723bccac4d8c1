"""What counts as a word in a search, and which match is best.

The databases' own tokenizers disagree on accents, case and scripts, so they are handed finished terms.
"""

import re
import unicodedata
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

import orjson

from cleveragents.codec.decoding import damaged_entry

_LONGEST_WORD = 64
# PostgreSQL refuses a tsvector of a megabyte.
_INDEXED_BYTES = 500_000
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul do not put a space after every word.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
)
# Accents, Hebrew points, Arabic vowel signs and variation selectors: people search without them.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f\u00ad]")
_ASCII_WORDS = bytes(ord(chr(code).lower()) if chr(code).isalnum() and code < 128 else 32 for code in range(256))
_FIELD_WEIGHTS = (3, 3, 1, 1)


class _Searched(NamedTuple):
    """The parts of a decision's body that a search looks at."""

    decision_type: str
    question: str
    chosen_option: str
    rationale: str
    alternatives: str

    @property
    def texts(self) -> tuple[str, ...]:
        return self.question, self.chosen_option, self.rationale, self.alternatives


class _Letters(dict[int, str]):
    """A table for `str.translate` that fills itself as characters turn up."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if _OPTIONAL_MARK.match(character):
            character = ""
        elif unicodedata.category(character)[0] not in "LMN":
            character = " "
        if code < 0x10000:
            self[code] = character
        return character


_LETTERS = _Letters(str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}))


def words(text: str, *, query: bool = False) -> list[str]:
    if text.isascii():
        found = text.encode().translate(_ASCII_WORDS).decode().split()
    else:
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        parts = _UNSPACED.split(unicodedata.normalize("NFC", folded.translate(_LETTERS)))
        found = " ".join(parts[::2]).split()
        for run in parts[1::2]:
            found += map(str.__add__, run, run[1:])
            if not query or len(run) == 1:
                found += run
    if max(map(len, found), default=0) > _LONGEST_WORD:
        return [word[:_LONGEST_WORD] for word in found]
    return found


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
    fields = _searched(body, decision_id)
    text = " ".join(fields.texts)
    found = list(dict.fromkeys(words(text)))
    if len(text) > _INDEXED_BYTES // 100:
        found = " ".join(found).encode()[:_INDEXED_BYTES].decode(errors="ignore").split()
    return query_terms(found, plan_id, fields.decision_type)


def score(wanted: Sequence[str], decision_id: str, body: str) -> float:
    """Higher when the words are in the question or the choice, are repeated, and make up more of the text."""
    total = 0.0
    for weight, text in zip(_FIELD_WEIGHTS, _searched(body, decision_id).texts, strict=True):
        found = words(text)
        padding = 0.5 + len(found) / 16
        total += weight * sum(count / (count + padding) for count in map(found.count, wanted))
    return total


def _searched(body: str, decision_id: str) -> _Searched:
    try:
        said = orjson.loads(body)
    except orjson.JSONDecodeError:
        said = None
    # A body leaves out the defaults at its end, and holds null for no alternatives when another field follows.
    if isinstance(said, list) and len(said) >= 3:
        kind, question, choice, *rest = said
        rationale = rest[0] if rest else ""
        alternatives = rest[1] if len(rest) > 1 and rest[1] is not None else []
        texts = [kind, question, choice, rationale]
        if isinstance(alternatives, list) and all(isinstance(text, str) for text in texts + alternatives):
            return _Searched(kind, question, choice, rationale, " ".join(alternatives))
    raise damaged_entry(decision_id)
