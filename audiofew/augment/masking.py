"""Random masks along one axis."""

import torch
from torch import Tensor


def sample_span_masks(count: int, length: int, max_width: int, device: torch.device) -> Tensor:
    """Return a (count, length) mask with one span of at most `max_width` true values per row."""
    widths = torch.randint(min(max_width, length) + 1, (count, 1), device=device)
    starts = (torch.rand(count, 1, device=device) * (length - widths + 1)).long()
    positions = torch.arange(length, device=device)
    return (positions >= starts) & (positions < starts + widths)
