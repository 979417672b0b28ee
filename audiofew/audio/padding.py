"""Pads or crops waveforms to one length."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Pad:
    """Crops to `seconds`, or pads with zeros: at the end, or on both sides if `centred`."""

    seconds: float
    centred: bool = False

    def __call__(self, waveform: np.ndarray, sample_rate: int, clip_index: int) -> np.ndarray:
        length = round(self.seconds * sample_rate)
        padding_size = max(0, length - len(waveform))
        leading_size = padding_size // 2 if self.centred else 0
        return np.pad(waveform[:length], (leading_size, padding_size - leading_size))
