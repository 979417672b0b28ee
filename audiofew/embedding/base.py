"""The interface of every embedder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from audiofew.utils.tensor_file import Arrays, Header


class Band(NamedTuple):
    """A frequency range in Hz."""

    low: float
    high: float


class Embedder(ABC):
    """Maps audio to unit vectors that do not depend on its level, rate or surrounding silence.

    An embedder is thread-safe and deterministic, and loads its runtime on first use.

    Attributes:
        sample_rate: The rate to which it resamples audio.
        dimension: The length of an embedding.
        licence: The terms of its weights.
        is_band_selective: Whether `with_band` has an effect.
    """

    sample_rate: int
    dimension: int
    licence: str
    is_band_selective = False

    @abstractmethod
    def embed_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        """Map at least one mono float32 sample to a (dimension,) float32 unit vector."""

    @abstractmethod
    def to_state(self) -> tuple[Header, Arrays]:
        """Return what `restore_embedder` needs: a header that JSON can hold, and named arrays."""

    def embed(self, waveforms: Sequence[np.ndarray], sample_rate: int) -> np.ndarray:
        """Return (waveforms, dimension) unit vectors. No row depends on another waveform."""
        embeddings = np.empty((len(waveforms), self.dimension), np.float32)
        for index, waveform in enumerate(waveforms):
            embeddings[index] = self.embed_waveform(np.asarray(waveform, np.float32), sample_rate)
        return embeddings

    def with_band(self, band: Band) -> Self:
        """Return an embedder that uses only `band`, and shares this one's model."""
        return self

    def get_training_sources(self) -> Sequence[str]:
        """Return the identifiers of the recordings that it was trained on, where they are known."""
        return ()
