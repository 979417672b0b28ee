"""Feature-level attention that retains coarse temporal order."""

import torch
from torch import Tensor, nn

from audiofew.nn.pooling.base import Pooling


class OrderedAttention(Pooling):
    """`FeatureAttention`, concatenated with a linear and a quadratic contrast over time.

    A frame's position is the cumulative attention before it, so the result is invariant to a
    sound's speed and to the silence around it.

    Args:
        channels: The encoder's channels.
        order: The size of each of the two contrasts.
    """

    def __init__(self, channels: int, order: int = 96) -> None:
        super().__init__(channels + 2 * order)
        self.split_sizes = [channels, channels, order, order]
        self.project = nn.Linear(channels, sum(self.split_sizes))
        self.norm = nn.BatchNorm1d(self.channels)

    def project_cells(self, maps: Tensor) -> Tensor:
        return self.project(maps.movedim(1, -1)).movedim(-1, 1)

    def weights(self, frames: Tensor) -> Tensor:
        return frames[:, : self.split_sizes[0]].mT.softmax(dim=1).mT

    def forward(self, frames: Tensor) -> Tensor:
        weights = self.weights(frames).mT
        _, values, linear_values, quadratic_values = frames.mT.split(self.split_sizes, dim=2)
        frame_weights = weights.mean(dim=2)[:, None]
        positions = 2 * frame_weights.cumsum(dim=2) - frame_weights - 1  # from -1 to 1
        linear_contrast = frame_weights * positions @ linear_values
        quadratic_contrast = frame_weights * (1.5 * positions**2 - 0.5) @ quadratic_values
        pooled = (weights * values).sum(dim=1)
        return self.norm(torch.cat([pooled, linear_contrast[:, 0], quadratic_contrast[:, 0]], 1))
