"""Learning-rate schedules. They are functions of the training progress, and keep no state."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

WARMUP_FRACTION = 0.1
ANNEALED_FRACTION = 2 / 3  # of a cycle, after which the rate is under a third of its peak
EPOCHS_PER_DECAY = 20
MAX_STAGNANT_EPOCHS = 2


class StatelessScheduler(LRScheduler):
    """Sets each parameter group's rate to its initial value times `get_factor()`.

    It restores nothing from a checkpoint, so a resumed or extended run follows the same function.
    """

    def __init__(self, optimizer: Optimizer, get_factor: Callable[[], float]) -> None:
        self.get_factor = get_factor
        super().__init__(optimizer)

    def step(self, epoch: int | None = None) -> None:
        factor = self.get_factor()
        # A group that was added later keeps its own rate.
        for group, initial_lr in zip(self.optimizer.param_groups, self.base_lrs, strict=False):
            group["lr"] = initial_lr * factor
        self._last_lr = [group["lr"] for group in self.optimizer.param_groups]

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass


def compute_one_cycle_factor(step: int, total_steps: int) -> float:
    """Rise linearly to 1 over the first tenth of the steps, then fall to 0 along a cosine."""
    warmup_factor = (step + 1) / (WARMUP_FRACTION * total_steps)
    annealing_progress = max(0.0, step / total_steps - WARMUP_FRACTION) / (1 - WARMUP_FRACTION)
    return min(warmup_factor, (1 + math.cos(math.pi * annealing_progress)) / 2)


def compute_step_factor(epoch: int) -> float:
    """Divide by ten every twenty epochs."""
    return 0.1 ** (epoch // EPOCHS_PER_DECAY)


def compute_plateau_factor(epoch_losses: Sequence[float]) -> float:
    """Halve whenever the training loss has not reached a new minimum for two epochs."""
    factor = 1.0
    min_loss = math.inf
    stagnant_epochs = 0
    for loss in epoch_losses:
        stagnant_epochs = 0 if loss < min_loss else stagnant_epochs + 1
        min_loss = min(min_loss, loss)
        if stagnant_epochs == MAX_STAGNANT_EPOCHS:
            factor /= 2
            stagnant_epochs = 0
    return factor
