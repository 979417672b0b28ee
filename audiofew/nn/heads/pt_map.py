"""Power transform and maximum a posteriori estimation by optimal transport."""

import torch
import torch.nn.functional as F
from torch import Tensor

from audiofew.component import require_non_negative, require_positive
from audiofew.nn.heads.gram import (
    MIN_DIVISOR,
    EpisodeLayout,
    GramHead,
    compute_squared_distances,
    get_squared_norms,
    translate_clips,
)

MIN_CENTERED_SQUARED_NORM = 1e-6  # below this, a centered unit vector is only rounding error


class PTMAP(GramHead):
    """Re-estimates the class means from queries that optimal transport divides among the classes.

    From Hu, Gripon and Pateux 2021, "Leveraging the Feature Distribution in Transfer-based Few-Shot
    Learning", with the defaults of their code. It assumes that all classes have equally many
    queries. Their embeddings are non-negative; here the power transform preserves the sign.

    Args:
        channels: The size of an embedding.
        exponent: The exponent of the power transform, the paper's beta.
        scale: The inverse of the transport's entropy weight, its lambda.
        step_size: The fraction by which a class mean moves to its new estimate, its alpha.
        steps: Number of updates of the class means.
        sinkhorn_steps: Sinkhorn iterations per update, which continue from the previous update's.
    """

    is_transductive = True

    def __init__(
        self,
        channels: int,
        exponent: float = 0.5,
        scale: float = 10.0,
        step_size: float = 0.2,
        steps: int = 20,
        sinkhorn_steps: int = 20,
    ) -> None:
        super().__init__(channels)
        require_positive("head", exponent=exponent, scale=scale, sinkhorn_steps=sinkhorn_steps)
        require_non_negative("head", step_size=step_size, steps=steps)
        self.exponent = exponent
        self.scale = scale
        self.step_size = step_size
        self.steps = steps
        self.sinkhorn_steps = sinkhorn_steps

    def transform_embeddings(self, embeddings: Tensor) -> Tensor:
        magnitudes = (embeddings.abs() + 1e-6) ** self.exponent
        return F.normalize(torch.where(embeddings < 0, -magnitudes, magnitudes), dim=-1)

    def compute_logits(self, gram: Tensor, layout: EpisodeLayout) -> Tensor:
        queries = slice(layout.support_count, None)
        gram = _center_support_and_queries(gram, layout)
        support_targets = layout.create_support_targets()
        means = layout.create_prototypes()
        class_biases = torch.zeros_like(means[..., :1])
        for step in range(self.steps + 1):
            logits = -self.scale * compute_squared_distances(gram, means)[..., queries]
            class_biases = class_biases + self._balance_classes(logits + class_biases, layout)
            logits = logits + class_biases
            if step < self.steps:
                assignments = logits.softmax(dim=1) * layout.query_weights
                weights = torch.cat([support_targets, assignments], dim=2)
                means = means.lerp(weights / weights.sum(dim=2, keepdim=True), self.step_size)
        return logits

    def _balance_classes(self, logits: Tensor, layout: EpisodeLayout) -> Tensor:
        """Return (episode, way, 1) biases with which the softmax gives all classes equal mass."""
        kernel = logits.softmax(dim=1)
        class_mass = layout.query_count / layout.way_count
        class_scales = torch.ones_like(kernel[..., :1])
        for _ in range(self.sinkhorn_steps):
            query_scales = layout.query_weights / (class_scales.mT @ kernel)
            class_totals = (kernel * query_scales).sum(dim=2, keepdim=True)
            class_scales = class_mass / class_totals.clamp_min(MIN_DIVISOR)
        return class_scales.log()


def _center_support_and_queries(gram: Tensor, layout: EpisodeLayout) -> Tensor:
    """Return `gram` after centering the support and the queries separately, and normalizing."""
    support_mean, query_mean = layout.create_mean_coefficients()
    gram = translate_clips(gram, slice(layout.support_count), -support_mean)
    gram = translate_clips(gram, slice(layout.support_count, None), -query_mean)
    inverse_norms = get_squared_norms(gram).clamp_min(MIN_CENTERED_SQUARED_NORM).rsqrt()
    return gram * inverse_norms * inverse_norms.mT
