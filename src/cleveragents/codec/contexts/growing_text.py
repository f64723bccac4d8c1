"""A context's JSON that can take more messages without being copied."""

from cleveragents.codec.contexts.growth import messages_end


class GrowingText:
    """Reads like bytes. It is the text up to the place where it grows, then the text that follows.

    Successive contexts share one buffer for the first part, and each knows how much of it is its own.
    """

    __slots__ = ("_back", "_front", "_takes_messages", "split")

    def __init__(self, front: bytearray, back: bytes, *, takes_messages: bool = False) -> None:
        """`takes_messages` promises that `front` ends where the list of messages does."""
        self._front, self.split, self._back, self._takes_messages = front, len(front), back, takes_messages

    @classmethod
    def of(cls, data: "bytes | GrowingText") -> "GrowingText | None":
        """None if the context has no list of messages."""
        if isinstance(data, GrowingText) and data._takes_messages:
            return data
        data = bytes(data)
        end = messages_end(data)
        return None if end is None else cls(bytearray(memoryview(data)[:end]), data[end:], takes_messages=True)

    def with_messages(self, messages: bytes) -> "GrowingText":
        """`messages` is the JSON of a list's items, without its brackets."""
        front = self._own_front()
        if messages:
            front += messages if front.endswith(b"[") else b"," + messages
        return GrowingText(front, self._back, takes_messages=True)

    def with_text(self, text: bytes) -> "GrowingText":
        """With any text put in at `split`."""
        front = self._own_front()
        front += text
        return GrowingText(front, self._back)

    def _own_front(self) -> bytearray:
        # If another context has already grown from this one, the buffer's end is no longer ours.
        return self._front if len(self._front) == self.split else self._front[: self.split]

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
