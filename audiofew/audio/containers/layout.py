"""The result of inspecting a container."""

from typing import Literal, NamedTuple

from audiofew.audio.containers.byte_range import ByteRange


class Link(NamedTuple):
    """One self-contained audio stream. A file has several if it is chained or concatenated."""

    source: ByteRange
    library: Literal["libsndfile", "ffmpeg"] | None
    """The library that reads all of it. If None, the first that can open it."""
    is_truncated: bool = False
    raw_start: int | None = None
    """The offset of PCM data that is too large for its header, and is read as headerless."""
