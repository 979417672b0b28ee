"""The local amplitude and frequency of an intrinsic mode function."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def measure_half_waves(imf: np.ndarray, window: int, hop: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's mean amplitude, and its mean frequency relative to the Nyquist frequency.

    A half-wave lies between two zero crossings. Its amplitude is its peak, and its frequency is the
    reciprocal of its length.
    """
    amplitude_sums = np.zeros(len(imf) + 1)
    frequency_sums = np.zeros(len(imf) + 1)
    start, peak = 0, 0.0
    for end in range(1, len(imf) + 1):
        peak = max(peak, abs(imf[end - 1]))
        if end == len(imf) or (imf[end] > 0) != (imf[end - 1] > 0):
            for i in range(start, end):
                amplitude_sums[i + 1] = amplitude_sums[i] + peak
                frequency_sums[i + 1] = frequency_sums[i] + 1 / (end - start)
            start, peak = end, 0.0
    starts = np.arange(0, len(imf) - window + 1, hop)
    amplitudes = (amplitude_sums[starts + window] - amplitude_sums[starts]) / window
    frequencies = (frequency_sums[starts + window] - frequency_sums[starts]) / window
    return amplitudes, frequencies
