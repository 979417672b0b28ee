"""Identifies a file's container by its signature."""

import functools
import re
from pathlib import Path
from typing import BinaryIO

from audiofew.audio.containers.byte_range import ByteRange, read_at
from audiofew.audio.containers.chunks import CHUNK_FORMATS
from audiofew.audio.containers.flac import inspect_flac
from audiofew.audio.containers.layout import Link
from audiofew.audio.containers.ogg import inspect_ogg
from audiofew.audio.containers.pcm import inspect_au, inspect_chunked, inspect_sphere

ID3_HEADER_SIZE = 10
ID3_FOOTER_FLAG = 0x10
SIGNATURE_SIZE = 16
AUDIO_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....(WAVE|AVI )|FORM....(AIF[FC]|8SVX|16SV)|riff\x2e\x91|caff\x00\x01"
    rb"|\.snd\x00|NIST_1A|fLaC|OggS\x00|ID3[\x02-\x04]|\xff[\xe2\xe3\xf0-\xfd]|#!AMR|wvpk|MAC \x96|TTA1"
    rb"|....ftyp(M4[ABV] |isom|mp4[12]|qt  |3g|dash)|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|FLV\x01"
    rb"|Creative Voice|DSD \x1c|\x00\x00\x01\xba",
    re.DOTALL,
)


@functools.lru_cache(maxsize=256)
def inspect_file(path: Path, size: int, version: object) -> tuple[Link, ...]:
    """Return the links of a file of `size` bytes. `version` changes whenever the file does."""
    with path.open("rb") as file:
        source = ByteRange(path, skip_id3_tags(file, 0), size)
        header = read_at(file, source.start, SIGNATURE_SIZE)
        signature = header[:4]
        if signature == b"RIFF" and header[8:12] == b"AVI ":
            stated_size = int.from_bytes(header[4:8], "little")
            return (Link(source, "ffmpeg", is_truncated=source.size < stated_size < 2**32 - 1),)
        if signature in CHUNK_FORMATS:
            return tuple(inspect_chunked(file, source, signature))
        if signature in (b".snd", b"dns."):
            return (inspect_au(file, source),)
        if signature == b"NIST":
            return (inspect_sphere(file, source),)
        if signature == b"fLaC":
            return tuple(inspect_flac(file, source))
        if signature == b"OggS":
            return tuple(inspect_ogg(file, source))
    # libsndfile must never open MPEG audio: it prints on stderr, and stops at an estimated length.
    may_be_mpeg = source.start > 0 or header.startswith(b"\xff")
    return (Link(ByteRange(path, 0, size), "ffmpeg" if may_be_mpeg else None),)


def skip_id3_tags(file: BinaryIO, offset: int) -> int:
    """Return the offset after the ID3v2 tags that start at `offset`."""
    while (header := read_at(file, offset, ID3_HEADER_SIZE)).startswith(b"ID3"):
        if len(header) < ID3_HEADER_SIZE:
            break
        payload_size = 0
        for byte in header[6:]:
            payload_size = (payload_size << 7) | (byte & 0x7F)
        has_footer = bool(header[5] & ID3_FOOTER_FLAG)
        offset += payload_size + ID3_HEADER_SIZE * (1 + has_footer)
    return offset


def has_audio_signature(path: Path) -> bool:
    """Return whether the file starts like a known audio or video container."""
    with path.open("rb") as file:
        return bool(AUDIO_SIGNATURE.match(file.read(SIGNATURE_SIZE)))
