"""What counts as a word in a search.

The databases' own tokenizers disagree on accents, case and scripts, so they are handed finished terms.
"""

import re
import unicodedata

_LONGEST_WORD = 64
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul do not put a space after every word.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
)
# Accents, Hebrew points, Arabic vowel signs and variation selectors: people search without them.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f\u00ad]")
_ASCII_WORDS = bytes(ord(chr(code).lower()) if chr(code).isalnum() and code < 128 else 32 for code in range(256))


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
