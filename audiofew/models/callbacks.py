"""The callbacks that a model adds to its Trainer."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor, nn

from audiofew.datamodules.clips import Clips
from audiofew.errors import InputError
from audiofew.models.schedules import StatelessScheduler
from audiofew.nn.chain import Chain


def attach_callbacks(trainer: Trainer, callbacks: Sequence[Callback]) -> None:
    """Put `callbacks` before the user's, in place of those of an earlier stage or model.

    Those from `configure_callbacks` would be lost if a subclass overrides that hook.
    """
    model_types = TrainingHistory, ScheduleUpdate, BatchNormFreeze, ClosedFormFit
    existing: list[Callback] = trainer.callbacks  # type: ignore[attr-defined]
    existing[:] = [*callbacks, *(item for item in existing if not isinstance(item, model_types))]


class TrainingHistory(Callback):
    """Records each epoch's step count, mean training loss and, if it was validated, accuracy."""

    def __init__(self) -> None:
        self.epochs: list[dict[str, float]] = []
        self.validation_accuracy: float | None = None
        self._losses: list[Tensor] = []

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._losses = []
        self.validation_accuracy = None
        if not trainer.global_step:
            self.epochs = []

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if outputs and "loss" in outputs:
            # Lightning has divided the loss by this count.
            batch_count = trainer.accumulate_grad_batches
            self._losses.append(
                outputs["loss"] if batch_count == 1 else outputs["loss"] * batch_count
            )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._losses:  # a resumed run may first end the epoch that it had saved
            return
        loss = float(trainer.strategy.reduce(torch.stack(self._losses).mean()))
        if not math.isfinite(loss):
            raise InputError("Training diverged: the loss is not finite. Lower `lr`.", "model.lr")
        epoch = {"step": trainer.global_step, "loss": loss}
        if self.validation_accuracy is not None:
            epoch["validation"] = self.validation_accuracy
        self.epochs.append(epoch)
        self._losses = []
        self.validation_accuracy = None


class ScheduleUpdate(Callback):
    """Updates a `StatelessScheduler` once the progress that it reads has changed or been restored."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for scheduler in find_stateless_schedulers(trainer):
            scheduler.step()

    on_train_epoch_start = on_train_start


def find_stateless_schedulers(trainer: Trainer) -> list[StatelessScheduler]:
    """Return the built-in schedulers, which the user or a callback may have replaced."""
    schedulers = (config.scheduler for config in trainer.lr_scheduler_configs)
    return [scheduler for scheduler in schedulers if isinstance(scheduler, StatelessScheduler)]


class BatchNormFreeze(Callback):
    """Keeps every BatchNorm in evaluation mode after `epoch_count` epochs."""

    def __init__(self, epoch_count: int) -> None:
        self.epoch_count = epoch_count

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.current_epoch >= self.epoch_count:
            for module in pl_module.modules():
                if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                    module.eval()


class ClosedFormFit(Callback):
    """Fits the whitening and the like to the embeddings of the whole training clips.

    It does so before each validation that can select a checkpoint, and when training ends.

    Args:
        chain: Embeds the clips.
        clips: The training clips.
        fit_to_embeddings: Receives the embeddings before whitening, and their labels.
        is_checkpoint_eligible: Returns whether the current weights can be selected.
    """

    def __init__(
        self,
        chain: Chain,
        clips: Iterable[Clips],
        fit_to_embeddings: Callable[[Tensor, Tensor], None],
        is_checkpoint_eligible: Callable[[], bool],
    ) -> None:
        self.chain = chain
        self.clips = clips
        self.fit_to_embeddings = fit_to_embeddings
        self.is_checkpoint_eligible = is_checkpoint_eligible
        self._fitted_step: int | None = None
        self._fitted_checksum = 0.0

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking and self.is_checkpoint_eligible():
            self._fit_if_changed(trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._fit_if_changed(trainer)

    @torch.no_grad()
    def _fit_if_changed(self, trainer: Trainer) -> None:
        # Weight averaging changes the encoder without a step.
        weights = self.chain.encoder.state_dict().values()
        checksum = sum(float(weight.cpu().double().sum()) for weight in weights)
        if (trainer.global_step, checksum) != (self._fitted_step, self._fitted_checksum):
            device = trainer.strategy.root_device
            fit_to_clips(self.chain, self.clips, self.fit_to_embeddings, device)
            self._fitted_step, self._fitted_checksum = trainer.global_step, checksum


@torch.no_grad()
def fit_to_clips(
    chain: Chain,
    clips: Iterable[Clips],
    fit_to_embeddings: Callable[[Tensor, Tensor], None],
    device: torch.device,
) -> None:
    """Embed `clips` on `device` in evaluation mode, without whitening, and fit to the result."""
    modes = {module: module.training for module in chain.modules()}
    original_device = chain.mean.device
    chain.eval().to(device)
    embeddings, labels = [], []
    for batch in clips:
        labels.append(batch.labels.cpu())
        batch = move_data_to_device(batch, device)
        inputs = chain.standardize_features(batch.power)
        embeddings.append(chain.embed(inputs, whiten=False, texture=batch.texture))
    fit_to_embeddings(torch.cat(embeddings), torch.cat(labels))
    chain.to(original_device)
    for module, is_training in modes.items():
        module.training = is_training
