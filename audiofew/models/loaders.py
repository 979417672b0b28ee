"""Reads what a model must know about its data from the Trainer's dataloaders."""

from typing import Any

import numpy as np
from pytorch_lightning import Trainer

from audiofew.datamodules import DataRequirements
from audiofew.datamodules.batches import TrainingBatches
from audiofew.datamodules.clips import ClipSource, StoredClips
from audiofew.datamodules.partition import Subset
from audiofew.datamodules.waveforms import WaveformClips
from audiofew.errors import InputError
from audiofew.nn.chain import Chain
from audiofew.nn.heads import Classifier


def get_training_clips(
    trainer: Trainer, chain: Chain, requirements: DataRequirements
) -> ClipSource:
    """Return the whole clips behind the training dataloader."""
    loader = trainer.fit_loop._data_source.dataloader()  # `train_dataloader` is unset in `setup`
    dataset = getattr(loader, "dataset", None)
    if isinstance(dataset, TrainingBatches):
        _check_requirements(dataset.whole_clips, requirements, for_training=True)
        return dataset.whole_clips
    if requirements.needs_noisy_pairs:
        raise InputError("The Pi-model needs the dataloader of a NoiseESC50DataModule.")
    return WaveformClips(loader, chain)


def get_stored_clips(loader: Any, requirements: DataRequirements) -> StoredClips | None:
    """Return the split behind an evaluation dataloader, or None for a dataloader of waveforms."""
    if isinstance(loader, list | tuple) and len(loader) == 1:
        loader = loader[0]
    dataset = getattr(loader, "dataset", None)
    if not isinstance(dataset, StoredClips):
        return None
    _check_requirements(dataset, requirements, for_training=False)
    return dataset


def create_subset(labels: np.ndarray, chain: Chain) -> Subset:
    """Describe the clips of a dataloader of waveforms. Each counts as its own source."""
    classes = dict(enumerate(chain.head.classes)) if isinstance(chain.head, Classifier) else {}
    rows = np.arange(len(labels))
    names = [classes.get(label, str(label)) for label in labels.tolist()]
    return Subset(rows, names, list(map(str, rows)))


def _check_requirements(
    clips: StoredClips, requirements: DataRequirements, for_training: bool
) -> None:
    if differences := requirements.list_differences(clips.requirements, for_training):
        raise InputError(
            f"The dataloader was made for a model that differs in {', '.join(differences)}. Pass "
            "the DataModule to the Trainer, or first call "
            "data.prepare_splits(model.get_data_requirements())."
        )
