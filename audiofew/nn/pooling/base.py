"""The base class of poolings."""

from typing import ClassVar

import torch
from torch import Tensor

from audiofew.component import Component


class Pooling(Component):
    """Reduces an encoder's frames to one vector per clip, by default to their mean.

    A subclass overrides `weights`, or `forward` if it is not a weighted mean. If the encoder
    outputs several bands, each cell of its map counts as a frame.
    """

    reads_maps: ClassVar[bool] = False
    """Whether the input is (batch, channels, bands, time) instead of (batch, channels, time)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        """The size of the output vector. A subclass that changes the size sets this attribute."""

    def project_cells(self, maps: Tensor) -> Tensor:
        """Apply the per-cell computation, which overlapping windows can share, to the encoder's map.

        `weights` and `forward` receive the result.
        """
        return maps

    def weights(self, frames: Tensor) -> Tensor:
        """Return (batch, channels or 1, time) weights that sum to one over time."""
        return torch.ones_like(frames[:, :1].flatten(2)) / frames[0, 0].numel()

    def forward(self, frames: Tensor) -> Tensor:
        """Map (batch, channels, time) to (batch, channels)."""
        return (self.weights(frames) * frames.flatten(2)).sum(dim=-1)


class MeanPooling(Pooling):
    """The mean over time, for models without attention."""
