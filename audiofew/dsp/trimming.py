"""Removes a clip's DC offset, its level and the silence around it."""

from audiofew.dsp.arrays import Array

SILENCE_AMPLITUDE = 1e-4  # of full scale, which is a few steps of 16-bit dither
TRIM_THRESHOLD = 0.005  # of the peak amplitude


def is_silent(waveform: Array) -> Array:
    """Return whether `waveform`, less any DC offset, stays below `SILENCE_AMPLITUDE`."""
    xp = waveform.__array_namespace__()
    return xp.max(waveform) - xp.min(waveform) < 2 * SILENCE_AMPLITUDE


def trim_silence(waveform: Array) -> tuple[Array, Array]:
    """Remove the mean and the leading and trailing silence, and scale the peak to 1.

    Returns:
        At least one sample, and the index of the first in `waveform`.
    """
    xp = waveform.__array_namespace__()
    unpadded, padding_count = _crop_to_mask(waveform, waveform != 0)  # padding has no DC offset
    centered = unpadded - xp.mean(unpadded)
    magnitudes = xp.abs(centered)
    peak = xp.maximum(xp.max(magnitudes), 1e-30)
    trimmed, quiet_count = _crop_to_mask(centered, magnitudes >= TRIM_THRESHOLD * peak)
    return trimmed / peak, padding_count + quiet_count


def _crop_to_mask(waveform: Array, mask: Array) -> tuple[Array, Array]:
    """Return the samples from the first to the last where `mask` is true, and the first index."""
    xp = waveform.__array_namespace__()
    flags = xp.astype(mask, xp.uint8)
    start, trailing_count = xp.argmax(flags), xp.argmax(xp.flip(flags))
    sample_count = getattr(waveform, "dynamic_size", waveform.size)  # symbolic while tracing
    return waveform[start : sample_count - trailing_count], start
