"""Covers the frequencies above an embedder's range by slowing the audio down.

View 0 is the audio as it is. Each further view holds the next two octaves, slowed down four times
more. Those views are costly and mostly empty, so only their active windows are embedded.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

VIEW_RATIO = 4
MAX_FREQUENCY = 128_000
BIN_WIDTH = 2000  # Hz
FRAME_SECONDS = 0.01
FLOOR_FRAME_COUNT = 200  # the noise floor is the median of at most about this many frames
NOISE_FRAME_COUNT = 5
FOREGROUND_RATIO = 3  # to the noise floor


def count_views(sample_rate: int, embedder_rate: int) -> int:
    """Return the number of views in which audio at `sample_rate` has a usable range."""
    top = min(sample_rate / 2, MAX_FREQUENCY) - BIN_WIDTH
    return 1 + math.ceil(math.log(max(1, top / (embedder_rate / 2)), VIEW_RATIO))


def get_view_limits(view_count: int, embedder_rate: int) -> np.ndarray:
    """Return the highest frequency of each view in Hz."""
    return embedder_rate / 2 * VIEW_RATIO ** np.arange(view_count)


class Activity(NamedTuple):
    """The foreground of each view over time.

    Attributes:
        sums: (frames + 1, views), the cumulative energy above the noise floor.
        noise_energy: Counts towards each interval's total, so that a faint sound has a small share.
    """

    sums: np.ndarray
    noise_energy: float
    frame_seconds: float

    def get_shares(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return (intervals, views) shares of the energy. They are 0 where there is none."""
        frame_count = len(self.sums) - 1
        firsts = (starts / self.frame_seconds).astype(int).clip(0, frame_count - 1)
        stops = np.ceil(ends / self.frame_seconds).astype(int).clip(firsts + 1, frame_count)
        energies = self.sums[stops] - self.sums[firsts]
        return energies / (energies.sum(axis=1, keepdims=True) + self.noise_energy + 1e-30)


def measure_activity(waveform: np.ndarray, sample_rate: int, embedder_rate: int) -> Activity:
    """Measure the foreground of each view, for a fraction of the cost of a spectrogram."""
    basis = _get_fourier_basis(round(sample_rate / BIN_WIDTH))
    size = len(basis)
    pieces_per_frame = max(1, min(round(FRAME_SECONDS * BIN_WIDTH), len(waveform) // size))
    frame_size = size * pieces_per_frame
    if len(waveform) < frame_size:
        waveform = np.pad(waveform, (0, frame_size - len(waveform)))
    pieces = waveform[: len(waveform) // frame_size * frame_size].reshape(-1, size)
    components = (pieces @ basis).reshape(-1, pieces_per_frame, basis.shape[1])
    squares = np.einsum("fpc,fpc->fc", components, components)
    power = squares[:, ::2] + squares[:, 1::2]

    frequencies = np.arange(1, power.shape[1] + 1) * sample_rate / size
    view_count = count_views(sample_rate, embedder_rate)
    limits = get_view_limits(view_count, embedder_rate)
    bin_views = limits.searchsorted(frequencies - BIN_WIDTH / 4)
    floor = np.median(power[:: 1 + len(power) // FLOOR_FRAME_COUNT], axis=0)
    # A steady sound is foreground too if it is louder than every steady sound in view 0.
    floor = np.minimum(floor, floor[bin_views == 0].max(initial=0))
    foreground = (power - FOREGROUND_RATIO * floor).clip(0)
    sums = np.zeros((len(power) + 1, view_count))
    np.cumsum(foreground @ (bin_views[:, None] == range(view_count)), 0, float, sums[1:])
    return Activity(sums, NOISE_FRAME_COUNT * float(floor.sum()), frame_size / sample_rate)


@functools.lru_cache(16)
def _get_fourier_basis(size: int) -> np.ndarray:
    """Return (size, 2 * bins) tapered cosines and sines. Their mean is 0, which attenuates rumble."""
    phases = 2 * np.pi * (np.arange(size)[:, None] + 0.5) / size
    taper = np.sin(phases / 2) ** 2
    waves = taper * np.exp(1j * phases * np.arange(1, size // 2 + 1))
    waves -= taper * waves.sum(axis=0) / taper.sum()
    return waves.astype(np.complex64).view(np.float32)
