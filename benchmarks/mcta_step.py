"""MCTA-CNN's training step, at the dissertation's size."""

import torch

from audiofew import MCTACNN
from audiofew.datamodules.batches import Batch
from benchmarks.steps import compare_steps

model = MCTACNN()
model.set_training_classes(list(map(str, range(50))))
batch = Batch(model.chain.features(torch.randn(50, 5 * 44100)), torch.arange(50), 0)
compare_steps("MCTA-CNN, one training step on 50 clips of 5 s at 44.1 kHz", model, batch, 1)
