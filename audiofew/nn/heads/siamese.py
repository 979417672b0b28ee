"""The Siamese head."""

import torch
from torch import Tensor

from audiofew.nn.heads.pairs import PairHead


class Siamese(PairHead):
    """The negative L1 distance to each shot, averaged over the class (after Koch et al. 2015)."""

    def compare(self, support: Tensor, query: Tensor) -> Tensor:
        return -torch.cdist(support, query, p=1)
