"""Compressed pieces of recordings. Examples whose audio overlaps share one."""

import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import soundfile

# A fixed step makes a sample's value independent of the segment that it is stored in. 16-bit audio
# is stored exactly, and the 24 bits have room for 16 times full scale.
STEP_EXPONENT, SAMPLE_BITS = -19, 24
NOMINAL_SAMPLE_RATE = 48000  # FLAC cannot state every rate
COMPRESSION_LEVEL = 0.4
MAX_SEGMENT_SECONDS = 120.0


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive mono samples of a recording, as FLAC.

    Attributes:
        recording: The fingerprint of the recording's content, a slash, and the channel or 0.
        start: The index in the recording of its first sample; `stop` follows the last.
        exponent: The quantisation step is two to this power.
    """

    recording: str
    sample_rate: int
    start: int
    stop: int
    exponent: int
    data: bytes

    @classmethod
    def encode(
        cls, recording: str, sample_rate: int, start: int, waveform: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the segment of `waveform`, and the samples as `decode` will return them."""
        peak_exponent = math.frexp(float(np.abs(waveform).max()) * 1.001)[1]
        exponent = max(STEP_EXPONENT, peak_exponent - (SAMPLE_BITS - 1))
        integers = np.rint(waveform * np.float32(2.0**-exponent)).astype(np.int32)
        integers <<= 32 - SAMPLE_BITS
        buffer = io.BytesIO()
        options = {"format": "FLAC", "compression_level": COMPRESSION_LEVEL}
        soundfile.write(buffer, integers, NOMINAL_SAMPLE_RATE, "PCM_24", **options)
        stop = start + len(waveform)
        segment = cls(recording, sample_rate, start, stop, exponent, buffer.getvalue())
        return segment, segment._scale_integers(integers)

    def decode(self, start: int, stop: int) -> np.ndarray:
        """Return the float32 samples from index `start` to `stop` of the recording."""
        first, last = start - self.start, stop - self.start
        integers, _ = soundfile.read(io.BytesIO(self.data), start=first, stop=last, dtype="int32")
        return self._scale_integers(integers)

    def _scale_integers(self, integers: np.ndarray) -> np.ndarray:
        return integers.astype(np.float32) * np.float32(2.0 ** (self.exponent + SAMPLE_BITS - 32))


def group_overlapping[Item](
    items: Iterable[Item], get_interval: Callable[[Item], tuple[float, float]]
) -> list[list[Item]]:
    """Group the items whose intervals overlap, up to `MAX_SEGMENT_SECONDS` per group."""
    groups: list[list[Item]] = []
    group_start = group_end = -math.inf
    for item in sorted(items, key=get_interval):
        start, end = get_interval(item)
        if start < group_end and end <= max(group_end, group_start + MAX_SEGMENT_SECONDS):
            groups[-1].append(item)
            group_end = max(group_end, end)
        else:
            groups.append([item])
            group_start, group_end = start, end
    return groups
