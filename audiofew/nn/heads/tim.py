"""Transductive information maximization."""

import torch
from torch import Tensor

from audiofew.component import require_non_negative, require_positive
from audiofew.nn.heads.gram import MIN_DIVISOR, EpisodeLayout, GramHead, compute_products


class TIM(GramHead):
    """Fits class weights that maximize the mutual information between queries and predictions.

    From Boudiaf et al. 2020, "Transductive Information Maximization for Few-Shot Learning", with
    its closed-form solver, TIM-ADM, and its defaults. It favors equally frequent classes.

    Args:
        channels: The size of an embedding.
        scale: The logits are -scale / 2 times the squared distance to a class's weight vector.
        cross_entropy_weight: The weight of the support's cross-entropy, the paper's lambda.
        conditional_entropy_weight: The weight of the queries' conditional entropy, its alpha.
        steps: Number of alternating updates.
    """

    is_transductive = True

    def __init__(
        self,
        channels: int,
        scale: float = 15.0,
        cross_entropy_weight: float = 0.1,
        conditional_entropy_weight: float = 0.1,
        steps: int = 150,
    ) -> None:
        super().__init__(channels)
        require_positive("head", scale=scale, cross_entropy_weight=cross_entropy_weight)
        require_non_negative(
            "head", conditional_entropy_weight=conditional_entropy_weight, steps=steps
        )
        self.scale = scale
        self.cross_entropy_weight = cross_entropy_weight
        self.conditional_entropy_weight = conditional_entropy_weight
        self.steps = steps

    def compute_logits(self, gram: Tensor, layout: EpisodeLayout) -> Tensor:
        queries = slice(layout.support_count, None)
        exponent = 1 + self.conditional_entropy_weight
        support_targets = layout.create_support_targets()
        support_weights = torch.full_like(
            support_targets[:, :1], self.cross_entropy_weight / exponent
        )
        query_weights = layout.query_weights * layout.support_count / layout.query_count
        clip_weights = torch.cat([support_weights, query_weights], dim=2)

        class_weights = layout.create_prototypes()
        for _ in range(self.steps):
            log_probabilities = self._score_clips(gram, class_weights).log_softmax(dim=1)
            sharpened = (exponent * log_probabilities[..., queries]).exp()
            class_totals = (sharpened * layout.query_weights).sum(dim=2, keepdim=True)
            assignments = sharpened * class_totals.clamp_min(MIN_DIVISOR).rsqrt()
            assignments = assignments / assignments.sum(dim=1, keepdim=True)

            targets = clip_weights * torch.cat([support_targets, assignments], dim=2)
            probabilities = clip_weights * log_probabilities.exp()
            numerator = torch.addcmul(
                targets - probabilities, class_weights, probabilities.sum(dim=2, keepdim=True)
            )
            class_weights = numerator / targets.sum(dim=2, keepdim=True)
        return self._score_clips(gram, class_weights)[..., queries]

    def _score_clips(self, gram: Tensor, class_weights: Tensor) -> Tensor:
        """Return the logits without each clip's own norm, which the softmax cancels."""
        products, squared_norms = compute_products(gram, class_weights)
        return torch.add(-self.scale / 2 * squared_norms, products, alpha=self.scale)
