"""Finds the bodies of PEM, OpenSSH and PGP private keys."""

from __future__ import annotations

import re
from collections.abc import Iterator

from cleveragents.presentation.web.masking.findings import Finding

_MARKER = re.compile(r"-----(?P<edge>BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINES = re.compile(r"(?:.{0,80}?(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]…))*+", re.DOTALL)
_LONGEST_KEY = 20_000


def find_private_keys(text: str) -> Iterator[Finding]:
    """What lies inside key markers, also when the text holds only a key's start or end."""
    if "PRIVATE KEY" not in text:
        return
    markers = list(_MARKER.finditer(text))
    for before, after in zip([None, *markers], [*markers, None], strict=True):
        start, end = before.end() if before else 0, after.start() if after else len(text)
        begun, ended = before and before["edge"] == "BEGIN", after and after["edge"] == "END"
        if begun and ended and end - start <= _LONGEST_KEY:
            yield from _body(text, start, end)
            continue
        head = start + (_key_length(text[start:end]) if begun else 0)
        yield from _body(text, start, head)
        yield from _body(text, end - (_key_length(text[head:end][::-1]) if ended else 0), end)


def _body(text: str, start: int, end: int) -> Iterator[Finding]:
    if letters := re.sub(r"\\+[nr]|[^A-Za-z0-9+/]", "", text[start:end]):
        yield Finding(start, end, letters, "private key", cut_short=True)


def _key_length(text: str) -> int:
    match = _KEY_LINES.match(text)
    return match.end() if match else 0
