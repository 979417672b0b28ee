"""Prototype rectification."""

import torch
from torch import Tensor

from audiofew.component import require_positive
from audiofew.nn.heads.gram import (
    EpisodeLayout,
    GramHead,
    align_query_mean,
    assign_pseudo_labels,
    compute_cosines,
)


class BDCSPN(GramHead):
    """Cosine similarity to prototypes that are rectified with pseudo-labeled queries.

    From Liu, Song and Qin 2020, "Prototype Rectification for Few-Shot Learning". The queries are
    translated to the support's mean, and each joins its nearest class. A rectified prototype is the
    mean of its class's clips, weighted by a softmax of their cosines to the original prototype. All
    queries are pseudo-labeled, where the paper keeps the most confident of each class.

    Args:
        channels: The size of an embedding.
        scale: Multiplies the cosines in that softmax and in the logits.
    """

    is_transductive = True

    def __init__(self, channels: int, scale: float = 10.0) -> None:
        super().__init__(channels)
        require_positive("head", scale=scale)
        self.scale = scale

    def compute_logits(self, gram: Tensor, layout: EpisodeLayout) -> Tensor:
        gram = align_query_mean(gram, layout)
        cosines = compute_cosines(gram, layout.create_prototypes())
        is_other_class = assign_pseudo_labels(cosines, layout) == 0
        prototypes = (self.scale * cosines).masked_fill(is_other_class, -torch.inf).softmax(dim=2)
        return self.scale * compute_cosines(gram, prototypes)[..., layout.support_count :]
