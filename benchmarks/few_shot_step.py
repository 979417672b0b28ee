"""Proto-HA's training step, on whole clips for both sides."""

import torch

from audiofew import ProtoHA
from audiofew.augment import Augmentation
from audiofew.datamodules.batches import Batch
from benchmarks.steps import compare_steps

indices = torch.arange(60).view(1, 10, 6)
batch = Batch(
    torch.rand(60, 128, 160), indices.flatten() // 6, 0, indices[..., :5], indices[..., 5:]
)
compare_steps(
    "Proto-HA, one training step on 60 clips of 5 s", ProtoHA(augment=Augmentation), batch, 3
)
