"""Splits a manifest into training, validation and test subsets."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np

from audiofew.datamodules.requirements import DataRequirements
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, normalize_class_name
from audiofew.datasets.splits import ClassSplit, split_classes
from audiofew.episodes.sampler import EpisodeSampler
from audiofew.errors import InputError

ClassList = Sequence[str | int] | None  # YAML parses a class name such as 7 as a number


class Subset:
    """Some rows of a manifest, with each one's class name and source recording."""

    def __init__(self, rows: np.ndarray, labels: Sequence[str], sources: Sequence[str]) -> None:
        self.rows = rows
        self.labels = labels
        self.sources = sources
        self.sampler = EpisodeSampler(labels, sources)
        self.classes: list[str] = self.sampler.classes.tolist()

    @classmethod
    def from_mask(cls, manifest: Manifest, mask: Sequence[bool]) -> Self:
        rows = np.flatnonzero(mask)
        labels = [manifest[row].label for row in rows]
        return cls(rows, labels, [manifest[row].source for row in rows])


def anonymize_sources(sources: Collection[str]) -> list[str]:
    """Return the sorted, distinct sources, with a hash for each that is not a public Freesound id.

    A source can be a user's file name. Hashed sources pass through unchanged.
    """
    return sorted({_anonymize_source(source) for source in sources})


def _anonymize_source(source: str) -> str:
    if source.startswith(("freesound:", "sha256:")):
        return source
    return "sha256:" + hashlib.sha256(source.encode(errors="surrogateescape")).hexdigest()[:16]


class ClassSplitter:
    """Completes class lists from the dataset's standard split or, with `seed`, at random."""

    def __init__(self, dataset: Dataset, manifest: Manifest, seed: int | None) -> None:
        self.dataset = dataset
        self.classes = sorted({row.label for row in manifest})
        self.seed = seed

    def split(
        self,
        validation_classes: ClassList,
        test_classes: ClassList,
        requirements: DataRequirements,
        stage: str,
    ) -> ClassSplit:
        """Return the configured split or, to evaluate on another dataset, all its unseen classes."""
        class_split = self._complete_split(validation_classes, test_classes)
        scored_classes, other_classes = test_classes, validation_classes
        if stage == "validate":
            scored_classes, other_classes = other_classes, scored_classes
        if stage == "fit" or scored_classes or not self._is_new_dataset(class_split, requirements):
            return class_split
        trained_names = set(map(normalize_class_name, requirements.trained_classes))
        other_names = [str(name) for name in other_classes or ()]
        unseen_classes = [
            name
            for name in self.classes
            if normalize_class_name(name) not in trained_names and name not in other_names
        ]
        if len(unseen_classes) < 2:
            return class_split
        if stage == "validate":
            return self._complete_split(unseen_classes, other_names)
        return self._complete_split(other_names, unseen_classes)

    def _is_new_dataset(self, class_split: ClassSplit, requirements: DataRequirements) -> bool:
        trained_classes = set(requirements.trained_classes)
        if not trained_classes or trained_classes == set(class_split.train):
            return False
        has_same_name = self.dataset.name in requirements.trained_dataset
        return not (has_same_name and trained_classes.issubset(self.classes))

    def _complete_split(self, validation_classes: ClassList, test_classes: ClassList) -> ClassSplit:
        validation_names, test_names = (
            None if names is None else list(map(str, names))
            for names in (validation_classes, test_classes)
        )
        standard_split = self.dataset.class_split if self.seed is None else None
        sizes = self.dataset.get_split_sizes(len(self.classes))
        return split_classes(
            self.classes, sizes, self.seed or 0, validation_names, test_names, standard_split
        )


def split_by_classes(manifest: Manifest, class_split: ClassSplit) -> dict[str, Subset]:
    return {
        split: Subset.from_mask(manifest, [row.label in classes for row in manifest])
        for split, classes in zip(class_split._fields, map(set, class_split), strict=True)
    }


def split_by_folds(
    manifest: Manifest, test_fold: int, validation_fold: int | None
) -> dict[str, Subset]:
    """Hold out one fold for testing, and optionally one for validation. Fold 0 is in no split."""
    folds = sorted({row.fold for row in manifest if row.fold})
    for name, fold in {"fold": test_fold, "val_fold": validation_fold}.items():
        if fold is not None and fold not in folds:
            raise InputError(f"{name}={fold} is invalid: the folds are {folds}.", f"data.{name}")
    training_folds = set(folds) - {test_fold, validation_fold}
    if test_fold == validation_fold or not training_folds:
        raise InputError(
            "`fold` and `val_fold` must differ, and leave a fold to train on.",
            ["data.fold", "data.val_fold"],
        )
    folds_by_split: dict[str, Collection[int | None]] = {
        "train": training_folds,
        "validation": {validation_fold},
        "test": {test_fold},
    }
    return {
        split: Subset.from_mask(manifest, [row.fold in split_folds for row in manifest])
        for split, split_folds in folds_by_split.items()
    }
