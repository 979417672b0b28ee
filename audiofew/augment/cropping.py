"""Random, time-stretched crops that are positioned by loudness."""

from collections.abc import Sequence

import numpy as np

ANCHOR_RANGE = 0.1, 0.9  # the anchor frame's relative position within the crop


class CropSelector:
    """A `FrameSelector` of crops that contain an anchor frame, drawn in proportion to loudness.

    A crop wraps around its clip's ends. A clip that is shorter than a crop is instead kept whole,
    at a random offset.

    Args:
        clips: The (frames, bands) power of each clip.
        crop_frames: Frames per crop.
        max_stretch: The largest relative change of speed.
    """

    def __init__(self, clips: Sequence[np.ndarray], crop_frames: int, max_stretch: float) -> None:
        self.crop_frames = crop_frames
        self.max_stretch = max_stretch
        cumulative_loudness = [np.sqrt(clip.sum(axis=1)).cumsum() for clip in clips]
        self.lengths = np.array([len(values) for values in cumulative_loudness])
        self.offsets = self.lengths.cumsum() - self.lengths
        self.total_loudness = np.array([values[-1] for values in cumulative_loudness], np.float32)
        frame_clip_indices = np.arange(len(clips)).repeat(self.lengths)
        self.keys = _encode_search_keys(frame_clip_indices, np.concatenate(cumulative_loudness))

    def __call__(self, clip_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        lengths = self.lengths[clip_indices]
        is_short = lengths < self.crop_frames
        # Each clip consumes consecutive random numbers, so the result equals that of a loop.
        is_drawn = np.ones((len(lengths), 3), bool)
        is_drawn[is_short, 2] = False
        draws = np.zeros(is_drawn.shape)
        draws[is_drawn] = rng.random(is_drawn.sum())

        frame_indices = self._crop_around_anchors(clip_indices, draws)
        if is_short.any():
            frame_indices[is_short] = self._pad_short_clips(lengths[is_short], draws[is_short])
        return frame_indices

    def _crop_around_anchors(self, clip_indices: np.ndarray, draws: np.ndarray) -> np.ndarray:
        loudness = draws[:, 0].astype(np.float32) * self.total_loudness[clip_indices]
        anchors = self.keys.searchsorted(_encode_search_keys(clip_indices, loudness))
        anchors -= self.offsets[clip_indices]
        low, high = ANCHOR_RANGE
        anchor_positions = self.crop_frames * (low + (high - low) * draws[:, 1:2])
        distances = np.arange(self.crop_frames) - anchor_positions
        positions = anchors[:, None] + self._compute_speeds(draws[:, 2:]) * distances
        return np.rint(positions).astype(np.int64) % self.lengths[clip_indices, None]

    def _pad_short_clips(self, lengths: np.ndarray, draws: np.ndarray) -> np.ndarray:
        speeds = self._compute_speeds(draws[:, :1])
        delays = draws[:, 1:2] * (speeds * self.crop_frames - lengths[:, None])
        positions = np.rint(speeds * np.arange(self.crop_frames) - delays)
        return np.where(positions < 0, lengths[:, None], positions)

    def _compute_speeds(self, draws: np.ndarray) -> np.ndarray:
        return 1 + (2 * self.max_stretch * draws - self.max_stretch)


def _encode_search_keys(clip_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return integers that sort by clip index and then by value, for one search over all clips.

    Non-negative floats have the same order as their bit patterns.
    """
    return clip_indices.astype(np.int64) << 32 | values.astype(np.float32).view(np.uint32)
