"""noiseESC-50, and the ways of training on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from audiofew.datamodules.base import AudioDataModule
from audiofew.datamodules.batches import TrainingBatches, TrainingEpisodes
from audiofew.datamodules.requirements import DataRequirements
from audiofew.datasets.esc50 import ESC50
from audiofew.datasets.noise import DEFAULT_RATIOS_DB, Noise, TUTScenes2016
from audiofew.errors import InputError

NOISY_FRACTION = 2 / 5  # of a mixed support set


class NoiseESC50DataModule(AudioDataModule):
    """ESC-50 with one noisy version per clip (Chou et al. 2019), which is validated and tested.

    Args:
        noise_root: Any directory of recordings, in place of TUT Acoustic Scenes 2016.
        noise_seed: Determines each clip's noise. It is independent of the run's seed.
        train_on: The noisy clips; the clean clips; or clean episodes with 2 of 5 support clips
            noisy. The Pi-model trains on each clip together with its noisy version.
        noise_ratios: The clip-to-noise ratios in dB, of which each clip draws one.
    """

    dataset_class = ESC50
    has_noisy_pairs = True

    def __init__(
        self,
        noise_root: str | None = None,
        noise_seed: int = 0,
        train_on: Literal["noisy", "clean", "mixed"] = "noisy",
        noise_ratios: Sequence[float] = DEFAULT_RATIOS_DB,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.noise_root, self.noise_seed, self.train_on = noise_root, noise_seed, train_on
        self.noise_ratios = noise_ratios

    def prepare_data(self) -> None:
        super().prepare_data()
        if self.noise_root is None:
            TUTScenes2016().prepare(self.download)

    def open_stores(self, requirements: DataRequirements, stage: str) -> None:
        if self.train_on != "noisy" and requirements.needs_noisy_pairs:
            raise InputError(
                f"train_on={self.train_on} is invalid: the Pi-model trains on both clean and noisy "
                "clips. Leave it unset.",
                "data.train_on",
            )
        if self.train_on == "mixed" and not requirements.is_episodic:
            raise InputError(
                "train_on=mixed needs a model that trains on episodes.", "data.train_on"
            )
        row_splits = np.full(len(self.manifest), "train", object)
        for split, subset in self.splits.items():
            row_splits[subset.rows] = split
        held_out_classes = self.splits["validation"].classes + self.splits["test"].classes
        self.noise = Noise(
            self.noise_root,
            self.download,
            row_splits.tolist(),
            held_out_classes,
            self.noise_seed,
            self.noise_ratios,
        )
        self.store = self.open_store(requirements, self.noise)
        if self.train_on == "noisy" and not requirements.needs_noisy_pairs:
            variant_stores = self.open_variant_stores(requirements, stage, self.noise)
            self.train_stores = [self.store, *variant_stores]
        else:
            variant_stores = self.open_variant_stores(requirements, stage)
            self.train_stores = [self.open_store(requirements), *variant_stores]

    def create_training_batches(self) -> TrainingBatches:
        batches = super().create_training_batches()
        if isinstance(batches, TrainingEpisodes):
            if self.train_on == "mixed":
                batches.noisy_shot_count = round(NOISY_FRACTION * self.n_shot)
            if batches.noisy_shot_count or batches.whole_clips.requirements.needs_noisy_pairs:
                batches.noisy_store = self.store
        return batches

    def list_inputs(self) -> list[Path]:
        return [*super().list_inputs(), self.noise.root]

    def get_dataset_name(self) -> str:
        clean_name = super().get_dataset_name()
        if self.noise.official:
            return f"noise{clean_name}"
        return f"{clean_name} with stand-in noise from {self.noise.metadata['name']}"

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        benchmark = f"noise{super().get_dataset_name()}"
        return description | {"noise": self.noise.metadata, "benchmark": benchmark}
