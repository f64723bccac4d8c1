"""Zstandard, with earlier text as the dictionary, and frames that stay open for more."""

import sys
from collections import OrderedDict

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Buffer = bytes | bytearray

_SHORTEST_DICTIONARY = 8
_STREAM_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 3,
    zstd.CompressionParameter.window_log: 18,
    zstd.CompressionParameter.hash_log: 15,
    zstd.CompressionParameter.chain_log: 14,
}
# Each takes about half a megabyte, so the process keeps only the latest. Losing one just ends its frame.
_MOST_STREAMS = 16
_streams: OrderedDict[object, zstd.ZstdCompressor] = OrderedDict()


def compress(data: bytes, dictionary: Buffer = b"", level: int = 3) -> bytes:
    return zstd.compress(data, level, zstd_dict=_prefix(dictionary))


def open_frame(data: bytes, dictionary: Buffer) -> tuple[bytes, object]:
    """The start of a frame, and a ticket with which to go on, once."""
    return _flush(zstd.ZstdCompressor(options=_STREAM_OPTIONS, zstd_dict=_prefix(dictionary)), data)


def continue_frame(ticket: object, data: bytes) -> tuple[bytes, object] | None:
    """More of a frame and the next ticket, unless this one is used or has lapsed."""
    compressor = _streams.pop(ticket, None)
    return _flush(compressor, data) if compressor else None


def decompress(frame: bytes, at_most: int, dictionary: Buffer = b"") -> bytes:
    """What a frame holds so far. Raises ValueError if it is damaged or holds more than `at_most` bytes."""
    return FrameReader(dictionary).read(frame, at_most)


class FrameReader:
    """Reads a frame piece by piece, as it was written."""

    def __init__(self, dictionary: Buffer) -> None:
        self._decompressor = zstd.ZstdDecompressor(_prefix(dictionary))

    def read(self, blocks: bytes, at_most: int) -> bytes:
        """The text of the next blocks. Raises ValueError if they are damaged or hold more than `at_most` bytes."""
        try:
            data = self._decompressor.decompress(blocks, at_most + 1)
        except (zstd.ZstdError, EOFError) as error:
            raise ValueError("damaged frame") from error
        if self._decompressor.unused_data or len(data) > at_most:
            raise ValueError("damaged frame")
        return data


def _flush(compressor: zstd.ZstdCompressor, data: bytes) -> tuple[bytes, object]:
    blocks = compressor.compress(data, zstd.ZstdCompressor.FLUSH_BLOCK)
    ticket = object()
    _streams[ticket] = compressor
    if len(_streams) > _MOST_STREAMS:
        _streams.popitem(last=False)
    return blocks, ticket


def _prefix(dictionary: Buffer) -> tuple[zstd.ZstdDict, int] | None:
    if len(dictionary) < _SHORTEST_DICTIONARY:
        return None
    return zstd.ZstdDict(dictionary, is_raw=True).as_prefix
