"""Compares a FLAC stream's stated length with its last frame (RFC 9639)."""

from dataclasses import replace
from typing import BinaryIO

from audiofew.audio.containers.byte_range import ByteRange, read_at, split_at_signature
from audiofew.audio.containers.layout import Link

STREAM_SIGNATURE = b"fLaC\x00\x00\x00\x22"  # the marker, and the header of STREAMINFO
LENGTH_OFFSET, LENGTH_WIDTH, LENGTH_MASK = 21, 5, 2**36 - 1
TAIL_SIZE = 2**18
MAX_ALWAYS_SEARCHED_SIZE = 2**26
MAX_FRAME_HEADER_SIZE = 16


def inspect_flac(file: BinaryIO, source: ByteRange) -> list[Link]:
    """Return one link per concatenated stream, each with its true length in its header."""
    link = _inspect_stream(file, source)
    if source.size > MAX_ALWAYS_SEARCHED_SIZE and link == Link(source, "libsndfile"):
        return [link]
    streams = split_at_signature(file, source, STREAM_SIGNATURE)
    return [link] if len(streams) == 1 else [_inspect_stream(file, stream) for stream in streams]


def _inspect_stream(file: BinaryIO, source: ByteRange) -> Link:
    header = read_at(file, source.start, LENGTH_OFFSET + LENGTH_WIDTH)
    length_field = int.from_bytes(header[LENGTH_OFFSET:])
    stated_length = length_field & LENGTH_MASK
    tail_start = max(source.start, source.end - TAIL_SIZE)
    tail = read_at(file, tail_start, source.end - tail_start)
    length = _find_length(tail, int.from_bytes(header[10:12]), stated_length)
    if length is None or length > LENGTH_MASK:
        return Link(source, "ffmpeg")
    if length == stated_length:
        return Link(source, "libsndfile")
    patch = (length_field - stated_length + length).to_bytes(LENGTH_WIDTH)
    patched_source = replace(source, patch_offset=source.start + LENGTH_OFFSET, patch=patch)
    return Link(patched_source, "libsndfile", is_truncated=length < stated_length)


def _find_length(tail: bytes, block_size: int, stated_length: int) -> int | None:
    """Return the sample count up to the end of the last frame in `tail`.

    Compressed data can imitate a frame header, so a header counts only if it agrees with
    `stated_length`, continues an earlier frame, or is the first frame.
    """
    ends_by_start: dict[int, int] = {}
    offset = len(tail)
    while (offset := tail.rfind(b"\xff", 0, offset)) >= 0:
        frame = _parse_frame_header(tail[offset : offset + MAX_FRAME_HEADER_SIZE], block_size)
        if frame is None:
            continue
        if frame.stop in ends_by_start:
            return ends_by_start[frame.stop]
        if frame.stop == stated_length and not ends_by_start:
            return stated_length
        ends_by_start.setdefault(frame.start, frame.stop)
    return ends_by_start.get(0)


def _parse_frame_header(header: bytes, block_size: int) -> range | None:
    """Return the sample range of the frame that starts with `header`, or None if it is invalid."""
    if len(header) < 6 or header[1] not in (0xF8, 0xF9):
        return None
    size_code, rate_code = divmod(header[2], 16)
    # The frame or sample number is coded like a UTF-8 character.
    leading_one_count = 8 - (header[4] ^ 0xFF).bit_length()
    offset = 4 + max(1, leading_one_count)
    number = header[4] & (0x7F >> leading_one_count)
    for byte in header[5:offset]:
        number = (number << 6) | (byte & 0x3F)
    if size_code in (6, 7):
        size_width = size_code - 5
        sample_count = int.from_bytes(header[offset : offset + size_width]) + 1
        offset += size_width
    else:
        sample_count = 192 if size_code == 1 else (144 if size_code < 6 else 1) << size_code
    offset += {12: 1, 13: 2, 14: 2}.get(rate_code, 0)
    if not size_code or offset >= len(header) or _compute_crc8(header[:offset]) != header[offset]:
        return None
    is_variable_size = header[1] == 0xF9
    start = number if is_variable_size else number * block_size
    return range(start, start + sample_count)


def _compute_crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1) ^ 0x107 if crc & 0x80 else crc << 1
    return crc
