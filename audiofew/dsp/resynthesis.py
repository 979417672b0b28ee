"""Estimates a waveform from its spectrogram."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audiofew.dsp.spectrogram import MultibandSpectrogram

FILTER_ITERATIONS, PHASE_ITERATIONS = 10, 16
EPSILON = 1e-20


def synthesize_waveform(power: np.ndarray, spectrogram: MultibandSpectrogram) -> np.ndarray:
    """Invert `spectrogram.compute_power` approximately and deterministically.

    The phases come from the iteration of Griffin and Lim (1984).
    """
    magnitudes = np.sqrt(_invert_filters(power.reshape(-1, power.shape[-1]).T, spectrogram.filters))
    window, hop = spectrogram.window, spectrogram.hop
    indices = (np.arange(len(magnitudes))[:, None] * hop + np.arange(len(window))).ravel()
    overlap = np.bincount(indices, np.tile(np.square(window), len(magnitudes)))
    overlap = np.maximum(overlap, 0.1 * overlap.max())
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(magnitudes.shape))
    for _ in range(PHASE_ITERATIONS):
        frames = np.fft.irfft(magnitudes * phases, len(window)) * window
        waveform = np.bincount(indices, frames.ravel()) / overlap
        spectra = np.fft.rfft(sliding_window_view(waveform, len(window))[::hop] * window)
        phases = spectra / (np.abs(spectra) + EPSILON)
    return waveform[len(window) // 2 :].astype(np.float32)


def _invert_filters(band_power: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Return non-negative (frames, bins) power, by Richardson-Lucy deconvolution."""
    bin_power = np.ones((len(band_power), len(filters)))
    coverage = filters.sum(axis=1) + EPSILON
    for _ in range(FILTER_ITERATIONS):
        bin_power *= (band_power / (bin_power @ filters + EPSILON)) @ filters.T / coverage
    return bin_power
