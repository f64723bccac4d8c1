"""Exports that no service would write, put together from the stored format's own parts."""

import base64
import json
from functools import cache
from hashlib import sha256

from cleveragents.codec.contexts import chunks, compression
from cleveragents.domain.ids import new_id
from cleveragents.domain.journal import EMPTY, RECORDED, Content, head_of, next_entry

MIB = 2**20
CHUNK = b"x" * chunks.LARGEST_CHUNK


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delta(edits, payload, *, in_chunks=False):
    """Each edit is the bytes that it keeps, drops and adds."""
    return b"".join(map(varint, [2 * len(edits) + in_chunks, *(number for edit in edits for number in edit)])) + payload


@cache
def repeated_letter(size):
    """A context of this many bytes, a multiple of the chunk's size, packed without being held whole."""
    compressor = compression.zstd.ZstdCompressor()
    frame = b"".join(compressor.compress(CHUNK) for _ in range(size // len(CHUNK))) + compressor.flush()
    return delta([(0, 0, size)], frame)


def repeated_chunk(size):
    return delta([(0, 0, size)], chunks.key_of(CHUNK) * (size // len(CHUNK)), in_chunks=True)


def insertions(count):
    return delta([(1, 0, 1)] * count, compression.compress(b"y" * count))


def chunk_record(text):
    return {"chunk": chunks.key_of(text).hex(), "data": base64.b64encode(compression.compress(text)).decode()}


def write_export(path, contexts, chunk_texts=()):
    """Each context is its base's position, its delta, and its text if its hash is to be right."""
    head, records = EMPTY, list(map(chunk_record, chunk_texts))
    for base, stored, text in contexts:
        content = Content(
            body='["response","Q","A"]', context_hash=sha256(text).digest(), context_base=base, context_delta=stored
        )
        entry = next_entry("crafted", head, RECORDED, new_id(), content)
        head = head_of(entry)
        plain = ("position", "decision_id", "created_at", "body", "context_base")
        records.append(
            {name: getattr(entry, name) for name in plain}
            | {name: getattr(entry, name).hex() for name in ("context_hash", "seal", "digest")}
            | {"kind": "recorded", "context_delta": base64.b64encode(stored).decode()}
        )
    header = {"format": "cleveragents", "version": 1, "plan_id": "crafted", "head": str(head)}
    path.write_text("".join(json.dumps(record) + "\n" for record in [header, *records]))
    return path
