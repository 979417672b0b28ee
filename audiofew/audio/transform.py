"""The interface of transforms that are applied to a waveform before feature extraction."""

from typing import Protocol

import numpy as np


class WaveformTransform(Protocol):
    """Transforms the waveform of clip `clip_index`. Its `repr` is part of the feature cache key."""

    def __call__(
        self, waveform: np.ndarray, sample_rate: int, clip_index: int, /
    ) -> np.ndarray: ...
