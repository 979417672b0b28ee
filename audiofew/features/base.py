"""The base class of feature extractors."""

from abc import abstractmethod
from typing import ClassVar

from torch import Tensor

from audiofew.component import Component


class Features(Component):
    """Extracts features in two stages.

    `forward` is expensive, and its output is cached. `compress` is cheap, and runs in every step,
    after augmentation.
    """

    sample_rate: int
    hop: int
    bands: int
    planes: int = 1
    spectral = True
    """Whether the bands are frequencies, which can be standardized, equalized and masked."""
    compression_arguments: ClassVar[tuple[str, ...]] = ()
    """A built-in class's arguments that only `compress` uses, which the cache key omits."""

    @abstractmethod
    def forward(self, waveform: Tensor) -> Tensor:
        """Map (..., samples) to non-negative (..., bands, frames), in which silence is zero."""
        raise NotImplementedError

    @abstractmethod
    def compress(self, power: Tensor) -> Tensor:
        """Map (batch, bands, frames) to the encoder's input, (batch, planes, bands, frames)."""
        raise NotImplementedError
