"""TS-CNN10."""

import torch
from torch import Tensor, nn

from audiofew.nn.block import ConvBlock
from audiofew.nn.encoders.base import Encoder

CHANNELS = 64, 128, 256, 512


class TemporalSpectralAttention(nn.Module):
    """A learned convex combination of a map and its copies gated per frame and per band."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.temporal = nn.Linear(channels, 1)
        self.spectral = nn.Linear(channels, 1)
        self.shares = nn.Parameter(torch.zeros(3))

    def forward(self, maps: Tensor) -> Tensor:
        frame_gates = self.temporal(maps.mean(dim=2).mT).sigmoid().mT[:, :, None]
        band_gates = self.spectral(maps.mean(dim=3).mT).sigmoid()[:, None]
        frame_weight, band_weight, identity_weight = self.shares.softmax(dim=0)
        return maps * (frame_weight * frame_gates + band_weight * band_gates + identity_weight)


class TSCNN10(Encoder):
    """Four double-convolution blocks, each with parallel temporal and spectral attention.

    After Helin Wang et al. 2020, as a baseline of Wang 2022. It ends in one dense layer per frame.
    """

    channels = CHANNELS[-1]
    min_bands = min_frames = 2 ** len(CHANNELS)

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*map(_create_block, [planes, *CHANNELS], CHANNELS))
        self.dense = nn.Conv2d(self.channels, self.channels, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.dense(self.blocks(inputs).mean(dim=2, keepdim=True)).relu()


def _create_block(in_channels: int, out_channels: int) -> nn.Module:
    attention = TemporalSpectralAttention(out_channels)
    return nn.Sequential(
        ConvBlock(in_channels, out_channels),
        ConvBlock(out_channels, out_channels),
        attention,
        nn.AvgPool2d(2),
    )
