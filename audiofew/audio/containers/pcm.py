"""Compares the data size in WAV, RF64, W64, AIFF, CAF, AU and SPHERE headers with the file's size.

A stated size that is too large marks a truncated file. One that is too small is stale, as left by a
recorder that lost power, and is patched in memory.
"""

import re
from dataclasses import replace
from typing import BinaryIO, Literal, NamedTuple

from audiofew.audio.containers.byte_range import ByteRange, read_at
from audiofew.audio.containers.chunks import (
    CHUNK_FORMATS,
    RIFF,
    ChunkFormat,
    iterate_chunks,
    read_chunk,
)
from audiofew.audio.containers.layout import Link

# A program that writes to a pipe cannot seek back to the header, and leaves one of these sizes.
PLACEHOLDER_SIZES = (
    range(0x7F000000, 0x7F000100),
    range(0x7FFF0000, 0x80000100),
    range(0xFFFFFF00, 0x100000000),
    range(2**63 - 2**16, 2**64),
)
MPEG_FORMAT_TAGS = b"\x50\x00", b"\x55\x00"
TAG_SIGNATURES = b"ID3\x02", b"ID3\x03", b"ID3\x04", b"APETAGEX", b"LIST", b"id3 "
ID3V1_SIZE = 128
MAX_PADDING_SIZE = 2**16  # recorders pad a file with zeros to a whole cluster
MIN_STALE_SIZE = 32


class DataSize(NamedTuple):
    """The offset and stated size of the audio data, and the header field that states the size."""

    start: int
    size: int
    field_offset: int
    field_width: int
    byte_order: Literal["little", "big"]
    overhead: int = 0


def inspect_chunked(file: BinaryIO, source: ByteRange, signature: bytes) -> list[Link]:
    """Return the links of a chunked file, which has several if files were concatenated."""
    chunk_format = CHUNK_FORMATS[signature]
    links: list[Link] = []
    while True:
        data_size, is_mpeg = _find_data_chunk(file, source, chunk_format)
        if data_size is None:
            return [*links, Link(source, "libsndfile")]
        next_start = _find_next_file(file, source, data_size, signature)
        link = _inspect_data(file, replace(source, end=next_start), data_size, chunk_format)
        links.append(link._replace(library="ffmpeg") if is_mpeg else link)
        if next_start == source.end:
            return links
        source = replace(source, start=next_start)


def inspect_au(file: BinaryIO, source: ByteRange) -> Link:
    header = read_at(file, source.start, 12)
    byte_order: Literal["little", "big"] = "big" if header.startswith(b".snd") else "little"
    data_start = source.start + int.from_bytes(header[4:8], byte_order)
    stated_size = int.from_bytes(header[8:], byte_order)
    data_size = DataSize(data_start, stated_size, source.start + 8, 4, byte_order)
    return _inspect_data(file, source, data_size, None)


def inspect_sphere(file: BinaryIO, source: ByteRange) -> Link:
    header = read_at(file, source.start, 1024)
    if b"shorten" in header:
        return Link(source, "ffmpeg")
    stated_size = 1
    for field in (b"sample_count", b"channel_count", b"sample_n_bytes"):
        match = re.search(field + rb" -\w+ (\d+)", header)
        stated_size *= int(match[1]) if match else 1
    return Link(source, "libsndfile", is_truncated=len(header) + stated_size > source.size)


def _find_data_chunk(
    file: BinaryIO, source: ByteRange, chunk_format: ChunkFormat
) -> tuple[DataSize | None, bool]:
    """Return the size of the data chunk if there is one, and whether it holds MPEG audio."""
    first_offset = source.start + chunk_format.file_header_size
    ds64_offset, is_mpeg = None, False
    for chunk in iterate_chunks(file, first_offset, source.end, chunk_format):
        if chunk.identifier == b"ds64":  # RF64's 64-bit sizes
            ds64_offset = chunk.start + 8
        elif chunk.identifier == b"fmt ":
            is_mpeg = read_at(file, chunk.start, 2) in MPEG_FORMAT_TAGS
        elif chunk.identifier == chunk_format.data_id:
            if ds64_offset is not None:
                size = int.from_bytes(read_at(file, ds64_offset, 8), "little")
                return DataSize(chunk.start, size, ds64_offset, 8, "little"), is_mpeg
            width = chunk_format.size_width
            encoding = width, chunk_format.byte_order, chunk_format.size_overhead
            return DataSize(chunk.start, chunk.size, chunk.start - width, *encoding), is_mpeg
    return None, is_mpeg


def _find_next_file(file: BinaryIO, source: ByteRange, data: DataSize, signature: bytes) -> int:
    """Return the offset of a file that was appended to `source`, or else the end of `source`."""
    chunk_format = CHUNK_FORMATS[signature]
    next_offset = data.start + data.size + -data.size % chunk_format.alignment
    for chunk in iterate_chunks(file, next_offset, source.end, chunk_format):
        if chunk.identifier == signature:
            return chunk.start - chunk_format.header_size
        if not _is_identifier(chunk.identifier):
            break
    return source.end


def _inspect_data(
    file: BinaryIO, source: ByteRange, data: DataSize, chunk_format: ChunkFormat | None
) -> Link:
    available_size = max(0, source.end - data.start)
    if data.size > available_size + 1:  # a final padding byte is often missing
        is_truncated = not any(data.size in sizes for sizes in PLACEHOLDER_SIZES)
    elif _is_followed_by_audio(file, data.start + data.size, source.end, chunk_format):
        is_truncated = False
    else:
        return Link(source, "libsndfile")
    field_value = available_size + data.overhead
    if field_value >= 256**data.field_width:
        raw_start = data.start if chunk_format == RIFF else None
        return Link(source, "libsndfile", is_truncated=raw_start is None, raw_start=raw_start)
    patch = field_value.to_bytes(data.field_width, data.byte_order)
    patched_source = replace(source, patch_offset=data.field_offset, patch=patch)
    return Link(patched_source, "libsndfile", is_truncated)


def _is_followed_by_audio(
    file: BinaryIO, data_end: int, end: int, chunk_format: ChunkFormat | None
) -> bool:
    """Return whether the bytes from `data_end` to `end` are neither chunks, tags nor padding."""
    if end - data_end < MIN_STALE_SIZE:
        return False
    trailer = read_at(file, data_end, MAX_PADDING_SIZE + 1)
    if len(trailer) <= MAX_PADDING_SIZE and not trailer.strip(b"\0"):
        return False
    for padding_size in range(chunk_format.alignment if chunk_format else 1):
        if trailer.startswith(TAG_SIGNATURES, padding_size):
            return False
        if len(trailer) - padding_size == ID3V1_SIZE and trailer.startswith(b"TAG", padding_size):
            return False
        if chunk_format:
            chunk = read_chunk(file, data_end + padding_size, chunk_format)
            if _is_identifier(chunk.identifier) and _is_chunk_end(
                file, chunk.start + chunk.size, end
            ):
                return False
    return True


def _is_chunk_end(file: BinaryIO, offset: int, end: int) -> bool:
    """Return whether `offset` is at the file's end, another chunk or padding, as samples rarely are."""
    if offset >= end - 8:
        return offset <= end + 8
    following = read_at(file, offset, 16).lstrip(b"\0")
    return not following or _is_identifier(following[:4]) or following.startswith((b"TAG", b"ID3"))


def _is_identifier(identifier: bytes) -> bool:
    return bool(re.fullmatch(rb"[\w ]{4}", identifier))
