"""The base class of augmentations."""

from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from audiofew.audio.transform import WaveformTransform
from audiofew.component import Component

type FrameSelector = Callable[[np.ndarray, np.random.Generator], np.ndarray]
"""Maps a batch's clip indices to (batch, frames) frame indices. One past a clip's end is silence."""


class Augmentation(Component):
    """The identity. A subclass overrides any of `variants`, `frames`, `power` and `inputs`.

    The four stages run in that order. The last two receive tensors on the training device, and
    should draw random numbers there. The seed determines those draws, also after a resume.
    """

    spectral = False
    """Whether the augmentation requires spectrogram features."""

    def variants(self) -> list[WaveformTransform]:
        """Return waveform transforms, each of which adds one stored copy of every training clip."""
        return []

    def frames(self, clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the row indices of a (frames, bands) clip to train on. Past its end is silence."""
        return np.arange(len(clip))

    def power(self, power: Tensor) -> Tensor:
        """Augment (batch, bands, frames) before compression."""
        return power

    def inputs(self, inputs: Tensor) -> Tensor:
        """Augment the standardized (batch, planes, bands, frames)."""
        return inputs

    def create_frame_selector(self, clips: Sequence[np.ndarray]) -> FrameSelector:
        """Return the batched form of `frames` for indices into `clips`, padded with silence."""

        def select_frames(clip_indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            batch = [clips[index] for index in clip_indices]
            selections = [self.frames(clip, rng) for clip in batch]
            frame_indices = np.empty((len(batch), max(map(len, selections))), np.int64)
            for row, clip, selection in zip(frame_indices, batch, selections, strict=True):
                row[: len(selection)] = np.where(selection < 0, selection + len(clip), selection)
                row[len(selection) :] = len(clip)
            return frame_indices

        return select_frames


class Roll(Augmentation):
    """Shifts the whole clip circularly in time, as the code of Chou et al. 2019 does."""

    def frames(self, clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (np.arange(len(clip)) - rng.integers(len(clip))) % len(clip)
