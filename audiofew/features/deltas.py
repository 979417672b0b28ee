"""Deltas as librosa computes them: derivatives of a polynomial fitted to nine frames."""

import torch
import torch.nn.functional as F
from torch import Tensor

WINDOW_FRAMES = 9


def stack_deltas(features: Tensor) -> Tensor:
    """Map (batch, bands, frames) to (batch, 3, bands, frames): values, deltas and delta-deltas."""
    frame_count = features.shape[-1]
    margin = WINDOW_FRAMES // 2
    linear = torch.arange(-margin, margin + 1, dtype=features.dtype, device=features.device)
    quadratic = linear.square() - linear.square().mean()
    first_order = linear / linear.square().sum()
    second_order = 2 * quadratic / quadratic.square().sum()
    filters = torch.stack([first_order, second_order], dim=1)

    padded = F.pad(features, (0, max(0, WINDOW_FRAMES - frame_count)), mode="replicate")
    deltas = (padded.unfold(-1, WINDOW_FRAMES, 1) @ filters).permute(0, 3, 1, 2)
    # Edge frames use the polynomial of the nearest complete window, whose derivative is constant.
    deltas = F.pad(deltas, (margin, margin, 0, 0), mode="replicate")[..., :frame_count]
    return torch.cat([features[:, None], deltas], dim=1)
