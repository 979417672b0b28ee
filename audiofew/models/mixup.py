"""Mixup (Zhang et al. 2018)."""

import torch
from torch import Tensor


def apply_mixup(inputs: Tensor, targets: Tensor, alpha: float) -> tuple[Tensor, Tensor]:
    """Blend each clip and its (batch, classes) target with the previous one in the batch."""
    if alpha <= 0:
        return inputs, targets
    alphas = inputs.new_full((len(inputs), 1), alpha)
    weights = torch.distributions.Beta(alphas, alphas, validate_args=False).sample()
    mixed_inputs = torch.lerp(inputs, inputs.roll(1, dims=0), weights[..., None, None])
    return mixed_inputs, torch.lerp(targets, targets.roll(1, dims=0), weights)


def encode_one_hot(labels: Tensor, class_count: int) -> Tensor:
    """Return float (batch, class_count) targets. Unlike `F.one_hot`, it never reads the values."""
    return (labels[:, None] == torch.arange(class_count, device=labels.device)).float()
