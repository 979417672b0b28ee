"""Atrous-CNN."""

import torch
from torch import Tensor, nn

from audiofew.nn.encoders.base import Encoder

CHANNELS = 64, 128, 256, 512
DILATIONS = 1, 2, 4, 8


class AtrousCNN(Encoder):
    """Four dilated 5x5 convolutions that keep the full resolution (Ren et al. 2019)."""

    channels = CHANNELS[-1]

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*map(_create_layer, [planes, *CHANNELS], CHANNELS, DILATIONS))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs.contiguous(memory_format=torch.channels_last))


def _create_layer(in_channels: int, out_channels: int, dilation: int) -> nn.Module:
    conv = nn.Conv2d(
        in_channels, out_channels, 5, padding=2 * dilation, dilation=dilation, bias=False
    )
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))
