"""Removes DC offsets.

The offset is the median of the means of short windows. Unlike the overall mean, that is not biased by
a loud transient, so audio without an offset is left almost unchanged. Constant windows are digital
silence: they are left out of the median, and become zero.
"""

import functools
import math
from collections.abc import Iterable, Iterator

import numpy as np

from audiofew.audio.blocks import regroup_blocks

WINDOW_SECONDS = 0.05
MIN_WINDOW_COUNT = 8  # a shorter waveform is one window
SEGMENT_WINDOWS = 64  # a stream's offset is estimated once per this many windows
RAMP_WINDOWS = 4  # over which a segment's offset moves from the previous estimate to its own


def remove_offset(waveform: np.ndarray, sample_rate: float) -> np.ndarray:
    """Return a copy of `waveform` without its DC offset. A constant signal becomes all zeros."""
    output = np.array(waveform, np.float32)
    if len(output):
        _subtract_offset(output, _get_window_size(sample_rate), None)
    return output


def remove_stream_offset(blocks: Iterable[np.ndarray], sample_rate: float) -> Iterator[np.ndarray]:
    """Yield the samples of `blocks` without their DC offset, which may drift.

    The output does not depend on how the input is divided. `blocks` may be modified in place.
    """
    window_size = _get_window_size(sample_rate)
    offset = None
    for segment in regroup_blocks(blocks, get_segment_size(sample_rate)):
        offset = _subtract_offset(segment, window_size, offset)
        yield segment


def get_segment_size(sample_rate: float) -> int:
    """Return the length of the blocks that `remove_stream_offset` yields."""
    return SEGMENT_WINDOWS * _get_window_size(sample_rate)


def _get_window_size(sample_rate: float) -> int:
    """Return the power of two that is nearest to `WINDOW_SECONDS`."""
    return 2 ** min(16, max(6, round(math.log2(WINDOW_SECONDS * sample_rate))))


def _subtract_offset(
    waveform: np.ndarray, window_size: int, previous_offset: float | None
) -> float | None:
    """Remove the offset in place, and return it, or None if `waveform` is all digital silence."""
    is_short = len(waveform) < MIN_WINDOW_COUNT * window_size
    if is_short and previous_offset is None:
        window_size = len(waveform)
    whole_size = len(waveform) // window_size * window_size
    windows, remainder = waveform[:whole_size].reshape(-1, window_size), waveform[whole_size:]
    is_silent = windows[:, 0] == windows[:, -1]
    if is_silent.any():
        is_silent[is_silent] = np.ptp(windows[is_silent], axis=1) == 0
    ends_silent = is_silent[-1:].any() and bool((remainder == waveform[whole_size - 1]).all())

    offset = previous_offset
    if not (is_short and previous_offset is not None):
        sums = np.sort(np.einsum("ij->i", windows)[~is_silent])
        if len(sums):
            offset = float(sums[len(sums) // 2] + sums[(len(sums) - 1) // 2]) / 2 / window_size
        else:
            offset = float(waveform[0])
    assert offset is not None
    waveform -= offset
    if previous_offset is not None and previous_offset != offset:
        ramp_size = RAMP_WINDOWS * window_size
        waveform[:ramp_size] += (offset - previous_offset) * _get_ramp(ramp_size)
    windows[is_silent] = 0
    if ends_silent:
        remainder[:] = 0
    return None if len(windows) and is_silent.all() else offset


@functools.cache
def _get_ramp(size: int) -> np.ndarray:
    return np.linspace(1, 0, size, dtype=np.float32)
