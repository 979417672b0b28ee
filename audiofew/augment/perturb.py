"""The fast recipe's augmentation, which operates on stored mel power."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from audiofew.augment.base import Augmentation, FrameSelector
from audiofew.augment.cropping import CropSelector
from audiofew.augment.masking import sample_span_masks
from audiofew.component import require_non_negative, require_positive

EQUALIZER_POINTS = 5


class Perturb(Augmentation):
    """Short crops near a clip's energy, each with a random speed, gain, equalization and pitch.

    Args:
        crop: Frames per crop. The cost of a training step is proportional to it.
        stretch: The largest relative change of speed.
        gain_db: The largest change of level.
        equalise_db: The standard deviation of a smooth random frequency response.
        shift_bands: The largest shift along the frequency axis.
        background: The probability of adding another clip of the batch, 5 to 25 dB quieter.
        mask_bands: The largest number of adjacent bands to mask.
    """

    spectral = True

    def __init__(
        self,
        crop: int = 48,
        stretch: float = 0.2,
        gain_db: float = 10.0,
        equalise_db: float = 4.0,
        shift_bands: int = 4,
        background: float = 0.5,
        mask_bands: int = 24,
    ) -> None:
        super().__init__()
        require_positive("augment", crop=crop)
        require_non_negative("augment", shift_bands=shift_bands, mask_bands=mask_bands)
        self.crop = crop
        self.stretch = stretch
        self.gain_db = gain_db
        self.equalise_db = equalise_db
        self.shift_bands = shift_bands
        self.background = background
        self.mask_bands = mask_bands

    def frames(self, clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return CropSelector([clip], self.crop, self.stretch)(np.zeros(1, np.int64), rng)[0]

    def create_frame_selector(self, clips: Sequence[np.ndarray]) -> FrameSelector:
        if type(self).frames is not Perturb.frames:
            return super().create_frame_selector(clips)
        return CropSelector(clips, self.crop, self.stretch)

    def power(self, power: Tensor) -> Tensor:
        power = self._apply_equalizer(self._add_background(power))
        max_shift = self.shift_bands
        shifts = torch.randint(-max_shift, max_shift + 1, (len(power),), device=power.device)
        return shift_bands(power, shifts)

    def _add_background(self, power: Tensor) -> Tensor:
        clip_count, device = len(power), power.device
        background_indices = torch.randperm(clip_count, device=device)
        ratios = _convert_from_decibels(-5 - 20 * torch.rand(clip_count, 1, 1, device=device))
        is_mixed = torch.rand(clip_count, 1, 1, device=device) < self.background
        levels = power.mean(dim=(1, 2), keepdim=True)
        background_levels = levels[background_indices].clamp_min(1e-8)
        gains = (ratios * is_mixed).to(power.dtype) * levels / background_levels
        return power + power[background_indices] * gains

    def _apply_equalizer(self, power: Tensor) -> Tensor:
        clip_count, band_count, _ = power.shape
        gains_db = self.gain_db * (2 * torch.rand(clip_count, 1, 1, device=power.device) - 1)
        deviations = torch.randn(clip_count, 1, EQUALIZER_POINTS, device=power.device)
        points_db = gains_db + self.equalise_db * deviations
        response_db = F.interpolate(points_db, band_count, mode="linear", align_corners=True).mT
        return power * _convert_from_decibels(response_db).to(power.dtype)

    def inputs(self, inputs: Tensor) -> Tensor:
        masks = sample_span_masks(len(inputs), inputs.shape[2], self.mask_bands, inputs.device)
        return inputs.masked_fill(masks[:, None, :, None], 0)


def shift_bands(power: Tensor, shifts: Tensor) -> Tensor:
    """Shift each clip of (batch, bands, frames) down by `shifts` bands, replicating the edge."""
    band_count = power.shape[1]
    band_indices = torch.arange(band_count, device=power.device) + shifts[:, None]
    return power.take_along_dim(band_indices.clamp(0, band_count - 1)[..., None], dim=1)


def _convert_from_decibels(decibels: Tensor) -> Tensor:
    return torch.pow(10, decibels / 10)
