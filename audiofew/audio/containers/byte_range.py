"""A part of a file that a decoder reads as a whole file."""

import io
import os
from collections.abc import Buffer
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

SEARCH_BLOCK_SIZE = 2**20


@dataclass(frozen=True)
class ByteRange:
    """Bytes `start` to `end` of `path`, with `patch` in place of those at offset `patch_offset`."""

    path: Path
    start: int
    end: int
    patch_offset: int = 0
    patch: bytes = b""

    @property
    def size(self) -> int:
        return self.end - self.start

    def is_whole_file(self) -> bool:
        return not self.patch and self.size == self.path.stat().st_size

    def open(self) -> "ByteRangeReader":
        return ByteRangeReader(self)


class ByteRangeReader(io.RawIOBase):
    """A seekable file object over a `ByteRange`.

    Decoders call it from C, where exceptions are printed and lost, so it raises none: a read error
    ends the data, and an invalid seek is ignored.
    """

    def __init__(self, source: ByteRange) -> None:
        self._source = source
        self._position = 0
        self._file = source.path.open("rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._source.size)[whence]
        if 0 <= position < 2**63:
            self._position = position
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        source = self._source
        offset = source.start + self._position
        view = memoryview(buffer)[: max(0, source.end - offset)]
        try:
            self._file.seek(min(offset, source.end))
            byte_count = self._file.readinto(view)
        except OSError:
            return 0
        first = max(offset, source.patch_offset)
        last = min(offset + byte_count, source.patch_offset + len(source.patch))
        if first < last:
            replacement = source.patch[first - source.patch_offset : last - source.patch_offset]
            view[first - offset : last - offset] = replacement
        self._position += byte_count
        return byte_count

    def close(self) -> None:
        if hasattr(self, "_file"):  # absent if opening failed
            self._file.close()
        super().close()


def read_at(file: BinaryIO, offset: int, byte_count: int) -> bytes:
    """Return up to `byte_count` bytes from `offset`."""
    file.seek(offset)
    return file.read(byte_count)


def split_at_signature(file: BinaryIO, source: ByteRange, signature: bytes) -> list[ByteRange]:
    """Split `source` before each later occurrence of `signature`, in constant memory."""
    starts = [source.start]
    for offset in range(source.start + 1, source.end, SEARCH_BLOCK_SIZE):
        block = read_at(file, offset, SEARCH_BLOCK_SIZE + len(signature) - 1)
        index = block.find(signature)
        while index >= 0:
            starts.append(offset + index)
            index = block.find(signature, index + 1)
    ends = [*starts[1:], source.end]
    return [ByteRange(source.path, start, end) for start, end in zip(starts, ends, strict=True)]
