"""Turns samples into frames of level above the local noise floor, incrementally."""

import math
from typing import Self

import numpy as np

from audiofew.dsp.band_power import BAND_COUNT, Resolution, get_analyzer
from audiofew.dsp.buffer import StreamBuffer
from audiofew.dsp.noise_floor import average_blocks, estimate_noise_floor

FRAMES_PER_EVENT = 12  # a class's resolution gives a typical event about this many frames
BLOCK_FRAMES = 4  # the noise floor is a quantile of the means of blocks
FLOOR_HISTORY_BLOCKS = 48
FLOOR_LOOKAHEAD_SECONDS = 0.75  # plus one block
FLOOR_UPDATE_SECONDS = 0.125
MAX_FLOOR_UPDATE_BLOCKS = 4

FLUX_COUNT = 8  # columns of frame-to-frame change, each the mean of adjacent bands
FLUX_WEIGHT = 4
COLUMN_COUNT = BAND_COUNT + FLUX_COUNT
LEVEL_STEPS = 256  # columns are integers, so that cumulative sums are exact from any origin
NOISE_RATIO = 1.2  # the typical power of stationary noise, relative to its floor
NOISE_FLUX = 0.2
NOISE_FRAME = np.rint(
    LEVEL_STEPS
    * np.repeat([math.log1p(NOISE_RATIO), FLUX_WEIGHT * NOISE_FLUX], [BAND_COUNT, FLUX_COUNT])
).astype(np.float32)
"""Stands in for frames before the start and after the end of the audio."""


def compute_frames(ratios: np.ndarray) -> np.ndarray:
    """Map (frames, bands) power over the floor to (frames, `COLUMN_COUNT`) levels and flux."""
    frames = np.empty((len(ratios), COLUMN_COUNT), np.float32)
    levels = np.log1p(ratios, out=frames[:, :BAND_COUNT])
    changes = np.abs(levels[1:] - levels[:-1])
    group_size = BAND_COUNT // FLUX_COUNT
    flux = sum(changes[:, offset::group_size] for offset in range(group_size))
    frames[1:, BAND_COUNT:] = flux * (FLUX_WEIGHT / group_size)
    frames[:1, BAND_COUNT:] = FLUX_WEIGHT * NOISE_FLUX
    frames *= LEVEL_STEPS
    return np.rint(frames, out=frames)


class FrameStream:
    """The power and the frames of one stream at one resolution.

    Every value is independent of how the samples were divided into blocks.

    Attributes:
        power: (frames, bands). It extends further than `frames`.
        frames: (frames, `COLUMN_COUNT`).
    """

    def __init__(self, resolution: Resolution, sample_rate: int) -> None:
        self.resolution = resolution
        self.analyzer = get_analyzer(resolution, sample_rate)
        self.power = StreamBuffer(np.empty((0, BAND_COUNT), np.float32))
        self._last_ratios = np.empty((0, BAND_COUNT), np.float32)
        self.frames = StreamBuffer(np.empty((0, COLUMN_COUNT), np.float32))
        block_seconds = BLOCK_FRAMES * resolution.frame_seconds
        lookahead = int(FLOOR_LOOKAHEAD_SECONDS / block_seconds) + 1
        self._lookahead_blocks = min(FLOOR_HISTORY_BLOCKS // 2, lookahead)
        update_blocks = int(FLOOR_UPDATE_SECONDS / block_seconds)
        self._update_blocks = min(MAX_FLOOR_UPDATE_BLOCKS, max(1, update_blocks))

    @classmethod
    def from_waveform(cls, waveform: np.ndarray, sample_rate: int, resolution: Resolution) -> Self:
        stream = cls(resolution, sample_rate)
        stream.update(StreamBuffer(waveform), is_final=True)
        return stream

    @property
    def delay_frames(self) -> int:
        """How far `frames` can lag behind the samples, including one FFT window."""
        return BLOCK_FRAMES * (self._lookahead_blocks + self._update_blocks) + 5

    def update(self, samples: StreamBuffer, is_final: bool) -> None:
        """Compute all that `samples` determine. `is_final` marks the end of the stream."""
        frame_count = self.analyzer.count_frames(samples.stop, is_final)
        if frame_count > self.power.stop:
            self.power.append(self.analyzer.compute_power(samples, self.power.stop, frame_count))
        start, stop = self.frames.stop, frame_count
        if not is_final:
            ready_blocks = frame_count // BLOCK_FRAMES - self._lookahead_blocks
            stop = BLOCK_FRAMES * (ready_blocks - ready_blocks % self._update_blocks)
        if stop <= start:
            return
        ratios = np.concatenate([self._last_ratios, self._compute_ratios(start, stop)])
        self.frames.append(compute_frames(ratios)[len(self._last_ratios) :])
        self._last_ratios = ratios[-1:]  # for the flux of the next frame

    def get_padded_frames(self, start: int, stop: int) -> np.ndarray:
        """Return frames `start` to `stop`, with `NOISE_FRAME` where the audio has none."""
        frames = self.frames.get(start, stop)
        if len(frames) == stop - start:
            return frames
        padded = np.tile(NOISE_FRAME, (stop - start, 1))
        padded[max(0, -start) :][: len(frames)] = frames
        return padded

    def discard_before(self, frame: int) -> None:
        """Free the frames before `frame`, as far as later updates do not need them."""
        frame = min(frame, self.frames.stop - BLOCK_FRAMES * FLOOR_HISTORY_BLOCKS)
        for buffer in (self.power, self.frames):
            buffer.discard_before(frame)

    def _compute_ratios(self, start: int, stop: int) -> np.ndarray:
        first_block = max(0, start // BLOCK_FRAMES - FLOOR_HISTORY_BLOCKS)
        power = self.power.get(first_block * BLOCK_FRAMES, self.power.stop)
        step = self._update_blocks * BLOCK_FRAMES
        positions = np.arange(start, stop, step) // BLOCK_FRAMES - first_block
        blocks = average_blocks(power, BLOCK_FRAMES)
        floors, minimums = estimate_noise_floor(
            blocks, positions, FLOOR_HISTORY_BLOCKS, self._lookahead_blocks
        )
        floors, minimums = (np.repeat(v, step, axis=0)[: stop - start] for v in (floors, minimums))
        # An empty band, as above a codec's cutoff or the Nyquist frequency, then looks like noise.
        return (self.power.get(start, stop) + NOISE_RATIO * minimums) / (floors + minimums)
