"""Mixes a background into a waveform."""

import numpy as np


def compute_rms(waveform: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(waveform, dtype=np.float64))))


def mix_background(event: np.ndarray, background: np.ndarray, ratio_db: float) -> np.ndarray:
    """Return `event` plus `background`, which is scaled to an RMS of `ratio_db` below the event's.

    A short background is repeated. If either is silent, the event is returned unchanged.
    """
    background = np.resize(background, len(event))
    background_rms = compute_rms(background)
    gain = compute_rms(event) / background_rms / 10 ** (ratio_db / 20) if background_rms else 0.0
    return (event + gain * background.astype(np.float64)).astype(np.float32)
