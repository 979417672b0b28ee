"""The base DataModule: class splits and episodes, or folds and shuffled batches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from audiofew.audio.reader import read_header
from audiofew.audio.transform import WaveformTransform
from audiofew.datamodules import partition, protocol
from audiofew.datamodules.batches import (
    ShuffledBatches,
    TrainingBatches,
    TrainingEpisodes,
)
from audiofew.datamodules.clips import StoredClips
from audiofew.datamodules.loader import create_loader
from audiofew.datamodules.requirements import DataRequirements
from audiofew.datasets.base import Dataset
from audiofew.episodes.sampler import EpisodeConfig
from audiofew.episodes.scoring import EpisodeProtocol
from audiofew.errors import InputError, format_list
from audiofew.features.store import FeatureStore
from audiofew.utils.hashing import fingerprint_files, hash_json

TRAINING_PARAMETERS = "data.n_way", "data.n_shot", "data.n_query"
TEST_PARAMETERS = "data.test_ways", "data.test_shots", "data.test_queries"
COUNT_PARAMETERS = "episodes_per_epoch", "test_episodes", "val_episodes", "batch_size", "test_shots"
SEED_LIMIT = 2**32  # that of `seed_everything`


class AudioDataModule(LightningDataModule):
    """The options that all datasets share. The feature settings come from the model.

    Args:
        root: The dataset's directory; by default its standard one under `$AUDIOFEW_DATA`.
        download: Download the dataset if that directory is missing or empty.
        val_classes: Validation classes of a few-shot model.
        test_classes: Test classes of a few-shot model.
        split_seed: Assign the classes that are not listed at random, not by the standard split.
        n_way: Classes per training episode; by default ten, or all if there are fewer.
        n_shot: Support clips per class in training.
        n_query: Query clips per class in training.
        turns: Let each clip of an episode take a turn as the query, at no extra encoder pass.
        episodes_per_epoch: Training episodes per epoch, over all devices together.
        test_ways: Ways to validate and test with; by default 5 and 10, as far as they fit.
        test_shots: Shots to validate and test with.
        test_queries: Queries per class in validation and testing; by default 15, or for one's
            own clips as many as the smallest class can spare.
        test_episodes: Episodes per setting for the final metrics.
        val_episodes: Episodes for the validation after each epoch, which uses the largest setting.
        episode_per_clip: End with Chou's protocol: each clip is the only query of one episode.
            It replaces `test_episodes`.
        fold: The test fold of a supervised model.
        val_fold: A fold to validate a supervised model on; without one, the last epoch is kept.
        batch_size: Clips per batch, for models that do not train on episodes.

    Attributes:
        seed: Determines the episodes and crops. If it is None, `setup` takes the seed of torch's
            generator, which `seed_everything` sets.
    """

    dataset_class: ClassVar[type[Dataset]]
    has_noisy_pairs: ClassVar[bool] = False
    adapts_query_count: ClassVar[bool] = False

    def __init__(
        self,
        root: str | None = None,
        download: bool = True,
        val_classes: list[str | int] | None = None,
        test_classes: list[str | int] | None = None,
        split_seed: int | None = None,
        n_way: int | None = None,
        n_shot: int = 5,
        n_query: int = 1,
        turns: bool = True,
        episodes_per_epoch: int = 100,
        test_ways: Sequence[int] | None = None,
        test_shots: Sequence[int] = (1, 5),
        test_queries: int | None = None,
        test_episodes: int = 10_000,
        val_episodes: int = 1_000,
        fold: int = 1,
        val_fold: int | None = None,
        batch_size: int = 50,
        episode_per_clip: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore=["root", "noise_root"])  # no paths in checkpoints
        self.root, self.download = root, download
        self.val_classes, self.test_classes, self.split_seed = val_classes, test_classes, split_seed
        self.n_way, self.n_shot, self.n_query, self.turns = n_way, n_shot, n_query, turns
        self.test_ways, self.test_shots, self.test_queries = test_ways, test_shots, test_queries
        self.test_episodes, self.val_episodes = test_episodes, val_episodes
        self.episode_per_clip = episode_per_clip
        self.fold, self.val_fold = fold, val_fold
        self.episodes_per_epoch, self.batch_size = episodes_per_epoch, batch_size
        for name in COUNT_PARAMETERS:
            value = getattr(self, name)
            if not value or np.min(value) < 1:
                raise InputError(f"{name}={value} is invalid: the minimum is 1.", f"data.{name}")
        self.seed: int | None = None
        self.requirements: DataRequirements | None = None
        self._generator_seed = 0
        self._stage = "fit"
        self._prepared_stage: str | None = None

    def create_dataset(self) -> Dataset:
        return self.dataset_class(self.root)

    def prepare_data(self) -> None:
        """Download the dataset if it is missing."""
        self.create_dataset().prepare(self.download)

    def setup(self, stage: str | None = None) -> None:
        """Record the stage and the seed. The splits are prepared once the requirements are known."""
        self._stage = stage or "fit"
        if torch.initial_seed() < SEED_LIMIT:  # otherwise nobody has seeded the generator
            self._generator_seed = torch.initial_seed()

    def prepare_splits(self, requirements: DataRequirements, stage: str = "fit") -> None:
        """Download, split and check the data, and store its features.

        A model calls this in its `setup`. Without a call, the dataloaders have the defaults of
        `DataRequirements`. Everything that can fail on bad data fails here, before training.
        """
        if self._is_prepared(requirements, stage):
            return
        if stage == "fit" and requirements.needs_noisy_pairs and not self.has_noisy_pairs:
            raise InputError(
                "The Pi-model needs a noisy version of each clip. Use NoiseESC50DataModule, as "
                "config=noise does.",
                "config",
            )
        self._prepared_stage = None
        self.requirements = requirements
        self.dataset = self.create_dataset()
        self.dataset.prepare(self.download)
        self.manifest = self.dataset.manifest()
        if requirements.is_few_shot:
            splitter = partition.ClassSplitter(self.dataset, self.manifest, self.split_seed)
            class_split = splitter.split(self.val_classes, self.test_classes, requirements, stage)
            self.splits = partition.split_by_classes(self.manifest, class_split)
            self._check_episodes(stage == "fit" and requirements.is_episodic)
        else:
            self.splits = partition.split_by_folds(self.manifest, self.fold, self.val_fold)
        self.open_stores(requirements, stage)
        self._texture_stores = {
            store: FeatureStore(requirements.texture, store.clips, store.transforms)
            for store in {self.store, self.train_stores[0]}
            if requirements.texture
        }
        self._prepared_stage = stage

    def _is_prepared(self, requirements: DataRequirements, stage: str) -> bool:
        """Return whether the data is prepared for the same model, for this stage or for training."""
        if self.requirements is None or self._prepared_stage not in (stage, "fit"):
            return False
        is_same_model = requirements.features is self.requirements.features
        if self._prepared_stage != "fit":  # the classes to score depend on the trained ones
            is_same_model &= requirements.trained_classes == self.requirements.trained_classes
        return is_same_model and not requirements.list_differences(self.requirements, True)

    def _get_requirements(self) -> DataRequirements:
        """Return the requirements that the splits are prepared for, preparing them if necessary."""
        if self.requirements is None or self._prepared_stage is None:
            self.prepare_splits(self.requirements or DataRequirements(), self._stage)
        assert self.requirements is not None
        return self.requirements

    def open_stores(self, requirements: DataRequirements, stage: str) -> None:
        """Set `store`, which validation and testing read, and `train_stores`."""
        self.store = self.open_store(requirements)
        self.train_stores = [self.store, *self.open_variant_stores(requirements, stage)]

    def open_variant_stores(
        self, requirements: DataRequirements, stage: str, *transforms: WaveformTransform
    ) -> list[FeatureStore]:
        """Return a store for each of the augmentation's variants, applied after `transforms`."""
        variants = requirements.augment.variants() if stage == "fit" else []
        return [self.open_store(requirements, *transforms, variant) for variant in variants]

    def open_store(
        self, requirements: DataRequirements, *transforms: WaveformTransform
    ) -> FeatureStore:
        clips = [row.clip for row in self.manifest]
        store = FeatureStore(requirements.features, clips, [*self.dataset.transforms, *transforms])
        truncated_rows = np.flatnonzero(store.lengths < 0.95 * np.median(store.lengths) - 1)
        if self.dataset.seconds and len(truncated_rows):
            paths = [self.manifest[row].path for row in truncated_rows]
            raise InputError(
                f"The clips of {self.dataset.name} are equally long, but {len(paths)} are "
                f"truncated:{format_list(paths)}"
            )
        return store

    def _check_episodes(self, trains_on_episodes: bool) -> None:
        if trains_on_episodes:
            sampler = self.splits["train"].sampler
            sampler.check_config(self.get_training_config(), "training", TRAINING_PARAMETERS)
        for split in ("validation", "test"):
            for config in self.get_protocol(split).configs:
                self.splits[split].sampler.check_config(config, split, TEST_PARAMETERS)

    def get_seed(self) -> int:
        return self._generator_seed if self.seed is None else self.seed

    def get_training_config(self) -> EpisodeConfig:
        default_way = max(2, min(protocol.DEFAULT_WAYS[-1], len(self.splits["train"].classes)))
        way = default_way if self.n_way is None else self.n_way
        return EpisodeConfig(way, self.n_shot, self.n_query)

    def get_query_count(self) -> int:
        if self.test_queries is not None:
            return self.test_queries
        if not self.adapts_query_count:
            return protocol.DEFAULT_QUERY_COUNT
        subsets = self.splits["validation"], self.splits["test"]
        return protocol.select_query_count(subsets, self.test_shots)

    def get_protocol(self, split: str) -> EpisodeProtocol:
        class_count = len(self.splits[split].classes)
        ways = sorted(self.test_ways or protocol.DEFAULT_WAYS)
        if split != "test" or not self.test_ways:
            ways = protocol.select_ways(ways, class_count)
        shots = sorted(self.test_shots) if class_count else []
        query_count = self.get_query_count()
        configs = [EpisodeConfig(way, shot, query_count) for way in ways for shot in shots]
        episode_count = None if self.episode_per_clip else self.test_episodes
        return EpisodeProtocol(configs, episode_count, self.val_episodes, self.get_seed())

    def create_training_batches(self) -> TrainingBatches:
        whole_clips = self.create_clips("train")
        device = self.trainer.strategy.root_device if self.trainer else torch.device("cpu")
        arguments = whole_clips, self.train_stores, self.get_seed(), device
        if not whole_clips.requirements.is_episodic:
            return ShuffledBatches(*arguments, self.batch_size)
        config = self.get_training_config()
        return TrainingEpisodes(*arguments, self.episodes_per_epoch, config, self.turns)

    def create_clips(self, split: str, keeps_order: bool = False) -> StoredClips:
        """Return the whole clips of "train", "validation" or "test"."""
        requirements = self._get_requirements()
        is_evaluated = split != "train"
        store = self.store if is_evaluated else self.train_stores[0]
        return StoredClips(
            store,
            self.splits[split],
            requirements,
            self.get_dataset_name(),
            self._texture_stores.get(store),
            protocol=self.get_protocol(split) if is_evaluated else None,
            training_clips=self.create_clips("train") if is_evaluated else None,
            keeps_order=keeps_order,
        )

    def train_dataloader(self) -> DataLoader[Any]:
        return create_loader(self.trainer, self.create_training_batches())

    def val_dataloader(self) -> DataLoader[Any] | list[Any]:
        clips = self.create_clips("validation")
        return create_loader(self.trainer, clips) if len(clips) else []

    def test_dataloader(self) -> DataLoader[Any]:
        return create_loader(self.trainer, self.create_clips("test"))

    def predict_dataloader(self) -> DataLoader[Any]:
        """Return the test clips, in the order of the manifest."""
        return create_loader(self.trainer, self.create_clips("test", keeps_order=True))

    def list_inputs(self) -> list[Path]:
        """Return the tables and the audio directories on which a result depends."""
        return self.dataset.list_inputs()

    def get_dataset_name(self) -> str:
        """Return the dataset's name, which says so if this copy is not the official one."""
        deviation = self.dataset.describe_deviation(self.manifest)
        return self.dataset.name + (f" (altered: {deviation})" if deviation else "")

    def describe(self) -> dict[str, Any]:
        """Return the `data` entry of `results.json`, which decides what a run is compared with."""
        is_few_shot = self._get_requirements().is_few_shot
        content_hash = fingerprint_files(row.path for row in self.manifest)
        description = {
            "dataset": self.get_dataset_name(),
            "fingerprint": hash_json([content_hash, [row[1:] for row in self.manifest]]),
            "audio_rate": read_header(self.manifest[0].path).sample_rate,
            "split": {split: subset.classes for split, subset in self.splits.items()},
        }
        if is_few_shot:
            return description | self._describe_episodes()
        folds = sorted({row.fold for row in self.manifest if row.fold})
        return description | {
            "protocol": self.dataset.get_fold_protocol(folds, self.fold),
            "fold": self.fold,
            "val_fold": self.val_fold,
        }

    def _describe_episodes(self) -> dict[str, Any]:
        class_counts = "/".join(str(len(subset.classes)) for subset in self.splits.values())
        if self.episode_per_clip:
            sizes = {"queries": 1, "episodes": len(self.splits["test"].rows)}
            return {"protocol": class_counts, **sizes, "episode_per_clip": True}
        sizes = {"queries": self.get_query_count(), "episodes": self.test_episodes}
        return {"protocol": class_counts, **sizes}
