"""The Meta-Baseline head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.component import require_positive
from audiofew.nn.heads.base import Head


class MetaBaseline(Head):
    """The scaled cosine between a query and each class's mean embedding.

    From Chen et al. 2021, "Meta-Baseline: Exploring Simple Meta-Learning for Few-Shot Learning",
    which trains it on episodes, starting from an encoder that was trained as a classifier.

    Args:
        channels: The size of an embedding.
        scale: The initial multiplier of the cosines.
        learn_scale: Train that multiplier. Otherwise the head has no parameters, and on an encoder
            trained as a classifier it is the paper's Classifier-Baseline.
    """

    def __init__(self, channels: int, scale: float = 10.0, learn_scale: bool = True) -> None:
        super().__init__(channels)
        require_positive("head", scale=scale)
        self.scale = nn.Parameter(torch.tensor(float(scale))) if learn_scale else scale

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        prototypes = F.normalize(support.mean(dim=2), dim=-1)
        return self.scale * (F.normalize(query, dim=-1) @ prototypes.mT)
