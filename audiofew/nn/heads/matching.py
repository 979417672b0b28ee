"""The Matching Network's head."""

from typing import Literal

import torch.nn.functional as F
from torch import Tensor

from audiofew.component import require_choice, require_positive
from audiofew.nn.heads.pairs import PairHead


class Matching(PairHead):
    """Scores a class by the query's cosines to its shots (Vinyals et al. 2016, without the LSTM).

    Args:
        channels: The size of an embedding.
        scale: Multiplies the cosines. At 1 the softmax is nearly uniform, and training is slow.
        aggregation: `softmax` sums a softmax over all shots per class, as Vinyals et al. do; `sum`
            sums the scaled cosines per class, as in eq. 2 of Chou et al. 2019.
    """

    def __init__(
        self, channels: int, scale: float = 1.0, aggregation: Literal["softmax", "sum"] = "softmax"
    ) -> None:
        super().__init__(channels)
        require_positive("head", scale=scale)
        require_choice("head", "aggregation", aggregation, ["softmax", "sum"])
        self.scale = scale
        self.aggregation = aggregation

    def compare(self, support: Tensor, query: Tensor) -> Tensor:
        return self.scale * (F.normalize(support) @ F.normalize(query).T)

    def aggregate_shots(self, scores: Tensor) -> Tensor:
        # The softmax of the classes' logsumexp equals the per-class sum of the shots' softmax.
        return scores.sum(dim=2) if self.aggregation == "sum" else scores.logsumexp(dim=2)
