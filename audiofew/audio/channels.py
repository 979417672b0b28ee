"""Validates (frames, channels) samples and reduces them to one channel."""

import numpy as np

from audiofew.audio.blocks import to_float
from audiofew.errors import InputError

MAX_AMPLITUDE = 1e12  # above it, a power spectrum overflows float32
MIN_CORRELATION = 0.5  # in magnitude, for a channel's polarity to count as known
MAX_CORRELATED_FRAMES = 2**12  # a longer block is subsampled to estimate correlations


def to_waveform(samples: np.ndarray, name: str, channel: int | None = None) -> np.ndarray:
    """Return one channel of `samples`, counted from 1, or by default the mix of all."""
    if not len(samples):
        raise InputError(f"{name}: empty (it holds no samples)")
    check_channel(channel, samples.shape[1], name)
    check_samples(samples, name)
    return ChannelMixer(samples.shape[1], channel).mix(samples)


def check_channel(channel: int | None, channel_count: int, name: str) -> None:
    if channel is not None and not 1 <= channel <= channel_count:
        raise InputError(
            f"{name}: it has channels 1 to {channel_count}, so channel={channel} is invalid",
            parameter="channel",
        )


def check_samples(samples: np.ndarray, name: str) -> None:
    if samples.dtype.kind == "f" and not max(samples.max(), -samples.min()) < MAX_AMPLITUDE:
        raise InputError(f"{name}: some samples are not finite, or far too large")


class ChannelMixer:
    """Selects `channel`, or averages all channels after inverting those in opposite phase.

    Polarities come from the covariance of all blocks so far, so a DC offset does not affect them.
    """

    def __init__(self, channel_count: int, channel: int | None = None) -> None:
        self._channel = 1 if channel_count == 1 else channel
        self._covariance = np.zeros((channel_count, channel_count))
        self._signs = np.ones(channel_count, np.float32)

    def mix(self, samples: np.ndarray) -> np.ndarray:
        """Return the float32 waveform of the next (frames, channels) block."""
        if self._channel is not None:
            return np.ascontiguousarray(to_float(samples[:, self._channel - 1]))
        self._update_signs(samples)
        if samples.dtype != np.int16:
            samples = to_float(samples)
        # Unlike a matrix product, this rounds alike for every block size and memory layout.
        mixture = samples[:, 0].astype(np.float32)
        for channel_samples, sign in zip(samples.T[1:], self._signs[1:], strict=True):
            (np.add if sign > 0 else np.subtract)(mixture, channel_samples, out=mixture)
        full_scale = 2**15 if samples.dtype == np.int16 else 1
        mixture *= 1 / (full_scale * len(self._signs))
        return mixture

    def _update_signs(self, samples: np.ndarray) -> None:
        step = (len(samples) // MAX_CORRELATED_FRAMES) | 1  # odd, to rarely match a tone's period
        channels = np.array(to_float(samples[::step]).T, np.float64, order="C")
        channels -= channels.mean(axis=1, keepdims=True)
        self._covariance += channels @ channels.T
        deviations = np.sqrt(self._covariance.diagonal())
        loudest = deviations.argmax()
        covariances = self._covariance[loudest]
        is_known = np.abs(covariances) > MIN_CORRELATION * deviations * deviations[loudest]
        signs = np.where(is_known, np.sign(covariances) * self._signs[loudest], self._signs)
        self._signs = (signs * signs[0]).astype(np.float32)  # the first channel is never inverted
