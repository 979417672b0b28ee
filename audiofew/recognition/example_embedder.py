"""Embeds examples for a band, each once."""

from collections.abc import Mapping, Sequence

import numpy as np

from audiofew.dsp.arrays import normalize_rows
from audiofew.dsp.spectrogram import MelConfig
from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.batching import split_batches
from audiofew.embedding.chain_embedders import SpectrogramEmbedder
from audiofew.embedding.combined import CombinedEmbedder
from audiofew.recognition.examples import Example
from audiofew.utils.concurrency import get_worker_count, map_in_threads
from audiofew.utils.progress import track_progress

DEFAULT_MEL = MelConfig(sample_rate=16000, n_fft=800, hop=320, band_count=96)


def get_mel_config(embedder: Embedder) -> MelConfig:
    """Return the spectrogram that `embedder` reads or, if there is none, one for analysis only."""
    if isinstance(embedder, CombinedEmbedder) and (member := embedder.find_spectrogram_member()):
        embedder = member.embedder
    return embedder.mel if isinstance(embedder, SpectrogramEmbedder) else DEFAULT_MEL


class ExampleEmbedder:
    """Caches the embeddings of examples by content and band, so that an update reuses them.

    Args:
        mel: The spectrogram that the examples hold; by default the one that `embedder` reads.
        center: Is subtracted from each embedding.
    """

    def __init__(
        self, embedder: Embedder, mel: MelConfig | None = None, center: np.ndarray | None = None
    ) -> None:
        self.embedder, self.mel, self._center = embedder, mel or get_mel_config(embedder), center
        self._cache: dict[tuple[str, Band], np.ndarray] = {}

    def add_to_cache(self, examples: Sequence[Example], band: Band, embeddings: np.ndarray) -> None:
        """Store the rows of `embeddings` that are not zero."""
        for example, embedding in zip(examples, embeddings, strict=True):
            if embedding.any():
                self._cache[example.digest, band] = embedding

    def embed(self, examples: Sequence[Example], band: Band) -> np.ndarray:
        """Return (examples, dimension) unit vectors."""
        embedder = self.embedder.with_band(band)

        def embed_batch(batch: list[Example]) -> list[np.ndarray]:
            if isinstance(embedder, SpectrogramEmbedder) and embedder.mel == self.mel:
                return embedder.embed_spectrograms([e.get_power(self.mel) for e in batch])
            return [embedder.embed_waveform(e.get_waveform(self.mel), e.sample_rate) for e in batch]

        uncached = [example for example in examples if (example.digest, band) not in self._cache]
        batches = split_batches(uncached, lambda example: example.seconds, get_worker_count())
        rows = (row for rows in map_in_threads(embed_batch, batches) for row in rows)
        is_slow = uncached and not isinstance(embedder, SpectrogramEmbedder)
        title = (
            f"Embedding {len(uncached):,} examples with {getattr(embedder, 'name', 'the encoder')}"
        )
        embeddings = list(track_progress(rows, title, len(uncached)) if is_slow else rows)
        for example, embedding in zip(uncached, embeddings, strict=True):
            if self._center is not None:
                embedding = normalize_rows(embedding - self._center)
            self._cache[example.digest, band] = embedding
        return np.stack([self._cache[example.digest, band] for example in examples])


class CombinedExampleEmbedder(ExampleEmbedder):
    """Caches each member's embeddings separately, so that they outlast a change of weights.

    Args:
        cached: Existing embedders of some members, by name.
    """

    embedder: CombinedEmbedder

    def __init__(
        self, embedder: CombinedEmbedder, cached: Mapping[str, ExampleEmbedder] = {}
    ) -> None:
        super().__init__(embedder)
        created = {
            m.name: ExampleEmbedder(m.embedder, self.mel, m.center) for m in embedder.members
        }
        self.member_embedders = {name: cached.get(name, created[name]) for name in created}

    def add_to_cache(self, examples: Sequence[Example], band: Band, embeddings: np.ndarray) -> None:
        parts = self.embedder.with_band(band).split_parts(embeddings)
        for member, part in zip(self.embedder.active_members, parts, strict=True):
            self.member_embedders[member.name].add_to_cache(examples, member.limit_band(band), part)

    def embed(self, examples: Sequence[Example], band: Band) -> np.ndarray:
        return self.embedder.join_parts(self.embed_parts(examples, band))

    def embed_parts(self, examples: Sequence[Example], band: Band) -> list[np.ndarray]:
        """Return each active member's centred unit vectors."""
        return [
            self.member_embedders[member.name].embed(examples, member.limit_band(band))
            for member in self.embedder.active_members
        ]


def create_example_embedder(embedder: Embedder) -> ExampleEmbedder:
    if isinstance(embedder, CombinedEmbedder):
        return CombinedExampleEmbedder(embedder)
    return ExampleEmbedder(embedder)
