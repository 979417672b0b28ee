"""The interface of a decoder."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Self

import numpy as np

BLOCK_SIZE = 2**17  # frames
END_TOLERANCE = 0.1  # seconds by which a stated length may exceed the audio, as codecs round it
UNBOUNDED = 2**62  # a frame index beyond the end of any file

type Blocks = Generator[np.ndarray]
"""Consecutive (frames, channels) arrays of float32, or of int16 for 16-bit sources."""


class DecodeError(Exception):
    """A library cannot open a file. The message is the library's reason."""


class Decoder(ABC):
    """Decodes one file. `is_truncated` and `is_damaged` are final once it was read to the end."""

    sample_rate: int
    channel_count: int
    estimated_frame_count: int
    """The header's length, which is only good for progress reports."""
    is_truncated = False
    is_damaged = False

    @abstractmethod
    def count_frames(self) -> int:
        """Return the number of frames that `read_blocks` yields for the whole file."""

    @abstractmethod
    def read_blocks(self, start: int = 0, stop: int = UNBOUNDED) -> Blocks:
        """Yield the frames from `start` to `stop`, or to the end of the data if that is earlier."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
