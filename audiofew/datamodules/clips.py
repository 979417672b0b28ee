"""Batches of whole clips, for evaluation and for what is fitted in closed form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from audiofew.datamodules.partition import Subset
from audiofew.datamodules.requirements import DataRequirements
from audiofew.episodes.scoring import EpisodeProtocol
from audiofew.features.store import FeatureStore

MAX_FRAMES_PER_BATCH = 4096


class Clips(NamedTuple):
    """Whole clips of equal length, so that none is padded."""

    power: Tensor
    """(clip, bands, frames)."""
    texture: Tensor | None
    labels: Tensor
    indices: Tensor | None = None
    """Each clip's index in its split, if the split is known."""


class ClipSource(ABC):
    """All clips of a split. Iteration yields each of them once, on the CPU."""

    dataset_name: str
    classes: list[str]
    sources: Sequence[str]

    @abstractmethod
    def __iter__(self) -> Iterator[Clips]: ...

    @abstractmethod
    def sample_clips(self, max_count: int) -> Iterator[Clips]:
        """Yield about `max_count` clips or fewer, which represent the split."""


@dataclass(eq=False)
class StoredClips(ClipSource, Dataset[Clips]):
    """A split's stored features, in batches of equally long clips."""

    store: FeatureStore
    subset: Subset
    requirements: DataRequirements
    dataset_name: str = ""
    texture_store: FeatureStore | None = None
    protocol: EpisodeProtocol | None = None
    training_clips: ClipSource | None = None
    """For a head that was not trained, but is fitted to the training clips before evaluation."""
    keeps_order: bool = False
    """Whether to batch only neighbouring clips, rather than all of one length."""

    def __post_init__(self) -> None:
        self.classes = self.subset.classes
        self.sources = self.subset.sources
        lengths = self.store.lengths[self.subset.rows]
        order = np.arange(len(lengths)) if self.keeps_order else np.argsort(lengths, kind="stable")
        self._batches: list[np.ndarray] = []
        for group in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            if len(group):
                batch_size = max(1, MAX_FRAMES_PER_BATCH // lengths[group[0]])
                self._batches += np.split(group, range(batch_size, len(group), batch_size))

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Clips]:
        return map(self._read_clips, self._batches)

    def __getitem__(self, key: tuple[int, int]) -> Clips:  # type: ignore[override]
        _, index = key
        return self._read_clips(self._batches[index % len(self)])

    def sample_clips(self, max_count: int) -> Iterator[Clips]:
        clip_count = len(self.subset.rows)
        indices = np.arange(0, clip_count, math.ceil(clip_count / max_count))
        return map(self._read_clips, indices[:, None])

    def _read_clips(self, indices: np.ndarray) -> Clips:
        def read_features(store: FeatureStore) -> Tensor:
            return torch.from_numpy(np.stack([store[row] for row in self.subset.rows[indices]])).mT

        return Clips(
            power=read_features(self.store),
            texture=read_features(self.texture_store) if self.texture_store else None,
            labels=torch.from_numpy(self.subset.sampler.labels[indices]),
            indices=torch.from_numpy(indices),
        )
