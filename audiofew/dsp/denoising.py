"""Spectral subtraction of a stationary background."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

HOP = 256
TAPER = np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)).astype(np.float32)
MIN_LEAD_FRAMES = 6
NOISE_QUANTILE, OVERSUBTRACTION, MIN_GAIN = 0.3, 2.5, 0.3


def subtract_noise(waveform: np.ndarray, lead_size: int) -> np.ndarray:
    """Return `waveform` after its first `lead_size` samples, without the noise that those hold."""
    lead_frame_count = lead_size // HOP
    if lead_frame_count < MIN_LEAD_FRAMES:
        return waveform[lead_size:]
    padded = np.pad(waveform, (HOP, HOP + -len(waveform) % HOP))
    spectra = np.fft.rfft(sliding_window_view(padded, 2 * HOP)[::HOP] * TAPER, norm="ortho")
    power = np.pad(spectra.real**2 + spectra.imag**2, 1, "edge")
    power = power[:-2] + power[1:-1] + power[2:]  # smoothing prevents musical noise
    power = power[:, :-2] + power[:, 1:-1] + power[:, 2:]
    noise = np.sort(power[1 : 1 + lead_frame_count], axis=0)[int(NOISE_QUANTILE * lead_frame_count)]
    gains = np.sqrt((1 - OVERSUBTRACTION * noise / (power + 1e-30)).clip(MIN_GAIN**2))
    frames = np.fft.irfft(spectra * gains, norm="ortho") * TAPER
    return (frames[1:, :HOP] + frames[:-1, HOP:]).ravel()[lead_size : len(waveform)]
