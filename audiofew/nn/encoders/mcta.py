"""MCTA-CNN's embedding block."""

import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.nn.block import ConvBlock
from audiofew.nn.encoders.base import Encoder


class MCTAEmbedding(Encoder):
    """Maps 128 bands x 431 frames to 52 frames of 512 channels (Wang 2022, section 2.4.2).

    Args:
        planes: Number of input planes.
        channels: Number of output channels, which the dissertation calls hidden channels.
    """

    min_bands = 128
    min_frames = 20

    def __init__(self, planes: int, channels: int = 512) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            ConvBlock(planes, 64, (1, 1), F.elu_, bias=True),
            ConvBlock(64, 64, (8, 2), F.elu_, bias=True),
            ConvBlock(64, 128, (1, 1), F.elu_, bias=True),
            ConvBlock(128, 128, (8, 2), F.elu_, bias=True),
            nn.Conv2d(128, channels, (2, 5), stride=(1, 2)),
            nn.BatchNorm2d(channels),
            nn.ELU(inplace=True),
        )
        self.channels = channels

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs)
