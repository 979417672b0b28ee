"""The noise of noiseESC-50: one seeded segment of a recording for each clip."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from audiofew.audio.mixing import mix_background
from audiofew.audio.reader import Clip, read_audio, read_durations
from audiofew.audio.search import find_audio
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest, normalize_class_name, read_metadata
from audiofew.errors import InputError
from audiofew.utils.hashing import fingerprint_files, hash_json

DEFAULT_RATIOS_DB = -6, 0, 6
MAX_RATIO_DB = 120
# The fraction of every recording that each split draws from, so that no test noise is trained on.
SPLIT_RANGES = {"train": (0.0, 0.5), "validation": (0.5, 0.7), "test": (0.7, 1.0)}


class TUTScenes2016(Dataset):
    """1,170 recordings of 30 s from 15 acoustic scenes (Mesaros, Heittola and Virtanen 2016)."""

    name = "TUT Acoustic Scenes 2016"
    directory_name = "TUT-acoustic-scenes-2016-development"
    metadata = ("meta.txt",)
    size = 1170
    root_parameter = "noise_root"

    def manifest(self) -> Manifest:
        table = read_metadata(self.root / "meta.txt", [0, 1], sep="\t", header=None).sort_values(0)
        names, scenes = table[0], table[1]
        return build_manifest((self.root / name for name in names), scenes, names)


class Noise:
    """A `WaveformTransform` that mixes each clip with its segment of noise.

    Args:
        root: Any directory of recordings; by default TUT Acoustic Scenes 2016.
        may_download: Download that dataset if it is missing.
        splits: The split of each clip.
        held_out: Validation and test classes. Recordings or directories of these names are excluded.
        seed: Seeds the choice of recording, segment and ratio.
        ratios_db: The clip-to-noise RMS ratios, of which each clip draws one.

    Attributes:
        official: Whether the recordings are TUT Acoustic Scenes 2016.
        metadata: What a result records about the noise.
    """

    def __init__(
        self,
        root: str | None,
        may_download: bool,
        splits: Sequence[str],
        held_out: Collection[str],
        seed: int,
        ratios_db: Sequence[float] = DEFAULT_RATIOS_DB,
    ) -> None:
        self.ratios_db = [float(ratio) for ratio in ratios_db]
        if not self.ratios_db or not all(abs(ratio) <= MAX_RATIO_DB for ratio in self.ratios_db):
            raise InputError(
                f"noise_ratios={self.ratios_db} is invalid: expected one or more ratios from "
                f"-{MAX_RATIO_DB} to {MAX_RATIO_DB} dB.",
                parameter="data.noise_ratios",
            )
        scenes = TUTScenes2016(root)
        self.root, self.splits, self.seed = scenes.root, splits, seed
        paths = find_audio(self.root)
        has_official_layout = (self.root / "meta.txt").exists() and len(paths) == scenes.size
        self.official = root is None or has_official_layout
        excluded_paths = []
        if self.official:
            scenes.prepare(may_download)
            scenes.check_complete()
            paths = [row.path for row in scenes.manifest()]
        else:
            excluded_paths = _find_named_after(paths, self.root, held_out)
            paths = sorted(set(paths) - set(excluded_paths))
        if not paths:
            raise InputError(
                f"noise_root={root} holds no recordings to use as noise.",
                parameter="data.noise_root",
            )
        self.recordings = list(zip(paths, read_durations(paths), strict=True))
        self.metadata: dict[str, Any] = {
            "name": scenes.name if self.official else self.root.resolve().name,
            "recordings": len(paths),
            "left_out": [path.relative_to(self.root).as_posix() for path in excluded_paths],
            "seed": seed,
            "ratios_db": self.ratios_db,
            "fingerprint": fingerprint_files(paths),
        }

    def __repr__(self) -> str:
        settings = [self.metadata["fingerprint"], self.seed, self.splits, self.ratios_db]
        return f"Noise({hash_json([*settings, SPLIT_RANGES])})"

    def select_segment(self, clip_index: int, seconds: float) -> tuple[Clip, float]:
        """Return the noise segment for a clip of `seconds`, and its clip-to-noise ratio in dB."""
        rng = np.random.default_rng([self.seed, clip_index])
        path, duration = self.recordings[rng.integers(len(self.recordings))]
        earliest, latest = (
            fraction * duration for fraction in SPLIT_RANGES[self.splits[clip_index]]
        )
        start = rng.uniform(earliest, max(earliest, latest - seconds))
        return Clip(path, start, min(latest, start + seconds)), float(rng.choice(self.ratios_db))

    def __call__(self, waveform: np.ndarray, sample_rate: int, clip_index: int) -> np.ndarray:
        segment, ratio_db = self.select_segment(clip_index, len(waveform) / sample_rate)
        return mix_background(waveform, read_audio(segment, sample_rate), ratio_db)


def _find_named_after(paths: list[Path], root: Path, class_names: Collection[str]) -> list[Path]:
    """Return the paths whose stem, or a directory below `root`, is one of `class_names`."""
    keys = set(map(normalize_class_name, class_names))
    return [
        path
        for path in paths
        if keys & set(map(normalize_class_name, path.relative_to(root).with_suffix("").parts))
    ]
