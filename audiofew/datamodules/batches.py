"""Training batches. The host selects indices, and the crops are gathered on the device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from audiofew.datamodules.clips import StoredClips
from audiofew.datamodules.feature_table import FeatureTable, transfer_array
from audiofew.episodes.sampler import EpisodeConfig
from audiofew.features.store import FeatureStore


class Batch(NamedTuple):
    """The clips of one training step."""

    power: Tensor
    """(clip, bands, frames)."""
    labels: Tensor
    seed: int | None = None
    """Seeds all random draws of the step."""
    support: Tensor | None = None
    """For an episode, the (turn, way, shot) indices into `power`."""
    query: Tensor | None = None
    """For an episode, the (turn, way, query) indices into `power`."""
    noisy_power: Tensor | None = None
    """The same crops of the clips' noisy versions."""


@dataclass(eq=False)
class TrainingBatches(Dataset[Batch], ABC):
    """Batches that are a function of `seed` and their key, which is (epoch, index)."""

    whole_clips: StoredClips
    stores: Sequence[FeatureStore]
    """The clips, followed by the augmentation's stored variants of them."""
    seed: int
    device: torch.device

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of batches per epoch, over all ranks."""

    @property
    def clip_count(self) -> int:
        return len(self.whole_clips.subset.rows)

    def list_stores(self) -> Sequence[FeatureStore]:
        """Return the stores of `table`, where clip `c` of store `s` is `s * clip_count + c`."""
        return self.stores

    @cached_property
    def table(self) -> FeatureTable:
        rows = self.whole_clips.subset.rows
        return FeatureTable(
            [store[row] for store in self.list_stores() for row in rows], self.device
        )

    @cached_property
    def select_frames(self) -> Callable[[np.ndarray, np.random.Generator], np.ndarray]:
        return self.whole_clips.requirements.augment.create_frame_selector(self.table.clips)

    def create_batch(
        self,
        table_indices: np.ndarray,
        rng: np.random.Generator,
        noisy_indices: np.ndarray | None = None,
    ) -> Batch:
        frame_indices = self.select_frames(table_indices, rng)
        labels = self.whole_clips.subset.sampler.labels[table_indices % self.clip_count]
        batch = Batch(
            power=self.table.gather_crops(table_indices, frame_indices),
            labels=transfer_array(labels, self.device),
            seed=int(rng.integers(2**62)),
        )
        if noisy_indices is None:
            return batch
        return batch._replace(noisy_power=self.table.gather_crops(noisy_indices, frame_indices))


@dataclass(eq=False)
class ShuffledBatches(TrainingBatches):
    """An epoch covers every variant of every clip, except for an incomplete last batch."""

    batch_size: int
    repeat_counts: np.ndarray | int = 1
    """How often each clip occurs in an epoch."""

    @cached_property
    def _epoch_indices(self) -> np.ndarray:
        clip_indices = np.arange(self.clip_count).repeat(self.repeat_counts)
        store_offsets = self.clip_count * np.arange(len(self.stores))
        return (store_offsets[:, None] + clip_indices).ravel()

    def __len__(self) -> int:
        return max(1, len(self._epoch_indices) // self.batch_size)

    def __getitem__(self, key: tuple[int, int]) -> Batch:  # type: ignore[override]
        epoch, index = key
        order = np.random.default_rng([self.seed, epoch]).permutation(self._epoch_indices)
        positions = np.arange(index * self.batch_size, (index + 1) * self.batch_size)
        rng = np.random.default_rng([self.seed, epoch, index, 1])
        return self.create_batch(order.take(positions, mode="wrap"), rng)


@dataclass(eq=False)
class TrainingEpisodes(TrainingBatches):
    """One episode per batch."""

    episode_count: int
    config: EpisodeConfig
    turns: bool
    """Whether each clip takes a turn as a query."""
    noisy_store: FeatureStore | None = None
    """The clips' noisy versions. Without `noisy_shot_count`, a batch has all of them as well."""
    noisy_shot_count: int = 0
    """The number of each class's clips that are replaced by noisy ones, and are never queries."""

    def list_stores(self) -> Sequence[FeatureStore]:
        return [*self.stores, self.noisy_store] if self.noisy_store else self.stores

    @cached_property
    def _turn_indices(self) -> tuple[Tensor, Tensor]:
        return create_turn_indices(self.config, self.turns, self.device, self.noisy_shot_count)

    def __len__(self) -> int:
        return self.episode_count

    def __getitem__(self, key: tuple[int, int]) -> Batch:  # type: ignore[override]
        epoch, index = key
        sampler = self.whole_clips.subset.sampler
        (clips,) = sampler.sample_episodes(self.config, self.seed, epoch, range(index, index + 1))
        rng = np.random.default_rng([self.seed, epoch, index, 1])
        table_indices = self.clip_count * rng.integers(len(self.stores), size=clips.shape) + clips
        noisy_indices = self.clip_count * len(self.stores) + clips
        table_indices[:, : self.noisy_shot_count] = noisy_indices[:, : self.noisy_shot_count]
        is_paired = self.noisy_store is not None and not self.noisy_shot_count
        batch = self.create_batch(
            table_indices.ravel(), rng, noisy_indices.ravel() if is_paired else None
        )
        support, query = self._turn_indices
        return batch._replace(support=support, query=query)


def create_turn_indices(
    config: EpisodeConfig, turns: bool, device: torch.device, fixed_shot_count: int = 0
) -> tuple[Tensor, Tensor]:
    """Return `Batch.support` and `Batch.query` for an episode whose clips are sorted by class.

    The first `fixed_shot_count` clips of each class are support clips in every turn.
    """
    clip_count = config.n_way * (config.n_shot + config.n_query)
    indices = torch.arange(clip_count, device=device).view(config.n_way, -1)
    shifts = range(0, config.n_shot - fixed_shot_count + 1, config.n_query) if turns else [0]
    rotations = torch.stack([indices.roll(shift, dims=1) for shift in shifts])
    support, query = rotations.split([config.n_shot, config.n_query], dim=-1)
    return support.contiguous(), query.contiguous()
