"""Mel power spectrograms, extended by one subband for each octave above the mel range."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

PASSBAND = 0.92  # of the Nyquist frequency; above it a resampler attenuates
# Small products fit the CPU cache, skip the filters' zeros, and stay on one BLAS thread.
BANDS_PER_PRODUCT, SAMPLES_PER_PASS = 16, 2**17
# Slaney's mel scale is linear below 1 kHz and logarithmic above.
MEL_BREAK_FREQUENCY, MEL_BREAK, MEL_LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


@dataclass(frozen=True)
class MelConfig:
    """Slaney's mel filters on centred, zero-padded Hann windows of `n_fft` samples.

    Subband 0 is that mel spectrogram. At 16 kHz, subbands 1, 2 and 3 reach up to 16, 32 and
    64 kHz. They have the same frames, and `band_count` evenly spaced bands each.
    """

    sample_rate: int
    n_fft: int
    hop: int
    band_count: int

    def get_subband_limit(self, subband: int) -> float:
        """Return the upper frequency limit of `subband` in Hz."""
        return self.sample_rate / 2 * 2**subband

    def get_subband_index(self, frequency: float) -> int:
        return next(index for index in range(64) if frequency <= self.get_subband_limit(index))

    def get_band_edges(self, subband: int) -> np.ndarray:
        """Return the `band_count + 2` corner frequencies of the triangular filters of `subband`."""
        high = self.get_subband_limit(subband)
        if subband:
            return np.linspace(PASSBAND * high / 2, high, self.band_count + 2)
        ratio = high / MEL_BREAK_FREQUENCY
        max_mel = MEL_BREAK + np.log(ratio) / MEL_LOG_STEP if ratio >= 1 else MEL_BREAK * ratio
        mels = np.linspace(0, max_mel, self.band_count + 2)
        logarithmic = np.exp(MEL_LOG_STEP * (mels - MEL_BREAK))
        return MEL_BREAK_FREQUENCY * np.where(mels >= MEL_BREAK, logarithmic, mels / MEL_BREAK)


def _create_filters(edges: np.ndarray, bin_frequencies: np.ndarray) -> np.ndarray:
    """Return (bins, bands) triangular filters of unit area."""
    distances = edges - bin_frequencies[:, None]
    widths = np.diff(edges)
    triangles = np.minimum(-distances[:, :-2] / widths[:-1], distances[:, 2:] / widths[1:])
    return np.maximum(triangles, 0) * 2 / (edges[2:] - edges[:-2])


class MultibandSpectrogram:
    """Computes the first `subband_count` subbands of `config` from one Fourier transform.

    Attributes:
        sample_rate: The rate of the waveforms that `compute_power` takes.
        filters: (bins, subbands * bands) weights.
        band_centers: (subbands, bands) frequencies in Hz.
    """

    def __init__(self, config: MelConfig, subband_count: int) -> None:
        factor = 2 ** (subband_count - 1)
        self.subband_count = subband_count
        self.sample_rate, self.hop = config.sample_rate * factor, config.hop * factor
        self.window = np.hanning(config.n_fft * factor + 1)[:-1].astype(np.float32)

        mel_bins = np.linspace(0, config.sample_rate // 2, config.n_fft // 2 + 1)
        mel_filters = _create_filters(config.get_band_edges(0), mel_bins)
        mel_centers = mel_bins @ mel_filters / np.maximum(mel_filters.sum(axis=0), 1e-12)
        octave_edges = [config.get_band_edges(subband) for subband in range(1, subband_count)]
        octave_centers = [edges[1:-1] for edges in octave_edges]
        self.band_centers = np.stack([np.maximum.accumulate(mel_centers), *octave_centers])

        bins = np.linspace(0, self.sample_rate // 2, len(self.window) // 2 + 1)
        if octave_edges:  # imitate the roll-off of audio that was resampled to the mel range
            fade = np.clip(np.linspace(1, 0, len(mel_bins)) / (1 - PASSBAND), 0, 1)
            mel_filters *= np.sin(fade * np.pi / 2)[:, None] ** 4
        mel_filters = np.pad(mel_filters, ((0, len(bins) - len(mel_bins)), (0, 0)))
        octave_filters = [_create_filters(edges, bins) for edges in octave_edges]
        self.filters = (np.hstack([mel_filters, *octave_filters]) / factor**2).astype(np.float32)

        self._blocks = []
        for first_band in range(0, self.filters.shape[1], BANDS_PER_PRODUCT):
            bands = slice(first_band, first_band + BANDS_PER_PRODUCT)
            used_bins = np.flatnonzero(self.filters[:, bands].any(axis=1)).tolist() or [0]
            bin_range = slice(used_bins[0], used_bins[-1] + 1)
            self._blocks.append((bands, bin_range, self.filters[bin_range, bands].T.copy()))

    def compute_power(self, waveform: np.ndarray) -> np.ndarray:
        """Map float32 samples at `sample_rate` to (subbands, bands, frames) power."""
        window_size = len(self.window)
        padding = np.zeros(window_size // 2, np.float32)
        padded = np.concatenate([padding, waveform, padding])
        frames = sliding_window_view(padded, window_size)[:: self.hop]
        power = np.empty((self.filters.shape[1], len(frames)), np.float32)
        scaled_window = self.window * window_size
        frames_per_pass = max(1, SAMPLES_PER_PASS // window_size)
        for start in range(0, len(frames), frames_per_pass):
            selection = slice(start, start + frames_per_pass)
            # Without a scale factor, NumPy transforms in double precision, at half the speed.
            parts = np.fft.rfft(frames[selection] * scaled_window, norm="forward").view(np.float32)
            np.square(parts, out=parts)
            spectra = parts[:, 0::2] + parts[:, 1::2]
            for bands, bin_range, weights in self._blocks:
                np.matmul(weights, spectra[:, bin_range].T, out=power[bands, selection])
        return power.reshape(self.subband_count, -1, len(frames))


@lru_cache(maxsize=16)
def get_spectrogram(config: MelConfig, max_frequency: float) -> MultibandSpectrogram:
    """Return the shared instance with the fewest subbands that reach `max_frequency`."""
    return MultibandSpectrogram(config, config.get_subband_index(max_frequency) + 1)
