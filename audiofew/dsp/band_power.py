"""Band power at any time and frequency resolution, computed at the audio's native sample rate."""

import bisect
import functools
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audiofew.dsp.buffer import StreamBuffer

BAND_COUNT = 32
LINEAR_FRACTION = 1 / 50  # of the upper bound; bands are linear below it and logarithmic above
SAMPLES_PER_PASS = 2**16  # keeps the intermediate arrays in the CPU's cache
FAST_SIZES = sorted(
    size
    for odd_part in {3**a * 5**b * 7**c for a in range(7) for b in range(5) for c in range(3)}
    for size in (odd_part << exponent for exponent in range(1, 31))
)


def get_fast_size(minimum: float) -> int:
    """Return the smallest even FFT size of at least `minimum` that has only small prime factors."""
    return FAST_SIZES[bisect.bisect_left(FAST_SIZES, minimum)]


class Resolution(NamedTuple):
    """The grid of a spectrogram, independent of the sample rate.

    Attributes:
        frame_seconds: The hop between frames. A frame averages the windows that it covers.
        window_seconds: The length of an FFT window, at most four frames.
        low: The lower frequency bound in Hz.
        high: The upper frequency bound in Hz.
    """

    frame_seconds: float
    window_seconds: float
    low: float
    high: float

    @property
    def band_centers(self) -> np.ndarray:
        return _compute_band_edges(self.low, self.high)[1:-1]

    @property
    def band_widths(self) -> np.ndarray:
        edges = _compute_band_edges(self.low, self.high)
        return (edges[2:] - edges[:-2]) / 2


@functools.lru_cache(256)
def _compute_band_edges(low: float, high: float) -> np.ndarray:
    offset = LINEAR_FRACTION * high
    return np.geomspace(low + offset, high + offset, BAND_COUNT + 2) - offset


class BandPowerAnalyzer:
    """Computes the power spectral density in `BAND_COUNT` bands, ignoring any DC offset.

    Frame `i` covers the time from `i * frame_seconds`. Its value does not depend on which other
    frames are computed with it. Bands above the Nyquist frequency are zero.
    """

    def __init__(self, resolution: Resolution, sample_rate: int) -> None:
        self.samples_per_frame = resolution.frame_seconds * sample_rate
        self.window_size = get_fast_size(max(4, 0.98 * resolution.window_seconds * sample_rate))
        self.is_band_present = resolution.band_centers < sample_rate / 2
        ratio = resolution.frame_seconds / resolution.window_seconds
        # Short frames need overlapping windows; long ones average enough without them.
        self._windows_per_frame = max(1, round(ratio if ratio >= 4 else 2 * ratio))
        phases = np.arange(self.window_size) / self.window_size
        self._taper = (np.sin(np.pi * phases) ** 2).astype(np.float32)

        bin_width = sample_rate / self.window_size
        bin_count = min(self.window_size // 2 + 1, int(resolution.high / bin_width) + 2)
        distances = np.abs(bin_width * np.arange(bin_count)[:, None] - resolution.band_centers)
        filters = (1 - distances / np.maximum(resolution.band_widths, 1.5 * bin_width)).clip(0)
        scale = np.square(self._taper).sum() * sample_rate * self._windows_per_frame
        scale /= self.window_size**2  # the transform is normalised
        self._filters = filters * self.is_band_present / (filters.sum(axis=0).clip(1e-9) * scale)

    def count_frames(self, sample_count: int, is_final: bool) -> int:
        """Return how many frames the first `sample_count` samples of a stream determine."""
        if is_final:
            return max(round(sample_count / self.samples_per_frame), min(1, sample_count))
        return max(0, int((sample_count - self.window_size) / self.samples_per_frame))

    def compute_power(self, samples: StreamBuffer, start: int, stop: int) -> np.ndarray:
        """Return (frames, bands) for frames `start` to `stop`. Windows stay inside the audio."""
        waveform = samples.rows
        if len(waveform) < self.window_size:
            waveform = np.pad(waveform, (0, self.window_size - len(waveform)), "edge")
        windows = sliding_window_view(waveform, self.window_size)
        per_frame = self._windows_per_frame
        centers = (np.arange(start * per_frame, stop * per_frame) + 0.5) / per_frame
        positions = (centers * self.samples_per_frame).astype(int) - self.window_size // 2
        indices = (positions - samples.start).clip(0, len(windows) - 1).reshape(-1, per_frame)

        power = np.empty((stop - start, BAND_COUNT), np.float32)
        pass_size = max(1, SAMPLES_PER_PASS // (per_frame * self.window_size))
        for first in range(0, len(power), pass_size):
            selection = slice(first, first + pass_size)
            power[selection] = self._analyze_windows(windows[indices[selection]])
        return power

    def _analyze_windows(self, windows: np.ndarray) -> np.ndarray:
        """Map (frames, windows, samples), which is overwritten, to (frames, bands)."""
        windows *= self._taper
        # Without a scale factor, NumPy would transform in double precision.
        spectra = np.fft.rfft(windows, norm="forward")[..., : len(self._filters)]
        # Under a periodic Hann window, a constant appears only in bins 0 and 1, in the ratio -2 : 1.
        spectra[..., 1] += spectra[..., 0] / 2
        spectra[..., 0] = spectra[..., 1]
        components = spectra.view(np.float32)
        squares = np.einsum("fwc,fwc->fc", components, components)
        # In float64 the BLAS kernel, which varies with the frame count, leaves no trace in float32.
        return (squares[:, ::2] + squares[:, 1::2]).astype(np.float64) @ self._filters


@functools.lru_cache(64)
def get_analyzer(resolution: Resolution, sample_rate: int) -> BandPowerAnalyzer:
    return BandPowerAnalyzer(resolution, sample_rate)


def compute_band_power(
    waveform: np.ndarray, sample_rate: int, resolution: Resolution
) -> np.ndarray:
    """Return the (frames, bands) power of a whole waveform."""
    analyzer = get_analyzer(resolution, sample_rate)
    frame_count = analyzer.count_frames(len(waveform), is_final=True)
    return analyzer.compute_power(StreamBuffer(waveform), 0, frame_count)
