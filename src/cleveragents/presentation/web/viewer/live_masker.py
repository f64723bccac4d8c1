"""Goes on masking a page that has been sent, as its run grows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import islice
from typing import TypeVar

from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.masking.echoes import Echoes, is_wordlike
from cleveragents.presentation.web.masking.masker import _MOST_ECHOES_OF_A_WORD

T = TypeVar("T")


class LiveMasker(Masker):
    """After ``everywhere``, it masks the known secrets in new text too. Ask ``still_holds`` before sending that."""

    def __init__(self) -> None:
        super().__init__()
        self._secrets: set[str] = set()
        self._index = Echoes([])
        self._texts_counted = 0
        self._bare_places: Counter[str] = Counter()

    def everywhere(self, build: Callable[[], T]) -> T:
        result = super().everywhere(build)
        self._count_new_texts()
        return result

    def still_holds(self) -> bool:
        """Whether a report would mask all that has been masked so far in the same way."""
        late = Echoes(found for secret, found in self._known.items() if secret not in self._secrets)
        if late and (self._forgot_some or any(self._missed(text, late) for text in self._findings)):
            return False
        everyday = self._everyday()
        self._count_new_texts()
        return everyday == self._everyday()

    def _count_new_texts(self) -> None:
        before = (len(self._secrets), self._everyday())
        if len(self._secrets) != len(self._known):
            self._secrets, self._index = set(self._known), Echoes(self._known.values())
        if self._index:
            for text in islice(self._findings, self._texts_counted, None):
                self._bare_places.update(self._missed(text, self._index))
        self._texts_counted = len(self._findings)
        if before != (len(self._secrets), everyday := self._everyday()):
            self._echoes = Echoes(found for secret, found in self._known.items() if secret not in everyday)

    def _everyday(self) -> set[str]:
        counts = self._bare_places.items()
        return {secret for secret, places in counts if places > _MOST_ECHOES_OF_A_WORD and is_wordlike(secret)}
