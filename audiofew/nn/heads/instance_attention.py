"""Prototypes with instance-level attention."""

import torch
from torch import Tensor, nn

from audiofew.component import require_choice
from audiofew.nn.heads.base import MAX_TABLE_CLIPS, Head, Scorer, gather_pairs
from audiofew.nn.heads.prototypes import Prototypes, compute_distance_table

ROWS_PER_CHUNK = 32


class InstanceAttention(Prototypes):
    """Computes prototypes per query, weighting each shot by its relevance to that query.

    From Wang 2022, section 3.5. With one shot it equals `Prototypes`.

    Args:
        channels: The size of an embedding.
        equation: 3.5 takes the sigmoid of the product; 3.6, the product of the sigmoids.
        sharpness: As for `Prototypes`.
    """

    def __init__(self, channels: int, equation: float = 3.6, sharpness: float | None = 7.0) -> None:
        super().__init__(channels, sharpness)
        require_choice("head", "equation", equation, [3.5, 3.6])
        self.equation = equation
        self.project = nn.Linear(channels, channels)

    def compute_relevance(self, support: Tensor, query: Tensor) -> Tensor:
        """Map (..., clips, channels) and (..., query, channels) to positive (..., clips, query)."""
        support, query = self.project(support), self.project(query)
        if self.equation == 3.5:
            scores = (support[..., None, :] * query[..., None, :, :]).sigmoid().sum(dim=-1)
        else:
            scores = support.sigmoid() @ query.sigmoid().mT
        return scores.clamp_min(1e-20)

    def compute_prototypes(self, support: Tensor, query: Tensor) -> Tensor:
        relevance = self.compute_relevance(support.flatten(1, 2), query)
        relevance = relevance.unflatten(1, support.shape[1:3])
        weights = relevance / relevance.sum(dim=2, keepdim=True)
        return (weights.mT @ support).transpose(1, 2)

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        if len(embeddings) > MAX_TABLE_CLIPS or type(self) is not InstanceAttention:
            return Head.create_scorer(self, embeddings)
        distances = compute_distance_table(embeddings)
        chunks = embeddings.split(ROWS_PER_CHUNK)
        relevance = torch.cat([self.compute_relevance(chunk, embeddings) for chunk in chunks])

        def score_episodes(support: Tensor, query: Tensor) -> Tensor:
            # For weights b that sum to one: |q - b.x|^2 = b.|q - x|^2 - b.|x - x'|^2.b / 2
            weights = gather_pairs(relevance, support, query)
            weights /= weights.sum(dim=2, keepdim=True)
            within_class = distances[support[..., None], support[..., None, :]]
            terms = (within_class / 2 @ weights).sub_(gather_pairs(distances, support, query))
            return terms.mul_(weights).sum(dim=2).mT

        return score_episodes
