"""Computes the features of a list of clips once, and serves them from a memory-mapped file."""

import copy
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch

from audiofew.audio.reader import Clip, read_audio
from audiofew.audio.transform import WaveformTransform
from audiofew.errors import MAX_LISTED, InputError, format_list
from audiofew.features.base import Features
from audiofew.features.cache_key import compute_cache_key
from audiofew.utils.cache import get_cached_directory
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.progress import track_progress

FRAMES_FILE_NAME = "frames.f32"
LENGTHS_FILE_NAME = "lengths.npy"


class FeatureStore:
    """A sequence of (frames, bands) arrays, one per clip, in the size-limited cache.

    Args:
        features: The feature extractor.
        clips: The audio segments.
        transforms: Applied in order to each clip's waveform before `features`.

    Attributes:
        frames: The read-only (total frames, bands) concatenation of all clips' features.
        offsets: The index in `frames` of each clip's first frame.
        lengths: Each clip's frame count.

    Raises:
        InputError: Some clips cannot be read. The message lists all of them.
    """

    def __init__(
        self,
        features: Features,
        clips: Sequence[Clip],
        transforms: Sequence[WaveformTransform] = (),
    ) -> None:
        self.clips = clips
        self.transforms = transforms
        paths = dict.fromkeys(clip.path for clip in clips)
        missing_paths = [path for path in paths if not path.is_file()]
        if len(missing_paths) > MAX_LISTED:
            raise InputError(
                f"{len(missing_paths):,} of {len(paths):,} audio files are missing, such as:"
                + format_list(missing_paths[:5])
            )
        # With missing files the build still runs, so that its error lists every invalid clip.
        key = uuid.uuid4().hex if missing_paths else compute_cache_key(features, clips, transforms)
        self.directory = get_cached_directory("features", key, partial(self._build, features))
        self.lengths: np.ndarray = np.load(self.directory / LENGTHS_FILE_NAME)
        self.offsets: np.ndarray = self.lengths.cumsum() - self.lengths
        shape = int(self.lengths.sum()), features.bands
        memory_map = np.memmap(self.directory / FRAMES_FILE_NAME, np.float32, "r", shape=shape)
        self.frames = np.asarray(memory_map)

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, clip_index: int) -> np.ndarray:
        start = self.offsets[clip_index]
        return self.frames[start : start + self.lengths[clip_index]]

    def _build(self, features: Features, directory: Path) -> None:
        if any(buffer.device.type != "cpu" for buffer in features.buffers()):
            features = copy.deepcopy(features).cpu()
        clip_count = len(self.clips)
        description = f"Computing features of {clip_count:,} clips"
        results = map_in_threads(partial(self._compute_clip, features), range(clip_count))
        lengths = []
        errors: dict[str, None] = {}  # an ordered set, since a file may have several clips
        frames_path = directory / FRAMES_FILE_NAME
        with _disable_intra_op_threads(), closing(results), frames_path.open("wb") as file:  # type: ignore[type-var]
            for result in track_progress(results, description, clip_count):
                if isinstance(result, InputError):
                    errors[str(result)] = None
                elif not errors:
                    file.write(result.tobytes())
                    lengths.append(len(result))
        if errors:
            raise InputError(f"{len(errors):,} audio file(s) cannot be used:{format_list(errors)}")
        np.save(directory / LENGTHS_FILE_NAME, np.array(lengths, np.int64))

    def _compute_clip(self, features: Features, clip_index: int) -> np.ndarray | InputError:
        try:
            waveform = read_audio(self.clips[clip_index], features.sample_rate)
            for transform in self.transforms:
                waveform = transform(waveform, features.sample_rate, clip_index)
        except InputError as error:
            return error
        with torch.inference_mode():
            return features(torch.from_numpy(waveform)).T.float().numpy()


@contextmanager
def _disable_intra_op_threads() -> Iterator[None]:
    """Run torch operations on one thread within the block, where clips are computed in parallel."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
