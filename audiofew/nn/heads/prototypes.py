"""The prototypical head."""

import torch.nn.functional as F
from torch import Tensor

from audiofew.nn.heads.base import MAX_TABLE_CLIPS, Head, Scorer


class Prototypes(Head):
    """Negative squared distance to the mean of each class's support (Snell et al. 2017).

    Args:
        channels: The size of an embedding.
        sharpness: In training, the logits are multiplied by this and divided by the support's
            variance, so the loss is invariant to the embeddings' scale. It changes no prediction.
            With None, the logits are the unscaled distances of the papers.
    """

    def __init__(self, channels: int, sharpness: float | None = 7.0) -> None:
        super().__init__(channels)
        self.sharpness = sharpness

    def compute_prototypes(self, support: Tensor, query: Tensor) -> Tensor:
        """Return the prototypes as (episode, query or 1, way, channels)."""
        return support.mean(dim=2)[:, None]

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        differences = self.compute_prototypes(support, query) - query[:, :, None]
        logits = -differences.square().sum(dim=-1)
        if self.training and self.sharpness:
            variance = support.flatten(1, 2).var(dim=1).sum(dim=-1).clamp_min(1e-8)
            logits = logits * (self.sharpness / variance)[:, None, None]
        return logits

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        is_overridden = (
            type(self).compute_prototypes is not Prototypes.compute_prototypes
            or type(self).forward is not Prototypes.forward
        )
        if len(embeddings) > MAX_TABLE_CLIPS or is_overridden:
            return super().create_scorer(embeddings)
        return create_nearest_mean_scorer(embeddings)


def create_nearest_mean_scorer(embeddings: Tensor) -> Scorer:
    """Return the scorer of negative squared distances to class means, computed from a table."""
    table = compute_distance_table(embeddings)

    def score_episodes(support: Tensor, query: Tensor) -> Tensor:
        # |q - mean(x)|^2 = mean |q - x|^2 - mean |x - x'|^2 / 2
        support, query = support.to(table.device), query.to(table.device)
        mean_distances = F.embedding_bag(support.flatten(0, 1), table, mode="mean")
        mean_distances = mean_distances.unflatten(0, support.shape[:2])
        class_variance = mean_distances.gather(2, support).mean(dim=2, keepdim=True) / 2
        query_distances = mean_distances.gather(2, query[:, None].expand(-1, support.shape[1], -1))
        return (class_variance - query_distances).mT

    return score_episodes


def compute_distance_table(embeddings: Tensor) -> Tensor:
    """Return the squared distances of all pairs. Centering first limits cancellation error."""
    centered = embeddings - embeddings.mean(dim=0)
    squared_norms = centered.square().sum(dim=1)
    return (centered @ centered.T).mul_(-2).add_(squared_norms).add_(squared_norms[:, None])


def compute_pairwise_distances(query: Tensor, prototypes: Tensor) -> Tensor:
    """Map (episode, query, channels) and (episode, way, channels) to squared distances."""
    query_norms = query.square().sum(dim=2)[:, :, None]
    prototype_norms = prototypes.square().sum(dim=2)[:, None]
    return (query_norms + prototype_norms).baddbmm(query, prototypes.mT, alpha=-2)
