"""The dissertation's waveform augmentations. Each draws from a generator seeded by the clip index."""

from dataclasses import dataclass

import numpy as np

from audiofew.audio.transform import WaveformTransform
from audiofew.augment.base import Augmentation

PITCH_SHIFT_WINDOW = 2048  # librosa's default n_fft


@dataclass(frozen=True)
class Delay:
    """Delays a clip by at most `max_seconds` and at most half its length, which is preserved."""

    max_seconds: float

    def __call__(self, waveform: np.ndarray, sample_rate: int, clip_index: int) -> np.ndarray:
        max_delay = min(self.max_seconds * sample_rate, len(waveform) / 2)
        delay = np.random.default_rng([1, clip_index]).uniform(0, max_delay)
        return np.pad(waveform, (int(delay), 0))[: len(waveform)]


@dataclass(frozen=True)
class PitchShift:
    """Shifts a clip's pitch up or down by at most `max_semitones`."""

    max_semitones: float

    def __call__(self, waveform: np.ndarray, sample_rate: int, clip_index: int) -> np.ndarray:
        import librosa  # it takes seconds to import

        rng = np.random.default_rng([2, clip_index])
        semitones = rng.uniform(-self.max_semitones, self.max_semitones)
        padded = np.pad(waveform, (0, max(0, PITCH_SHIFT_WINDOW - len(waveform))))
        shifted = librosa.effects.pitch_shift(padded, sr=sample_rate, n_steps=semitones)
        return shifted[: len(waveform)]


@dataclass(frozen=True)
class GaussianNoise:
    """Adds white noise with the standard deviation `deviation`."""

    deviation: float

    def __call__(self, waveform: np.ndarray, sample_rate: int, clip_index: int) -> np.ndarray:
        noise = np.random.default_rng([3, clip_index]).standard_normal(len(waveform), np.float32)
        return waveform + self.deviation * noise


class Traditional(Augmentation):
    """Three stored variants of each training clip, which make an epoch four times as long.

    From Wang 2022, section 2.5.2.

    Args:
        delay: The largest delay in seconds.
        semitones: The largest pitch shift.
        noise: The standard deviation of the added Gaussian noise.
    """

    def __init__(self, delay: float = 2.5, semitones: float = 4.0, noise: float = 0.01) -> None:
        super().__init__()
        # A transform's repr is part of the cache key, so 4 and 4.0 must print the same.
        self.transforms: list[WaveformTransform] = [
            Delay(float(delay)),
            PitchShift(float(semitones)),
            GaussianNoise(float(noise)),
        ]

    def variants(self) -> list[WaveformTransform]:
        return self.transforms
