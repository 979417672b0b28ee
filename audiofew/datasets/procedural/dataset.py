"""The bundled encoder's training data."""

from pathlib import Path

import numpy as np

from audiofew.datasets.base import Dataset
from audiofew.datasets.esc50 import ESC50
from audiofew.datasets.manifest import Manifest
from audiofew.datasets.procedural import synthesize_clip
from audiofew.datasets.synthetic import Synthetic


class Procedural(Synthetic):
    """Synthetic words, instruments and calls of varying length."""

    name = label_prefix = "imagined"  # serialized in class names and dataset fingerprints
    version = 2  # increment when a family changes

    def generate_waveform(self, class_index: int, clip_index: int) -> np.ndarray:
        return synthesize_clip(class_index, clip_index)


class WidenedESC50(Dataset):
    """All 50 classes of ESC-50, and procedural ones."""

    name = "ESC-50 and generated sounds"
    directory_name, metadata = ESC50.directory_name, ESC50.metadata

    def __init__(self, root: Path | str | None, classes: int, clips: int) -> None:
        super().__init__(root)
        self.esc50, self.procedural = ESC50(root), Procedural(None, classes, clips)

    def prepare(self, may_download: bool = True) -> None:
        self.esc50.prepare(may_download)
        self.procedural.prepare()

    def manifest(self) -> Manifest:
        return self.esc50.manifest() + self.procedural.manifest()
