"""Wraps ready-made batches in a DataLoader that divides them among the ranks."""

from collections.abc import Iterator
from typing import Any

import torch
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader, DistributedSampler

from audiofew.datamodules.batches import TrainingBatches
from audiofew.datamodules.clips import StoredClips


class EpochKeySampler(DistributedSampler[tuple[int, int]]):
    """Yields this rank's (epoch, index) keys. All ranks get equally many, and none the same.

    Lightning does not replace a `DistributedSampler`, and calls its `set_epoch`.
    """

    def __iter__(self) -> Iterator[tuple[int, int]]:
        for index in range(self.rank, self.total_size, self.num_replicas):
            yield self.epoch, index


def create_loader(
    trainer: Trainer | None, batches: TrainingBatches | StoredClips
) -> DataLoader[Any]:
    """Return a loader without workers: a batch costs the host less than they would."""
    world_size = trainer.world_size if trainer else 1
    rank = trainer.global_rank if trainer else 0
    is_cuda = trainer is not None and trainer.strategy.root_device.type == "cuda"
    return DataLoader(
        batches,
        batch_size=None,
        sampler=EpochKeySampler(batches, world_size, rank, shuffle=False),
        collate_fn=_keep_batch,
        pin_memory=is_cuda and isinstance(batches, StoredClips),
        generator=torch.Generator(),  # so that iterating leaves the global one unchanged
    )


def _keep_batch(batch: Any) -> Any:
    return batch
