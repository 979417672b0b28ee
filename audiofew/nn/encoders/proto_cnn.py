"""The backbones of the few-shot papers."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from operator import mul

import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.errors import InputError
from audiofew.nn.block import ConvBlock, concatenate_channels
from audiofew.nn.encoders.base import Encoder


class ProtoCNN(Encoder):
    """A stack of convolution blocks; by default that of Wang 2022, section 3.3.

    Args:
        planes: Number of input planes.
        channels: Each block's output channels.
        pools: Each block's max-pooling window, as (frequency, time).
        regions: For each block but the last, the number of frequency regions over which its output
            is averaged and appended to the embedding in evaluation mode; 0 for none. Early layers
            are less specific to the training classes. The last block must output one band.
    """

    def __init__(
        self,
        planes: int,
        channels: Sequence[int] = (128, 256, 384),
        pools: Sequence[tuple[int, int]] = ((8, 2), (8, 2), (2, 1)),
        regions: Sequence[int] = (),
    ) -> None:
        super().__init__()
        if not channels or len(channels) != len(pools) or min(*channels, *map(min, pools)) < 1:
            raise InputError(
                f"channels={list(channels)} and pools={list(pools)} are invalid: each needs one "
                "positive entry per block.",
                parameter=["model.encoder.channels", "model.encoder.pools"],
            )
        if len(regions) >= len(channels) or min(regions, default=0) < 0:
            raise InputError(
                f"regions={list(regions)} is invalid: it takes at most one non-negative count for "
                "each block but the last.",
                parameter="model.encoder.regions",
            )
        self.blocks = nn.Sequential(*map(ConvBlock, [planes, *channels], channels, pools))
        self.channels = channels[-1]
        self.region_counts = {index: count for index, count in enumerate(regions) if count}
        self.taps = [count * channels[index] for index, count in self.region_counts.items()]
        band_pools, frame_pools = zip(*pools, strict=True)
        self.band_strides = list(accumulate(band_pools, mul))
        self.remaining_frame_strides = [prod(frame_pools[i + 1 :]) for i in range(len(pools))]
        self.min_bands = prod(band_pools)
        self.min_frames = prod(frame_pools)

    def forward(self, inputs: Tensor) -> Tensor:
        # Frames that fill no pooling window are dropped: the papers use 160 of a 5 s clip's 161.
        frame_count = inputs.shape[-1] // self.min_frames * self.min_frames
        maps = inputs[..., :frame_count]
        taps: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            maps = block(maps)
            if index in self.region_counts and not self.training:
                region_bands = maps.shape[2] // self.region_counts[index]
                regions = F.avg_pool2d(maps, (region_bands, self.remaining_frame_strides[index]))
                taps += regions.split(1, dim=2)
        return concatenate_channels([maps, *taps]) if taps else maps

    def check_band_count(self, band_count: int) -> None:
        super().check_band_count(band_count)
        output_bands = [band_count // stride for stride in self.band_strides]
        has_remainder = any(output_bands[i] % count for i, count in self.region_counts.items())
        if self.region_counts and (output_bands[-1] > 1 or has_remainder):
            raise InputError(
                f"The blocks output {output_bands} bands. `regions` must divide these counts, and "
                "the last count must be 1.",
                parameter="model.encoder.regions",
            )


class ChouCNN(ProtoCNN):
    """The backbone of Chou et al. 2019: the same blocks, pooled to a map of 8 x 10 cells."""

    def __init__(self, planes: int, channels: Sequence[int] = (128, 256, 384)) -> None:
        super().__init__(planes, channels, ((4, 4), (4, 4), (1, 1)))
