"""Computes the features and embeddings of examples once, however many classes need them."""

import functools
import zlib
from collections.abc import Sequence

import numpy as np

from audiofew.detection.embedding_view import EmbeddingView
from audiofew.detection.examples import LocatedExample
from audiofew.detection.generated import get_generic_waveforms
from audiofew.detection.intervals import FEATURE_COUNT
from audiofew.detection.mixes import (
    MixFeatures,
    compute_mix_features,
    embed_example,
    embed_interior,
    embed_overlap,
)
from audiofew.detection.verifier import Descriptors
from audiofew.dsp.band_power import Resolution
from audiofew.embedding.base import Embedder


class ExampleDescriber:
    """Caches by resolution and view. Without an embedder, embeddings have no columns."""

    def __init__(self, embedder: Embedder | None) -> None:
        self.embedder = embedder
        self.mix = functools.cache(self._mix)
        self.embed_generic = functools.cache(self._embed_generic)
        self._embed = functools.cache(self._embed_example)

    def describe(
        self,
        examples: Sequence[LocatedExample],
        resolution: Resolution,
        view: EmbeddingView | None,
        mix_count: int = 1,
    ) -> Descriptors:
        """Describe each example by the mean features of its noise mixes, and by its embedding."""
        features = [self.mix(e, resolution, mix_count).aligned.mean(axis=0) for e in examples]
        embeddings = [self._embed(example, view) for example in examples]
        return Descriptors(
            np.array(features, np.float32).reshape(len(examples), FEATURE_COUNT),
            self._stack(embeddings, view),
        )

    def embed_overlaps(
        self, pairs: Sequence[tuple[LocatedExample, LocatedExample]], view: EmbeddingView | None
    ) -> np.ndarray:
        """Embed the sum of each pair of examples. Every second pair overlaps by half."""
        if view is None or self.embedder is None:
            return np.empty((len(pairs), 0), np.float32)
        embeddings = [
            embed_overlap(*pair, view, self.embedder, fraction=0.5 if index % 2 else 1)
            for index, pair in enumerate(pairs)
        ]
        return self._stack(embeddings, view)

    def embed_interiors(
        self, examples: Sequence[LocatedExample], view: EmbeddingView | None
    ) -> np.ndarray:
        """Embed the middle of each steady example."""
        if view is None or self.embedder is None:
            return np.empty((len(examples), 0), np.float32)
        embeddings = [
            embed_interior(e, view, self.embedder, _create_generator(e)) for e in examples
        ]
        return self._stack(embeddings, view)

    def _stack(self, embeddings: list[np.ndarray], view: EmbeddingView | None) -> np.ndarray:
        dimension = self.embed_generic(view).shape[1]
        return np.array(embeddings, np.float32).reshape(len(embeddings), dimension)

    def _mix(self, example: LocatedExample, resolution: Resolution, count: int) -> MixFeatures:
        return compute_mix_features(example, resolution, count, _create_generator(example))

    def _embed_example(self, example: LocatedExample, view: EmbeddingView | None) -> np.ndarray:
        if view is None or self.embedder is None:
            return np.empty(0, np.float32)
        return embed_example(example, view, self.embedder, _create_generator(example))

    def _embed_generic(self, view: EmbeddingView | None) -> np.ndarray:
        if view is None or self.embedder is None:
            return np.empty((1, 0), np.float32)
        rate = self.embedder.sample_rate
        waveforms = [view.filter_rendered(sound, rate) for sound in get_generic_waveforms(rate)]
        return self.embedder.embed(waveforms, rate)


def _create_generator(example: LocatedExample) -> np.random.Generator:
    """Seed by the example's audio, so that the result does not depend on which class asks first."""
    waveform = example.excerpt.waveform
    sampled = np.ascontiguousarray(waveform[:: 1 + len(waveform) // 64])
    return np.random.default_rng([zlib.crc32(sampled.tobytes()), round(1e6 * example.start)])
