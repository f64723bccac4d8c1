"""Puts back what redaction hid of a reply or a result, where the same secret has been seen in the running program.

Fingerprints that were stored beside the value say whether a guess is right. Nothing here is stored but those.
"""

import re
from collections.abc import Callable, Collection, Iterator
from difflib import SequenceMatcher
from itertools import chain, islice, product
from typing import Any

from cleveragents.application.fingerprints import salted
from cleveragents.application.redaction import Redactor
from cleveragents.codec import json_data
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.sequences import shared_length

_WORD = re.compile(r"""[^\s"',;=()]+""")
_MOST_WORDS, _MOST_GUESSES = 2000, 5000


class NotRestored(Exception):
    """No known secret gives the value that was fingerprinted."""


def text_fingerprints(plan_id: str, redactor: Redactor, **values: Any) -> list[int] | None:
    """For each value that redaction changes, one fingerprint of the whole, and one of each text that is changed."""
    found: list[int] = []

    def note(place: str, text: str) -> str:
        if redactor.text(text) != text:
            found.append(_of_text(plan_id, place, text))
        return text

    for name, value in values.items() if redactor.is_set else ():
        count = len(found)
        try:
            real = _map_texts(redactor.unredacted(value), name, note)
        except ValidationError:
            continue  # It will be stored in part or not at all, so nothing could restore it.
        if len(found) > count:
            found.append(_of_whole(plan_id, name, real))
    return found or None


class Originals:
    """The secrets that one block has seen, by the placeholder that stands for them."""

    def __init__(self, plan_id: str) -> None:
        self._plan_id = plan_id
        self._by_placeholder: dict[str, dict[str, None]] = {}

    def learn(self, text: str, shown: str) -> None:
        """`shown` is what redaction made of `text`."""
        for secret, placeholder in _replacements(text, shown):
            if placeholder:
                self._by_placeholder.setdefault(placeholder, {})[secret] = None

    def restore(self, name: str, stored: Any, fingerprints: Collection[int] | None) -> Any:
        """The value that `text_fingerprints` was given under this name. Raises `NotRestored`."""
        known = {placeholder: [*secrets][::-1] for placeholder, secrets in self._by_placeholder.copy().items()}
        if not (known and fingerprints):
            raise NotRestored
        wanted = {each for each in fingerprints if isinstance(each, int)}
        placeholders = re.compile(f"({'|'.join(map(re.escape, sorted(known, key=len, reverse=True)))})")

        def original(place: str, text: str) -> str:
            guesses = islice(_guesses(placeholders.split(text), known), _MOST_GUESSES)
            return next((guess for guess in guesses if _of_text(self._plan_id, place, guess) in wanted), text)

        restored = _map_texts(stored, name, original)
        if _of_whole(self._plan_id, name, restored) not in wanted:
            raise NotRestored
        return restored


def _guesses(pieces: list[str], known: dict[str, list[str]]) -> Iterator[str]:
    """Every second piece is a placeholder. Mostly it stands for one secret all through, so that is tried first."""
    found = pieces[1::2]
    if not found:
        return
    kinds = list(dict.fromkeys(found))
    alike = ([chosen[kinds.index(each)] for each in found] for chosen in product(*(known[each] for each in kinds)))
    for secrets in chain(alike, product(*([*known[each], each] for each in found))):
        pieces[1::2] = secrets
        yield "".join(pieces)


def _replacements(text: str, shown: str) -> Iterator[tuple[str, str]]:
    """Pairs that may be a secret and its placeholder. A wrong one does no harm, since it fits no fingerprint."""
    lines, shown_lines = text.split("\n"), shown.split("\n")
    for real, hidden in zip(lines, shown_lines, strict=True) if len(lines) == len(shown_lines) else [(text, shown)]:
        if real == hidden:
            continue
        yield _trimmed(real, hidden)
        old, new = (list(islice(_WORD.finditer(each), _MOST_WORDS)) for each in (real, hidden))
        matcher = SequenceMatcher(None, [word[0] for word in old], [word[0] for word in new])
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind != "replace":
                continue
            yield _trimmed(
                real[old[start].start() : old[end - 1].end()], hidden[new[new_start].start() : new[new_end - 1].end()]
            )
            if end - start == new_end - new_start:
                yield from (_trimmed(a[0], b[0]) for a, b in zip(old[start:end], new[new_start:new_end], strict=True))


def _trimmed(text: str, shown: str) -> tuple[str, str]:
    start = shared_length(text, shown)
    end = shared_length(text[start:][::-1], shown[start:][::-1])
    return text[start : len(text) - end], shown[start : len(shown) - end]


def _map_texts(value: Any, place: str, convert: Callable[[str, str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _map_texts(item, f"{place}\0{name}", convert) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_texts(item, f"{place}\0{at}", convert) for at, item in enumerate(value)]
    return convert(place, value) if isinstance(value, str) else value


def _of_text(plan_id: str, place: str, text: str) -> int:
    return salted(plan_id, f"{place}\0\0{text}".encode(errors="surrogatepass"))


def _of_whole(plan_id: str, name: str, value: Any) -> int:
    return salted(plan_id, json_data.dumps([name, value], sort_keys=True))
