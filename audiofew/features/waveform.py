"""The raw waveform, for encoders that compute their own features."""

import torch.nn.functional as F
from torch import Tensor

from audiofew.component import require_positive
from audiofew.features.base import Features


class Waveform(Features):
    """Splits the samples into frames, so that they are stored and cropped like any other feature.

    Args:
        sample_rate: Audio is resampled to this rate.
        hop: Samples per frame.
    """

    spectral = False

    def __init__(self, sample_rate: int = 16000, hop: int = 320) -> None:
        super().__init__()
        require_positive("features", sample_rate=sample_rate, hop=hop)
        self.sample_rate = sample_rate
        self.hop = hop
        self.bands = hop

    def forward(self, waveform: Tensor) -> Tensor:
        padded = F.pad(waveform, (0, -waveform.shape[-1] % self.hop))
        return padded.unflatten(-1, (-1, self.hop)).mT

    def compress(self, power: Tensor) -> Tensor:
        return power[:, None]
