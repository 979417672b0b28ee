"""Fast iterative filtering (Cicone and Zhou 2021), which decomposes a signal into IMFs.

An intrinsic mode function (IMF) is an oscillation with a slowly varying amplitude and frequency.
"""

import math

import numba
import numpy as np
import scipy.fft

MIN_EXTREMA = 20
MASK_GROWTH = 1.1
MIN_RELATIVE_CHANGE = 1e-3
MAX_STEPS = 200
NOISE_FLOOR = 1e-12  # relative to the signal's peak
SMOOTHING_SAMPLES = 10  # once the mask is twice this long, shorter oscillations are not extrema


def decompose_signal(
    signal: np.ndarray, mask_factor: float = 1.6, max_imfs: int = 15
) -> np.ndarray:
    """Return (components, samples): the IMFs by decreasing frequency, and then the residual.

    Args:
        signal: The samples.
        mask_factor: A mask's half-length is twice this times the mean distance between extrema.
        max_imfs: The maximum number of IMFs.
    """
    residual = np.array(signal, np.float64)
    spectrum = scipy.fft.rfft(residual)
    floor = NOISE_FLOOR * np.abs(residual).max()
    imfs: list[np.ndarray] = []
    half_length = 0
    while len(imfs) < max_imfs:
        smoothing_samples = SMOOTHING_SAMPLES if half_length >= 2 * SMOOTHING_SAMPLES else 1
        extremum_count, active_count = _count_extrema(residual, smoothing_samples, floor)
        if extremum_count < MIN_EXTREMA:
            break
        estimate = 2 * max(1, round(mask_factor * active_count / extremum_count))
        half_length = estimate if estimate > half_length else math.ceil(MASK_GROWTH * half_length)
        mask_response = compute_mask_response(half_length, len(residual))
        power = spectrum.real**2 + spectrum.imag**2
        imf_spectrum = spectrum * compute_sifting_gain(power, mask_response)
        imfs.append(scipy.fft.irfft(imf_spectrum, len(residual)))
        spectrum -= imf_spectrum
        residual -= imfs[-1]
    return np.stack([*imfs, residual])


@numba.njit(cache=True, nogil=True)
def _count_extrema(signal: np.ndarray, window: int, floor: float) -> tuple[int, int]:
    """Count the extrema of the moving average over `window` samples, and the samples above `floor`."""
    extremum_count, active_count, previous_sign = 0, 0, 0
    for i in range(len(signal)):
        active_count += abs(signal[i]) > floor
        slope = signal[i] - signal[max(i - window, 0)]
        sign = (slope > floor) - (slope < -floor)
        extremum_count += sign * previous_sign < 0
        previous_sign = sign if sign else previous_sign
    return extremum_count, max(active_count, extremum_count)


def compute_mask_response(half_length: int, sample_count: int) -> np.ndarray:
    """Return the mask's frequency response, minus its first local minimum and clipped at zero.

    The mask is a window convolved with itself, so its response is the square of the window's.
    """
    offsets = np.arange(-(half_length // 2), half_length // 2 + 1)
    window = np.cos(np.pi * offsets / (half_length + 1)) ** 2.5
    wrapped = np.bincount(offsets % sample_count, window / window.sum(), minlength=sample_count)
    response = scipy.fft.rfft(wrapped).real ** 2
    first_minimum = response[np.argmax(np.diff(response, append=np.inf) > 0)]
    return np.maximum(response - first_minimum, 0)


def compute_sifting_gain(power: np.ndarray, mask_response: np.ndarray) -> np.ndarray:
    """Return `(1 - mask_response) ** n` for the first step n that meets the stopping criterion.

    Each step subtracts the moving average, which is one multiplication in the frequency domain.
    The relative change decreases monotonically, so n is found by binary search over its bits.
    """
    # Weighted by the squared gain, this sums to a positive value until the criterion is met.
    excess = power * (mask_response**2 - MIN_RELATIVE_CHANGE)
    gains_by_bit = [1 - mask_response]
    while 2 ** len(gains_by_bit) < MAX_STEPS:
        gains_by_bit.append(gains_by_bit[-1] ** 2)
    if excess.sum() <= 0:
        return gains_by_bit[0]
    step_count = 0  # the most steps after which the next one does not meet the criterion
    gain = np.ones_like(mask_response)
    for bit in reversed(range(len(gains_by_bit))):
        candidate = gain * gains_by_bit[bit]
        is_within_limit = step_count + 2**bit <= MAX_STEPS - 2
        if is_within_limit and np.einsum("i,i,i", excess, candidate, candidate) > 0:
            step_count += 2**bit
            gain = candidate
    return gain * gains_by_bit[1]
