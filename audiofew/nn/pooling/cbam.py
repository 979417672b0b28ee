"""The CBAM baseline."""

import torch
from torch import Tensor, nn

from audiofew.nn.pooling.base import Pooling
from audiofew.nn.pooling.squeeze_excitation import create_bottleneck


class CBAM(Pooling):
    """Channel attention and spatial attention (Woo et al. 2018), followed by the mean."""

    reads_maps = True

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.by_channel = create_bottleneck(channels)
        self.by_cell = nn.Conv2d(2, 1, 7, padding=3)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, frames: Tensor) -> Tensor:
        mean_scores = self.by_channel(frames.mean(dim=(2, 3)))
        max_scores = self.by_channel(frames.amax(dim=(2, 3)))
        maps = frames * (mean_scores + max_scores).sigmoid()[..., None, None]
        cell_statistics = torch.stack([maps.mean(dim=1), maps.amax(dim=1)], dim=1)
        maps = maps * self.by_cell(cell_statistics).sigmoid()
        return self.norm(maps.mean(dim=(2, 3))).relu()
