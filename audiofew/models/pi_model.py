"""The Pi-model (Wang 2022, chapter 4): clean and noisy episodes should get equal probabilities."""

import math

import torch.nn.functional as F
from torch import Tensor

RAMP_FRACTION = 0.9  # of the training, as 90 of the dissertation's 100 epochs


def compute_ramp_weight(progress: float) -> float:
    """Return the weight of the consistency loss, for `progress` from 0 to 1."""
    return math.exp(-5 * (1 - min(1.0, progress / RAMP_FRACTION)) ** 2)


def compute_consistency_loss(clean_logits: Tensor, noisy_logits: Tensor, progress: float) -> Tensor:
    """Return the ramped mean squared difference of the class probabilities."""
    error = F.mse_loss(clean_logits.softmax(dim=-1), noisy_logits.softmax(dim=-1))
    return compute_ramp_weight(progress) * error
