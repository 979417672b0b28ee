"""Multi-channel temporal attention, and its two ablations."""

from typing import Literal

import torch
from torch import Tensor

from audiofew.component import require_choice
from audiofew.nn.pooling.feature_attention import FeatureAttention


class TemporalAttention(FeatureAttention):
    """Weights the frames per channel by a sigmoid, normalized over time (Wang 2022, section 2.4.3).

    Args:
        channels: The encoder's channels.
        attention: `single` averages the sigmoids over the channels first; `none` weights all
            frames equally. All three have the same parameter count.
    """

    def __init__(
        self, channels: int, attention: Literal["multi", "single", "none"] = "multi"
    ) -> None:
        super().__init__(channels, norm=True, relu=True)
        require_choice("pooling", "attention", attention, ["multi", "single", "none"])
        self.attention = attention
        self.score.requires_grad_(attention != "none")

    def weights(self, frames: Tensor) -> Tensor:
        if self.attention == "none":
            gates = torch.ones_like(frames[:, :1])
        else:
            gates = self.score(frames.mT).sigmoid().mT.clamp_min(1e-20)
        if self.attention == "single":
            gates = gates.mean(dim=1, keepdim=True)
        return gates / gates.sum(dim=-1, keepdim=True)
