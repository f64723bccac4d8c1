"""Replaces what the finders find, remembers it, and counts it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, TypeVar

from cleveragents.presentation.web.masking import structures
from cleveragents.presentation.web.masking.echoes import Echoes, is_wordlike
from cleveragents.presentation.web.masking.findings import Finding, merged, through_escapes, unescaped
from cleveragents.presentation.web.masking.layout import Passages
from cleveragents.presentation.web.masking.named import find_named
from cleveragents.presentation.web.masking.names import has_hint
from cleveragents.presentation.web.masking.private_keys import find_private_keys
from cleveragents.presentation.web.masking.shapes import find_shapes
from cleveragents.presentation.web.masking.tables import find_in_tables

T = TypeVar("T")

SHORT_TEXT = 512
"""A longer text is masked in passages."""
_LONGEST_REMEMBERED = 20_000
_MOST_ECHOES_OF_A_WORD = 10


class Masker:
    """Masks the credentials of one page and counts the different ones. A disabled one changes nothing.

    Call the ``mask`` methods inside ``everywhere``, so that a secret is also hidden where it has no name.
    Text that comes later is masked for the secrets known by then; ask ``still_holds`` before showing it.
    """

    def __init__(self, *, enabled: bool = True) -> None:
        self.enabled = enabled
        self._passages = Passages()
        self._findings: dict[str, list[Finding]] = {}
        self._plain_names: set[str] = set()
        self._forgot_some = False
        self._known: dict[str, Finding] = {}
        self._indexed: set[str] = set()
        self._index = Echoes([])  # Of all known secrets.
        self._echoes = Echoes([])  # Of those that are hidden wherever they stand.
        self._bare_places: Counter[str] = Counter()
        self._texts_searched = 0
        self._hidden: set[str] = set()
        self._cut_short: set[str] = set()

    @property
    def count(self) -> int:
        """How many different credentials were masked. A shortened copy of one is not another."""
        neighbours = pairwise([*sorted(self._hidden), ""])
        return sum(not (one in self._cut_short and after.startswith(one)) for one, after in neighbours)

    def everywhere(self, build: Callable[[], T]) -> T:
        """The result of ``build``, which is called again if it showed a secret that is named only elsewhere."""
        result = build()
        self._look_for_echoes()
        if not self._index or (not self._forgot_some and self._bare_places.keys() <= self._everyday()):
            return result
        self._hidden.clear()
        del result
        result = build()
        self._look_for_echoes()
        return result

    def still_holds(self) -> bool:
        """After ``everywhere``: whether a new masker would mask all that has been masked so far in the same way."""
        late = Echoes(found for secret, found in self._known.items() if secret not in self._indexed)
        if late and (self._forgot_some or any(self._missed(text, late) for text in self._findings)):
            return False
        everyday = self._everyday()
        self._look_for_echoes()
        return everyday == self._everyday()

    def mask(self, text: str) -> str:
        """The text with a stand-in for each credential."""
        return self.mask_passage(self._mask_private_keys(text))

    def passages(self, text: str) -> list[str]:
        """A long text in parts for ``mask_passage``, so that what two texts share need be masked only once."""
        return self._passages.split(self._mask_private_keys(text)) if self.enabled else text.splitlines(keepends=True)

    def mask_passage(self, text: str) -> str:
        """One of ``passages``, with a stand-in for each credential."""
        if not self.enabled:
            return text
        if (findings := self._findings.get(text)) is None:
            findings = list(through_escapes(_find, text))
            for found in findings:
                self._learn(found)
            if len(text) <= _LONGEST_REMEMBERED:
                self._findings[text] = findings
            else:
                self._forgot_some = True
        if self._echoes:
            findings = [*findings, *through_escapes(self._echoes.find, text)]
        return self._replace(text, findings) if findings else text

    def mask_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        """With a stand-in under each telling name. The other values are still to be masked one by one."""
        if not self.enabled or self._plain_names.issuperset(fields):
            return fields
        self._plain_names.update(filter(structures.is_plain, fields.keys() - self._plain_names))
        return structures.mask_fields(fields, self._hide)

    def mask_items(self, items: list[Any]) -> list[Any]:
        """With a stand-in for each item that its neighbour names. The others are still to be masked one by one."""
        return structures.mask_items(items, self._hide) if self.enabled else items

    def mask_data(self, value: Any) -> Any:
        """JSON data with a stand-in for each credential in it, for a caller that needs it whole."""
        if isinstance(value, dict):
            return {self.mask(name): self.mask_data(each) for name, each in self.mask_fields(value).items()}
        if isinstance(value, list):
            return list(map(self.mask_data, self.mask_items(value)))
        if isinstance(value, str):
            return (
                "".join(map(self.mask_passage, self.passages(value))) if len(value) > SHORT_TEXT else self.mask(value)
            )
        return value if value is None or (masked := self.mask(repr(value))) == repr(value) else masked

    def _look_for_echoes(self) -> None:
        """Count where the texts that are new show a known secret bare, and hide those secrets from now on."""
        before = (len(self._indexed), self._everyday())
        if len(self._indexed) != len(self._known):
            self._indexed, self._index = set(self._known), Echoes(self._known.values())
        if self._index:
            for text in islice(self._findings, self._texts_searched, None):
                self._bare_places.update(self._missed(text, self._index))
        self._texts_searched = len(self._findings)
        if before != (len(self._indexed), everyday := self._everyday()):
            self._echoes = Echoes(found for secret, found in self._known.items() if secret not in everyday)

    def _everyday(self) -> set[str]:
        counts = self._bare_places.items()
        return {secret for secret, places in counts if places > _MOST_ECHOES_OF_A_WORD and is_wordlike(secret)}

    def _missed(self, text: str, echoes: Echoes) -> set[str]:
        found = list(through_escapes(echoes.find, text))
        hidden = {(each.start, each.end) for each in merged(self._findings[text])} if found else set()
        return {each.secret for each in found if (each.start, each.end) not in hidden}

    def _mask_private_keys(self, text: str) -> str:
        return self._replace(text, find_private_keys(text)) if self.enabled and "PRIVATE KEY" in text else text

    def _replace(self, text: str, findings: Iterable[Finding]) -> str:
        pieces: list[str] = []
        done = 0
        for found in merged(findings):
            pieces += text[done : found.start], self._hide(found)
            done = found.end
        return "".join([*pieces, text[done:]])

    def _learn(self, found: Finding) -> None:
        if not found.cut_short or found.secret not in self._known:
            self._known[found.secret] = found

    def _hide(self, found: Finding) -> str:
        self._learn(found)
        self._hidden.add(secret := unescaped(found.secret).strip())
        if found.cut_short:
            self._cut_short.add(secret)
        return f"[masked {found.label}]"


def _find(text: str) -> Iterator[Finding]:
    yield from find_shapes(text)
    if has_hint(text):
        yield from find_named(text)
        yield from find_in_tables(text)
