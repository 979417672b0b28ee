"""ESC-50 combined with generated sounds."""

from typing import Any

import numpy as np

from audiofew.datamodules.base import AudioDataModule
from audiofew.datamodules.batches import ShuffledBatches, TrainingBatches
from audiofew.datasets.base import Dataset
from audiofew.datasets.procedural.dataset import WidenedESC50

VALIDATION_CLASS_COUNT = 10


class WidenedESC50DataModule(AudioDataModule):
    """What the bundled encoder is trained on. It has no test classes: all of ESC-50 is training data.

    Args:
        classes: Number of generated classes.
        clips: Clips per generated class.
        repeats: How often an epoch of batches takes each real clip.
    """

    adapts_query_count = True

    def __init__(
        self, classes: int = 1200, clips: int = 10, repeats: int = 4, **options: Any
    ) -> None:
        super().__init__(**options)
        self.dataset_shape, self.repeats = (classes, clips), repeats

    def create_dataset(self) -> Dataset:
        dataset = WidenedESC50(self.root, *self.dataset_shape)
        generated_classes = sorted({row.label for row in dataset.procedural.manifest()})
        self.val_classes, self.test_classes = [*generated_classes[:VALIDATION_CLASS_COUNT]], []
        return dataset

    def create_training_batches(self) -> TrainingBatches:
        batches = super().create_training_batches()
        if isinstance(batches, ShuffledBatches):
            is_real = [source.startswith("freesound:") for source in self.splits["train"].sources]
            batches.repeat_counts = np.where(is_real, max(1, self.repeats), 1)
        return batches
