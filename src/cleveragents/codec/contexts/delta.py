"""The stored form of a context: edits to an earlier one, its base, then the text that they add.

- An empty delta means "equal to the base".
- A zero byte starts a continuation: more blocks of the base's zstd frame, whose text goes right after the
  text that the base added. A whole run of these is read with one decompression and one splice.
- Any other is varints (the number of edits, doubled, plus one if the text is in shared chunks; then the bytes
  kept, dropped and added by each edit), followed by the keys of the chunks or by a zstd frame.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from cleveragents.codec.contexts import chunks, compression
from cleveragents.codec.contexts.compression import Buffer
from cleveragents.codec.contexts.diff import Edit
from cleveragents.codec.contexts.growing_text import GrowingText, Text
from cleveragents.domain.settings import LARGEST_VALUE

LARGEST_CONTINUATION = 64 * 1024
_CONTINUATION = b"\0"
_DICTIONARY = 32 * 1024
# Erasing a context re-encodes the rest of its frame, so frames are short.
_LINKS_IN_FRAME = 32
# Reading costs, in about nanoseconds: a byte of new text costs one.
_FRAME_EFFORT, LINK_EFFORT, _EDIT_EFFORT, _MOVES_PER_EFFORT = 8000, 2500, 500, 16


class Frame(NamedTuple):
    """The zstd frame that a context's newest text is in, as far as that context."""

    dictionary: Buffer
    blocks: bytes
    produced: int
    links: int
    ticket: object = None  # Only the process that wrote the frame can add to it.


class Version(NamedTuple):
    """A context, with what it takes to write or read one that is based on it."""

    data: Text
    added: Edit  # Where its newest text is.
    effort: int  # Of reading it from nothing.
    frame: Frame | None


class Header(NamedTuple):
    edits: list[Edit]
    keys: list[bytes]
    blocks: bytes


NOTHING = Version(b"", Edit(0, 0, 0, 0), 0, None)


def is_continuation(delta: bytes | None) -> bool:
    return delta is not None and delta[:1] == _CONTINUATION


def is_insertion(delta: bytes) -> bool:
    """Whether all that an intact delta does is to put text in at one place."""
    return is_continuation(delta) or (bool(delta) and _only_inserts(unpack(delta).edits))


def pack(
    base: Version, data: Text, edits: Sequence[Edit], *, shared: bool
) -> tuple[bytes, dict[bytes, bytes], Version]:
    """The delta, by key the chunks that it needs, and the new version."""
    main = main_edit(edits)
    text = b"".join([data[edit.new_start : edit.new_end] for edit in edits])
    inserts = _only_inserts(edits) and not shared and 0 < len(text) < LARGEST_CONTINUATION
    frame = base.frame
    if inserts and frame and frame.links < _LINKS_IN_FRAME and main.start == base.added.new_end:  # noqa: SIM102
        if more := compression.continue_frame(frame.ticket, text):
            blocks, ticket = more
            frame = Frame(
                dictionary=frame.dictionary,
                blocks=frame.blocks + blocks,
                produced=frame.produced + len(text),
                links=frame.links + 1,
                ticket=ticket,
            )
            return _CONTINUATION + blocks, {}, Version(data, main, base.effort + LINK_EFFORT + len(text), frame)
    frame, needed = None, {}
    if shared:
        pieces = chunks.split(text)
        keys = list(map(chunks.key_of, pieces))
        payload, needed = b"".join(keys), dict(zip(keys, pieces, strict=True))
    elif inserts and base.data:
        dictionary = dictionary_for(base.data, main)
        payload, ticket = compression.open_frame(text, dictionary)
        frame = Frame(dictionary=dictionary, blocks=payload, produced=len(text), links=1, ticket=ticket)
    else:
        payload = compression.compress(text, dictionary_for(base.data, main))
    return _header(edits, shared) + payload, needed, Version(data, main, base.effort + effort(edits, len(data)), frame)


def unpack(delta: bytes) -> Header:
    """Parse a delta that is neither empty nor a continuation. Raises ValueError if it is damaged."""
    numbers: list[int] = []
    number = shift = 0
    for used, byte in enumerate(delta, 1):  # noqa: B007 (read after the loop)
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift > 35:
            numbers.append(number)
            number = shift = 0
            if len(numbers) > numbers[0] // 2 * 3:
                break
    else:
        raise ValueError("the header is cut short")
    edits = []
    at = new_at = 0
    for index in range(1, len(numbers), 3):
        kept, dropped, added = numbers[index : index + 3]
        at, new_at = at + kept + dropped, new_at + kept + added
        edits.append(Edit(at - dropped, at, new_at - added, new_at))
    if not edits or new_at > LARGEST_VALUE:
        raise ValueError("the header is damaged")
    if numbers[0] % 2 == 0:
        return Header(edits, [], delta[used:])
    return Header(edits, [delta[i : i + chunks.KEY_SIZE] for i in range(used, len(delta), chunks.KEY_SIZE)], b"")


def rebuild(
    base: Version, deltas: Sequence[bytes], fetch_chunks: Callable[[Collection[bytes]], Mapping[bytes, bytes]]
) -> tuple[Version, int]:
    """Apply non-empty deltas in order. Also returns how many bytes at the base's start they left alone.

    Raises ValueError or LookupError if anything is damaged.
    """
    # Each step is a header, or None for the base's own frame, and the continuations that follow it.
    steps: list[tuple[Header | None, list[bytes]]] = []
    for continues, group in groupby(deltas, lambda delta: not delta[0]):
        if continues:
            steps.append((steps.pop()[0] if steps else None, [delta[1:] for delta in group]))
        else:
            steps += [(unpack(delta), []) for delta in group]
    keys = {key for header, _ in steps if header for key in header.keys}
    stored = fetch_chunks(keys) if keys else {}

    buffer: Text | bytearray = base.data
    _, added, total, frame = base
    untouched = len(buffer)
    for header, more in steps:
        if header and header.keys:
            text, frame = _joined(header, stored), None
        else:
            if header:
                size = sum([edit.added for edit in header.edits])
                dictionary = dictionary_for(buffer, main_edit(header.edits))
                frame = Frame(dictionary=dictionary, blocks=header.blocks, produced=size, links=1)
            elif frame is None:
                raise ValueError("there is no frame to continue")
            blocks = b"".join([frame.blocks, *more])
            text = compression.decompress(blocks, frame.produced + len(more) * LARGEST_CONTINUATION, frame.dictionary)
            text, extra = text[: frame.produced], text[frame.produced :]
            frame = Frame(
                dictionary=frame.dictionary,
                blocks=blocks,
                produced=frame.produced + len(extra),
                links=frame.links + len(more),
            )
        if header:
            buffer = _edited(buffer, header.edits, text)
            added, untouched = main_edit(header.edits), min(untouched, header.edits[0].start)
            total += effort(header.edits, len(buffer))
        if more:
            if frame is None or len(buffer) > LARGEST_VALUE:
                raise ValueError("there is no frame to continue")
            at = added.new_end
            added, untouched = Edit(at, at, at, at + len(extra)), min(untouched, at)
            buffer = _edited(buffer, [added], extra)
            total += LINK_EFFORT * len(more) + len(extra)
    if isinstance(buffer, bytearray):
        # Whoever reads a context that has grown from the one before is likely to read the next.
        grows = len(deltas) == 1 and base.data and is_insertion(deltas[0])
        buffer = GrowingText(buffer[: added.new_end], bytes(buffer[added.new_end :])) if grows else bytes(buffer)
    return Version(buffer, added, total, frame), untouched


def _edited(data: Text | bytearray, edits: Sequence[Edit], text: bytes) -> GrowingText | bytearray:
    """A bytearray is edited in place. Other text is copied, unless it only grows where it grew before."""
    first = edits[0]
    if isinstance(data, GrowingText) and _only_inserts(edits) and (first.start, first.added) == (data.split, len(text)):
        return data.with_text(text)
    buffer = data if isinstance(data, bytearray) else bytearray(bytes(data))
    splice(buffer, edits, text)
    return buffer


def _only_inserts(edits: Sequence[Edit]) -> bool:
    return len(edits) == 1 and edits[0].start == edits[0].end


def effort(edits: Sequence[Edit], size: int) -> int:
    """The cost of applying these edits, to give a context of `size` bytes."""
    total = _FRAME_EFFORT
    for start, end, new_start, new_end in edits:
        total += _EDIT_EFFORT + new_end - new_start
        if end - start != new_end - new_start:
            total += (size - new_end) // _MOVES_PER_EFFORT
    return total


def size_after(edits: Sequence[Edit], base_size: int) -> int:
    """The size of the context that these edits make of a base. If `base_size` is too low, so may this be."""
    return edits[-1].new_end + max(0, base_size - edits[-1].end)


def main_edit(edits: Sequence[Edit]) -> Edit:
    return edits[0] if len(edits) == 1 else max(edits, key=lambda edit: edit.added)


def _header(edits: Sequence[Edit], shared: bool) -> bytes:
    numbers = [2 * len(edits) + shared]
    at = 0
    for start, end, new_start, new_end in edits:
        numbers += (start - at, end - start, new_end - new_start)
        at = end
    header = bytearray()
    for number in numbers:
        while number > 0x7F:
            header.append(number & 0x7F | 0x80)
            number >>= 7
        header.append(number)
    return bytes(header)


def _joined(header: Header, stored: Mapping[bytes, bytes]) -> bytes:
    left = sum([edit.added for edit in header.edits])
    pieces = []
    for key in header.keys:
        pieces.append(compression.decompress(stored[key], left))
        left -= len(pieces[-1])
    return b"".join(pieces)


def splice(buffer: bytearray, edits: Sequence[Edit], text: bytes) -> None:
    taken = len(text)
    if edits[-1].end > len(buffer) or taken != sum([edit.added for edit in edits]):
        raise ValueError("the edits do not fit")
    for start, end, new_start, new_end in reversed(edits):
        buffer[start:end] = text[taken - (new_end - new_start) : taken]
        taken -= new_end - new_start


def dictionary_for(base: Buffer | Text, main: Edit) -> Buffer:
    end = max(main.end, _DICTIONARY)
    return base[end - _DICTIONARY : end]
