"""The Relation Network's head."""

from typing import Literal

from torch import Tensor, nn

from audiofew.component import require_choice
from audiofew.nn.block import ConvBlock, convolve_3x3
from audiofew.nn.heads.pairs import PairHead

HIDDEN_SIZE = 256


def create_score_layers(global_pool: Literal["max", "mean"]) -> nn.Module:
    """Return the layers that map a pair's (HIDDEN_SIZE, height, width) map to its score."""
    require_choice("head", "global_pool", global_pool, ["max", "mean"])
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(1) if global_pool == "mean" else nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE),
        nn.ReLU(),
        nn.Linear(HIDDEN_SIZE, 1),
    )


class Relation(PairHead):
    """A small network scores the two clips' concatenated maps (Sung et al. 2018).

    Its first convolution is linear in the two halves, so each half is convolved once per clip
    instead of once per pair, which saves three quarters of a pair's cost.

    Args:
        channels: The encoder's channels.
        global_pool: How the last map is reduced to a vector.
    """

    reads_maps = True

    def __init__(self, channels: int, global_pool: Literal["max", "mean"] = "max") -> None:
        super().__init__(channels)
        self.join = nn.Conv2d(2 * channels, channels, 3, padding=1, bias=False)
        self.rest = nn.Sequential(
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            ConvBlock(channels, HIDDEN_SIZE),
            create_score_layers(global_pool),
        )
        self.tuned = True

    def compare(self, support: Tensor, query: Tensor) -> Tensor:
        support_weight, query_weight = self.join.weight.chunk(2, dim=1)
        support_maps = convolve_3x3(support, support_weight, self.tuned).movedim(1, -1)
        query_maps = convolve_3x3(query, query_weight, self.tuned).movedim(1, -1)
        pair_maps = (support_maps[:, None] + query_maps).flatten(0, 1).movedim(-1, 1)
        return self.rest(pair_maps).view(len(support), len(query))
