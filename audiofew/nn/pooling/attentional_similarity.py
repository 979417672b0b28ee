"""Attentional similarity."""

from torch import Tensor, nn

from audiofew.nn.block import convolve_3x3
from audiofew.nn.pooling.base import Pooling


class AttentionalSimilarity(Pooling):
    """One learned weight for each cell of the map (Chou et al. 2019, section 2.2).

    Weighting the similarity of every pair of cells (eq. 8) equals comparing the weighted sums
    (eq. 10). It is therefore implemented as a pooling, which any head can use.
    """

    reads_maps = True

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.score = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.tuned = True

    def weights(self, frames: Tensor) -> Tensor:
        scores = convolve_3x3(frames, self.score.weight, self.tuned)
        return scores.flatten(2).softmax(dim=-1).mean(dim=1, keepdim=True)
