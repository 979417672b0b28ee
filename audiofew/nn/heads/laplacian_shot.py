"""Laplacian-regularized few-shot inference."""

import torch
from torch import Tensor

from audiofew.component import require_non_negative
from audiofew.nn.heads.gram import (
    EpisodeLayout,
    GramHead,
    align_query_mean,
    assign_pseudo_labels,
    compute_cosines,
    compute_squared_distances,
    get_squared_norms,
)
from audiofew.nn.heads.simple_shot import center_and_normalize

RECTIFICATION_SCALE = 10


class LaplacianShot(GramHead):
    """Nearest-prototype assignments, regularized to agree between neighboring queries.

    From Ziko et al. 2020, "Laplacian Regularized Few-Shot Learning". The embeddings are centered
    and normalized as in `SimpleShot`.

    Args:
        channels: The size of an embedding.
        regularization: The weight of the Laplacian term. The paper tunes it on validation classes.
        neighbors: Nearest other queries per query. The paper's k of 3 includes the query itself.
        steps: Number of bound updates.
        rectify: First translate the queries to the support's mean, and recompute each prototype
            from the clips of its class, including the pseudo-labeled queries.
    """

    is_transductive = True
    needs_training_mean = True

    def __init__(
        self,
        channels: int,
        regularization: float = 0.7,
        neighbors: int = 2,
        steps: int = 20,
        rectify: bool = True,
    ) -> None:
        super().__init__(channels)
        require_non_negative(
            "head", regularization=regularization, neighbors=neighbors, steps=steps
        )
        self.regularization = regularization
        self.neighbors = neighbors
        self.steps = steps
        self.rectify = rectify

    def transform_embeddings(self, embeddings: Tensor) -> Tensor:
        return center_and_normalize(self, embeddings)

    def compute_logits(self, gram: Tensor, layout: EpisodeLayout) -> Tensor:
        prototypes = layout.create_prototypes()
        if self.rectify:
            gram = align_query_mean(gram, layout)
            cosines = compute_cosines(gram, prototypes)
            labels = assign_pseudo_labels(cosines, layout)
            confidences = (RECTIFICATION_SCALE * cosines).softmax(dim=1)
            prototypes = confidences * labels / labels.sum(dim=2, keepdim=True)
        queries = slice(layout.support_count, None)
        unary_logits = -compute_squared_distances(gram, prototypes)[..., queries]
        affinities = self._compute_affinities(gram[:, queries, queries], layout.query_weights)
        logits = unary_logits
        for _ in range(self.steps):
            assignments = logits.softmax(dim=1)
            logits = unary_logits.baddbmm(assignments, affinities.mT, alpha=self.regularization)
        return logits

    def _compute_affinities(self, query_gram: Tensor, query_weights: Tensor) -> Tensor:
        """Return (episode, query, query) with 1 in the columns of each row's nearest neighbors."""
        # A row's own norm is omitted from the squared distances, since it does not affect the order.
        column_terms = get_squared_norms(query_gram).masked_fill(query_weights == 0, torch.inf)
        distances = torch.add(column_terms, query_gram, alpha=-2).detach()
        distances.diagonal(dim1=1, dim2=2).fill_(torch.inf)
        nearest = distances.topk(min(self.neighbors, distances.shape[2]), largest=False)
        is_neighbor = nearest.values.isfinite().to(distances.dtype)
        return torch.zeros_like(distances).scatter_(2, nearest.indices, is_neighbor)
