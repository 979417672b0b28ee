"""The Baseline++ head."""

from torch import Tensor

from audiofew.component import require_non_negative, require_positive
from audiofew.nn.heads.gram import MIN_DIVISOR, EpisodeLayout, GramHead, compute_products


class BaselinePlusPlus(GramHead):
    """A cosine classifier that is trained on each episode's support.

    From Chen et al. 2019, "A Closer Look at Few-shot Classification", whose encoder is pretrained
    with a cosine classifier too. Their SGD on shuffled batches from random weights is replaced by
    full-batch gradient descent from the normalized prototypes, which is deterministic.

    Args:
        channels: The size of an embedding.
        scale: Multiplies the cosines.
        learning_rate: The step size of gradient descent on the support's mean cross-entropy.
        steps: Number of gradient steps.
    """

    def __init__(
        self, channels: int, scale: float = 10.0, learning_rate: float = 0.01, steps: int = 100
    ) -> None:
        super().__init__(channels)
        require_positive("head", scale=scale)
        require_non_negative("head", learning_rate=learning_rate, steps=steps)
        self.scale = scale
        self.learning_rate = learning_rate
        self.steps = steps

    def compute_logits(self, gram: Tensor, layout: EpisodeLayout) -> Tensor:
        support_count = layout.support_count
        support_gram = gram[:, :support_count, :support_count].contiguous()
        targets = layout.create_support_targets()
        weights = targets * _compute_cosines(support_gram, targets)[1]
        step_size = self.learning_rate * self.scale / support_count
        for _ in range(self.steps):
            cosines, inverse_norms = _compute_cosines(support_gram, weights)
            errors = (self.scale * cosines).softmax(dim=1) - targets
            radial_errors = (errors * cosines).sum(dim=2, keepdim=True) * inverse_norms
            weights = weights - step_size * inverse_norms * (errors - radial_errors * weights)
        unit_weights = weights * _compute_cosines(support_gram, weights)[1]
        return self.scale * unit_weights @ gram[:, :support_count, support_count:]


def _compute_cosines(support_gram: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the weight vectors' cosines to the unit-length support, and their inverse norms."""
    products, squared_norms = compute_products(support_gram, weights)
    inverse_norms = squared_norms.clamp_min(MIN_DIVISOR).rsqrt()
    return products * inverse_norms, inverse_norms
