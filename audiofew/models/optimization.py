"""The optimizer and the learning-rate schedule of a model."""

import math
from typing import Any

import torch
from pytorch_lightning import LightningModule

from audiofew.errors import InputError
from audiofew.models import callbacks, schedules


class ScheduledModule(LightningModule):
    """Returns its optimizer and scheduler to Lightning. `BaseTask` documents the parameters."""

    def __init__(self, optimizer: str, lr: float, weight_decay: float, schedule: str) -> None:
        super().__init__()
        for name, value in {"lr": lr, "weight_decay": weight_decay}.items():
            if not value >= 0:
                raise InputError(f"{name}={value} is invalid: the minimum is 0.", f"model.{name}")
        self.optimizer = optimizer
        self.lr = lr
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.history = callbacks.TrainingHistory()
        self._total_steps: float | None = None

    def create_optimizer(self) -> torch.optim.Optimizer:
        """Return the optimizer, to which `configure_optimizers` adds the schedule."""
        options: dict[str, Any] = {"lr": self.lr, "weight_decay": self.weight_decay}
        if self.optimizer == "sgd":
            return torch.optim.SGD(self.parameters(), momentum=0.9, **options)
        optimizer_class = torch.optim.AdamW if self.optimizer == "adamw" else torch.optim.Adam
        # Under mixed precision Lightning cannot clip the gradients of a fused optimizer.
        is_clipped = self._trainer and self.trainer.gradient_clip_val
        is_fused = self.device.type in ("cpu", "cuda") and not is_clipped
        return optimizer_class(self.parameters(), fused=is_fused or None, **options)

    def configure_optimizers(self) -> Any:
        optimizer = self.create_optimizer()
        if self.schedule == "constant" or self._trainer is None:
            return optimizer
        initial_lr = self.lr

        def get_factor() -> float:
            # Lightning's `LearningRateFinder` changes `lr` after this hook.
            return self._compute_lr_factor() * (self.lr / initial_lr if initial_lr else 1)

        scheduler = schedules.StatelessScheduler(optimizer, get_factor)
        interval = "step" if self.schedule == "one_cycle" else "epoch"
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": interval},
        }

    def _compute_lr_factor(self) -> float:
        if self.schedule == "step":
            return schedules.compute_step_factor(self.current_epoch)
        if self.schedule == "plateau":
            return schedules.compute_plateau_factor(
                [epoch["loss"] for epoch in self.history.epochs]
            )
        if self.total_steps == math.inf:
            raise InputError(
                "The one_cycle schedule needs `max_epochs` or `max_steps`.",
                ["trainer.max_epochs", "trainer.max_steps"],
            )
        return schedules.compute_one_cycle_factor(self.global_step, int(self.total_steps))

    @property
    def total_steps(self) -> float:
        """The planned number of optimizer steps, which is infinite if there is no limit."""
        if self._total_steps is None:
            step_count = self._trainer.estimated_stepping_batches if self._trainer else -1
            self._total_steps = math.inf if step_count < 0 else max(1, step_count)
        return self._total_steps

    def is_checkpoint_eligible(self) -> bool:
        """Return whether these weights may be selected. Early in a cycle, a peak is mostly noise."""
        if self.schedule != "one_cycle" or not callbacks.find_stateless_schedulers(self.trainer):
            return True
        return self.global_step > schedules.ANNEALED_FRACTION * self.total_steps
