"""Iterates over the chunks of RIFF and its relatives."""

from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

from audiofew.audio.containers.byte_range import read_at

MAX_CHUNK_COUNT = 10_000


class ChunkFormat(NamedTuple):
    """How a container encodes its chunks. All sizes are in bytes."""

    file_header_size: int
    data_id: bytes
    byte_order: Literal["little", "big"]
    id_size: int = 4
    size_width: int = 4
    alignment: int = 2
    size_overhead: int = 0
    """The header bytes that a chunk's size field includes."""

    @property
    def header_size(self) -> int:
        return self.id_size + self.size_width


RIFF = ChunkFormat(12, b"data", "little")
CHUNK_FORMATS = {
    b"RIFF": RIFF,
    b"RF64": RIFF,
    b"BW64": RIFF,
    b"RIFX": ChunkFormat(12, b"data", "big"),
    b"FORM": ChunkFormat(12, b"SSND", "big"),
    b"caff": ChunkFormat(8, b"data", "big", size_width=8, alignment=1),
    b"riff": ChunkFormat(40, b"data", "little", 16, size_width=8, alignment=8, size_overhead=24),
}


class Chunk(NamedTuple):
    """A chunk's four-character identifier, and the offset and stated size of its payload."""

    identifier: bytes
    start: int
    size: int


def read_chunk(file: BinaryIO, offset: int, chunk_format: ChunkFormat) -> Chunk:
    header = read_at(file, offset, chunk_format.header_size)
    size = int.from_bytes(header[chunk_format.id_size :], chunk_format.byte_order)
    payload_start = offset + chunk_format.header_size
    return Chunk(header[:4], payload_start, max(0, size - chunk_format.size_overhead))


def iterate_chunks(
    file: BinaryIO, start: int, end: int, chunk_format: ChunkFormat = RIFF
) -> Iterator[Chunk]:
    """Yield the chunks whose headers lie between the offsets `start` and `end`."""
    offset = start
    for _ in range(MAX_CHUNK_COUNT):
        if offset + chunk_format.header_size > end:
            return
        chunk = read_chunk(file, offset, chunk_format)
        yield chunk
        offset = chunk.start + chunk.size
        padding_size = -chunk.size % chunk_format.alignment
        # Some writers omit the padding, in which case the next identifier starts here.
        if padding_size and offset < end and not read_at(file, offset, 1).isalpha():
            offset += padding_size
