"""Splits a chained Ogg file into its logical streams (RFC 3533)."""

from dataclasses import replace
from typing import BinaryIO

from audiofew.audio.containers.byte_range import ByteRange, read_at, split_at_signature
from audiofew.audio.containers.layout import Link

PAGE_SIGNATURE = b"OggS\0"
FIRST_PAGE_SIGNATURE = PAGE_SIGNATURE + b"\x02" + bytes(8)  # the flag, and granule position 0
PAGE_HEADER_SIZE, MAX_PAGE_SIZE = 27, 65_307
FLAGS_OFFSET, END_OF_STREAM_FLAG = 5, 0x04
MAX_FIRST_PAGE_SIZE = 512
LIBSNDFILE_CODECS = b"\x01vorbis", b"OpusHead"


def inspect_ogg(file: BinaryIO, source: ByteRange) -> list[Link]:
    """Return one link per logical stream, or one for FFmpeg if the streams are multiplexed."""
    streams = split_at_signature(file, source, FIRST_PAGE_SIGNATURE)
    if any(stream.size <= MAX_FIRST_PAGE_SIZE for stream in streams[:-1]):
        return [Link(source, "ffmpeg", _inspect_stream(file, source).is_truncated)]
    return [_inspect_stream(file, stream) for stream in streams]


def _inspect_stream(file: BinaryIO, source: ByteRange) -> Link:
    first_page = read_at(file, source.start, 64)
    is_supported = any(codec in first_page for codec in LIBSNDFILE_CODECS)
    end, is_complete = _find_last_page(file, source)
    return Link(
        replace(source, end=end), "libsndfile" if is_supported else "ffmpeg", not is_complete
    )


def _find_last_page(file: BinaryIO, source: ByteRange) -> tuple[int, bool]:
    """Return the end offset of the last whole page, and whether that page ends its stream."""
    tail_start = max(source.start, source.end - 2 * MAX_PAGE_SIZE)
    tail = read_at(file, tail_start, source.end - tail_start)
    page_start = len(tail)
    while (page_start := tail.rfind(PAGE_SIGNATURE, 0, page_start)) >= 0:
        table_start = page_start + PAGE_HEADER_SIZE
        if table_start > len(tail):
            continue
        table_end = table_start + tail[table_start - 1]
        page_end = table_end + sum(tail[table_start:table_end])
        if page_end <= len(tail):
            return tail_start + page_end, bool(tail[page_start + FLAGS_OFFSET] & END_OF_STREAM_FLAG)
    return source.end, False
