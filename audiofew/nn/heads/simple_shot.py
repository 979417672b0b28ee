"""The SimpleShot head."""

import torch.nn.functional as F
from torch import Tensor

from audiofew.nn.heads.base import MAX_TABLE_CLIPS, Head, Scorer
from audiofew.nn.heads.prototypes import compute_pairwise_distances, create_nearest_mean_scorer


class SimpleShot(Head):
    """The nearest class mean, after centering on the training clips' mean and L2 normalization.

    This is CL2N from Wang et al. 2019, "SimpleShot: Revisiting Nearest-Neighbor Classification for
    Few-Shot Learning". It has no parameters, and is meant for an encoder trained as a classifier.
    """

    needs_training_mean = True

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        prototypes = center_and_normalize(self, support).mean(dim=2)
        return -compute_pairwise_distances(center_and_normalize(self, query), prototypes)

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        if len(embeddings) > MAX_TABLE_CLIPS or type(self) is not SimpleShot:
            return super().create_scorer(embeddings)
        return create_nearest_mean_scorer(center_and_normalize(self, embeddings))


def center_and_normalize(head: Head, embeddings: Tensor) -> Tensor:
    """Subtract the training mean of `head`, if it is fitted and in evaluation mode, and normalize."""
    if not head.training and not head.is_unfitted:
        embeddings = embeddings - head.training_mean
    return F.normalize(embeddings, dim=-1)
