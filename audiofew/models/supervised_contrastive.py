"""Supervised contrastive pre-training."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.component import require_positive
from audiofew.datamodules.batches import Batch
from audiofew.errors import InputError
from audiofew.models.few_shot import FewShot
from audiofew.nn.autocast import disable_autocast


class SupervisedContrastive(FewShot):
    """Attracts the clips of one class within a batch, and tests with a head without weights.

    From Khosla et al. 2020, "Supervised Contrastive Learning", eq. 2. Each crop is augmented twice.

    Args:
        temperature: Divides the cosines.
        projection_size: The output size of the two-layer projection, which only training uses.
    """

    is_episodic = False

    def __init__(
        self, temperature: float = 0.1, projection_size: int = 128, **options: Any
    ) -> None:
        super().__init__(**options)
        require_positive(None, temperature=temperature, projection_size=projection_size)
        if self.needs_noisy_pairs or list(self.chain.head.parameters()):
            message = "SupervisedContrastive takes no `consistency`, and no `head` with weights."
            raise InputError(message, ["model.consistency", "model.head"])
        self.temperature = temperature
        channels = self.chain.pooling.channels
        self.projection = nn.Sequential(
            nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, projection_size)
        )

    def loss(self, batch: Batch) -> Tensor:
        views = [self.augment_features(batch.power) for _ in range(2)]
        embeddings = self.chain.embed(torch.cat(views))
        with disable_autocast(embeddings.device):
            projections = self.projection(embeddings)
            return compute_contrastive_loss(projections, batch.labels.repeat(2), self.temperature)


def compute_contrastive_loss(projections: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Return the mean loss over the rows of `projections`. Each label must occur at least twice."""
    directions = F.normalize(projections)
    is_self = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    logits = (directions @ directions.T / temperature).masked_fill(is_self, -torch.inf)
    is_positive = (labels[:, None] == labels) & ~is_self
    log_probabilities = logits.log_softmax(dim=1).masked_fill(~is_positive, 0)
    return -(log_probabilities.sum(dim=1) / is_positive.sum(dim=1)).mean()
