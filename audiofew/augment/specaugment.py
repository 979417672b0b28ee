"""SpecAugment."""

import torch
from torch import Tensor

from audiofew.augment.base import Augmentation
from audiofew.augment.masking import sample_span_masks
from audiofew.component import require_non_negative


class SpecAugment(Augmentation):
    """Warps time, then fills spans of frames and of bands with the clip's mean (Park et al. 2019).

    Args:
        warp: The largest displacement, in frames, of one point in time.
        frames: The maximum width of a time mask.
        bands: The maximum width of a frequency mask.
        masks: The number of masks along each axis.
    """

    spectral = True

    def __init__(self, warp: int = 8, frames: int = 40, bands: int = 30, masks: int = 2) -> None:
        super().__init__()
        require_non_negative("augment", warp=warp, frames=frames, bands=bands, masks=masks)
        self.max_warp = warp
        self.max_mask_frames = frames
        self.max_mask_bands = bands
        self.mask_count = masks

    def inputs(self, inputs: Tensor) -> Tensor:
        clip_count, _, band_count, frame_count = inputs.shape
        device = inputs.device
        is_masked = inputs.new_zeros(clip_count, band_count, frame_count, dtype=torch.bool)
        for _ in range(self.mask_count):
            frame_masks = sample_span_masks(clip_count, frame_count, self.max_mask_frames, device)
            band_masks = sample_span_masks(clip_count, band_count, self.max_mask_bands, device)
            is_masked |= frame_masks[:, None, :] | band_masks[:, :, None]
        mean = inputs.mean(dim=(2, 3), keepdim=True)
        return torch.where(is_masked[:, None], mean, self._warp_time(inputs))

    def _warp_time(self, inputs: Tensor) -> Tensor:
        """Move one random frame of each clip, and stretch the frames on both sides linearly."""
        last_frame = inputs.shape[-1] - 1
        if last_frame < 2 * self.max_warp + 2:
            return inputs
        shape, device = (len(inputs), 1), inputs.device
        source = torch.randint(self.max_warp + 1, last_frame - self.max_warp, shape, device=device)
        target = source + torch.randint(-self.max_warp, self.max_warp + 1, shape, device=device)
        frames = torch.arange(last_frame + 1, device=device)
        before_target = frames * source / target
        after_target = source + (frames - target) * (last_frame - source) / (last_frame - target)
        positions = torch.where(frames < target, before_target, after_target)[:, None, None]
        previous = inputs.take_along_dim(positions.floor().long(), dim=3)
        following = inputs.take_along_dim(positions.ceil().clamp_max(last_frame).long(), dim=3)
        return torch.lerp(previous, following, positions.frac().to(inputs.dtype))
