"""Gathers crops of the stored features on the training device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

MAX_GPU_MEMORY_FRACTION = 0.25  # of what is free, which leaves room for the model and other runs
MAX_HOST_BYTES = 2**28
CLIPS_PER_UPLOAD = 256


class FeatureTable:
    """The frames of many clips: resident on `device` if they fit, and otherwise streamed to it.

    Args:
        clips: Arrays of shape (frames, bands), typically views of a memory map.
        device: Where the crops are needed.
        max_bytes: The size above which to stream; by default, a share of the device's memory.
    """

    def __init__(
        self, clips: Sequence[np.ndarray], device: torch.device, max_bytes: int | None = None
    ) -> None:
        self.clips = clips
        self.device = device
        self._lengths = np.array([len(clip) for clip in clips])
        self._offsets = self._lengths.cumsum() - self._lengths
        if max_bytes is None:
            max_bytes = _get_memory_budget(device)
        is_resident = sum(clip.nbytes for clip in clips) <= max_bytes
        self.resident_frames = self._upload_frames() if is_resident else None

    def gather_crops(self, clip_indices: np.ndarray, frame_indices: np.ndarray) -> Tensor:
        """Map (clip,) and (clip, frames) indices to (clip, bands, frames) on the device.

        A frame index at or past the clip's end gives silence. The host never waits for the device.
        """
        lengths = self._lengths[clip_indices, None]
        is_present = frame_indices < lengths
        if self.resident_frames is None:
            crops = np.zeros((*frame_indices.shape, self.clips[0].shape[1]), np.float32)
            for row, clip_index in enumerate(clip_indices):
                present_frames = frame_indices[row, is_present[row]]
                crops[row, is_present[row]] = self.clips[clip_index][present_frames]
            return transfer_array(crops, self.device).mT
        silent_row = len(self.resident_frames) - 1
        rows = self._offsets[clip_indices, None] + frame_indices % lengths
        rows = np.where(is_present, rows, silent_row)
        frames = self.resident_frames.index_select(0, transfer_array(rows.ravel(), self.device))
        return frames.unflatten(0, rows.shape).mT

    def _upload_frames(self) -> Tensor:
        """Concatenate all clips on the device, followed by one silent frame."""
        shape = int(self._lengths.sum()) + 1, self.clips[0].shape[1]
        frames = torch.zeros(shape, device=self.device)
        for start in range(0, len(self.clips), CLIPS_PER_UPLOAD):
            chunk = torch.from_numpy(np.concatenate(self.clips[start : start + CLIPS_PER_UPLOAD]))
            frames.narrow(0, int(self._offsets[start]), len(chunk)).copy_(chunk)
        return frames


def transfer_array(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy `array` to `device`. A copy to CUDA is asynchronous."""
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _get_memory_budget(device: torch.device) -> int:
    if device.type != "cuda":
        return MAX_HOST_BYTES
    free_bytes, _ = torch.cuda.mem_get_info(device)
    return int(MAX_GPU_MEMORY_FRACTION * free_bytes)
