"""Cuts text into chunks at places that its content decides, so that plans with text in common share chunks."""

import re
from hashlib import sha256, shake_128

KEY_SIZE = 16
LARGEST_CHUNK = 256 * 1024

# Each byte becomes one of two symbols, and a fixed run of symbols marks a cut. That finds cuts in prose,
# code and base64 alike, without a rolling hash in Python.
_SYMBOLS = bytes(48 + (byte & 1) for byte in shake_128(b"cleveragents").digest(256))
_MARK = b"10110100011100"
_MESSAGE_END = re.compile(rb'"(?:\},\{"|,"messages":|\}\],"tools":)')


def split(data: bytes) -> list[bytes]:
    shortest, mark = (1024, _MARK[:11]) if len(data) < LARGEST_CHUNK else (16 * 1024, _MARK)
    symbols = data.translate(_SYMBOLS)
    chunks = []
    start, in_message = 0, False
    while start < len(data):
        end = start + 16 * shortest
        if (marked := symbols.find(mark, start + shortest, end)) >= 0:
            end = marked
        # A long message, such as a system prompt, ends its last chunk: what follows differs between plans.
        message_end = _MESSAGE_END.search(data, start if in_message else start + shortest, end)
        in_message = message_end is None
        if message_end:
            end = message_end.end()
        chunks.append(data[start:end])
        start = end
    return chunks


def key_of(chunk: bytes) -> bytes:
    return sha256(chunk).digest()[:KEY_SIZE]
