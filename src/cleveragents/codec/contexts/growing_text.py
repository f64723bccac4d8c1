"""A context's JSON that can take more messages without being copied."""

from cleveragents.codec.contexts.growth import messages_end


class GrowingText:
    """Reads like bytes. It is the text up to the end of the message list, then the text that follows.

    Successive contexts share one buffer for the first part, and each knows how much of it is its own.
    """

    __slots__ = ("_back", "_front", "split")

    def __init__(self, front: bytearray, back: bytes) -> None:
        self._front, self.split, self._back = front, len(front), back

    @classmethod
    def of(cls, data: "bytes | GrowingText") -> "GrowingText | None":
        """None if the context has no list of messages."""
        if isinstance(data, GrowingText):
            return data
        end = messages_end(data)
        return None if end is None else cls(bytearray(memoryview(data)[:end]), data[end:])

    def with_messages(self, messages: bytes) -> "GrowingText":
        """`messages` is the JSON of a list's items, without its brackets."""
        # If another context has already grown from this one, the buffer's end is no longer ours.
        front = self._front if len(self._front) == self.split else self._front[: self.split]
        if messages:
            front += messages if front.endswith(b"[") else b"," + messages
        return GrowingText(front, self._back)

    def __len__(self) -> int:
        return self.split + len(self._back)

    def __getitem__(self, part: slice) -> bytes:
        start, end, _ = part.indices(len(self))
        with memoryview(self._front) as front:
            back = self._back[max(start - self.split, 0) : max(end - self.split, 0)]
            return b"".join([front[start : min(end, self.split)], back])

    def __bytes__(self) -> bytes:
        return self[:]


Text = bytes | GrowingText
