"""Goes through a plan's contexts in order, editing each in place into the next, at the cost of what each adds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from cleveragents.codec.contexts import delta
from cleveragents.codec.contexts.compression import FrameReader
from cleveragents.domain.settings import LARGEST_VALUE

Span = tuple[int, int]
ChunkReader = Callable[[Sequence[bytes]], tuple[bytes, list[Span]]]
"""Gives the text of these chunks, and the stretches of it that are worth a look."""


class Link(Protocol):
    @property
    def position(self) -> int: ...

    @property
    def context_base(self) -> int | None: ...

    @property
    def context_delta(self) -> bytes: ...


@dataclass(slots=True)
class Context:
    """It is valid until the walk goes on."""

    data: bytearray
    grows_at: int = 0
    frame: FrameReader | None = None
    is_marked: bool = False  # The caller's own note, which passes to the contexts that are built on this one.


def walk(links: Sequence[Link], read_chunks: ChunkReader) -> Iterator[tuple[Context, list[Span]]]:
    """For each link, its context and where that differs from its base. A deletion is an empty span.

    Raises ValueError or LookupError if anything is damaged.
    """
    # Each count is of the links that still need a context, so that the last of them can take it without a copy.
    holders: dict[int | None, int | None] = {}
    for link in links:
        if not link.context_delta:
            holders[link.position] = holders.get(link.context_base, link.context_base)
    bases = [holders.get(link.context_base, link.context_base) for link in links]
    needed = Counter(bases)
    kept: dict[int, Context] = {}
    for link, base_at in zip(links, bases, strict=True):
        stored, is_last = link.context_delta, True
        if base_at is None:
            context = Context(bytearray())
        else:
            needed[base_at] -= 1
            is_last = not needed[base_at]
            context = kept.pop(base_at) if is_last else kept[base_at]
        if not stored:
            yield context, []
            continue
        continues = delta.is_continuation(stored)
        if not is_last:
            base, context = context, Context(context.data.copy(), context.grows_at, None, context.is_marked)
            if continues:
                base.frame, context.frame = None, base.frame
        spans = _continue(context, stored) if continues else _edit(context, stored, read_chunks)
        if link.position in needed:
            kept[link.position] = context
        yield context, spans


def _continue(context: Context, stored: bytes) -> list[Span]:
    if context.frame is None or len(context.data) > LARGEST_VALUE:
        raise ValueError("there is no frame to continue")
    text, at = context.frame.read(stored[1:], delta.LARGEST_CONTINUATION), context.grows_at
    context.data[at:at] = text
    context.grows_at += len(text)
    return [(at, context.grows_at)]


def _edit(context: Context, stored: bytes, read_chunks: ChunkReader) -> list[Span]:
    edits, keys, blocks = delta.unpack(stored)
    main = delta.main_edit(edits)
    spans = [(edit.new_start, edit.new_end) for edit in edits]
    if keys:
        context.frame = None
        text, notable = read_chunks(keys)
        if len(edits) == 1:
            spans = [(main.new_start + start, main.new_start + end) for start, end in notable]
    else:
        context.frame = FrameReader(delta.dictionary_for(context.data, main))
        text = context.frame.read(blocks, sum([edit.added for edit in edits]))
    delta.splice(context.data, edits, text)
    context.grows_at = main.new_end
    return spans
