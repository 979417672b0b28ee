"""Keeps a run's best and last checkpoints, and its metrics file, up to date."""

import io
import logging
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from audiofew.experiment.results import Results
from audiofew.models.checkpoint import hide_absolute_paths, read_checkpoint, read_training_record
from audiofew.utils.filesystem import write_atomically
from audiofew.utils.hashing import hash_json

BEST_CHECKPOINT = Path("checkpoints/best.ckpt")
LAST_CHECKPOINT = Path("checkpoints/last.ckpt")

logger = logging.getLogger(__name__)


def hash_inputs(run: Results) -> str:
    """Hash what a run reads besides its config: its data, initial model and own code."""
    noise_fingerprint = run["data"].get("noise", {}).get("fingerprint")
    fingerprints = [run["data"]["fingerprint"], noise_fingerprint, run.get("own_code")]
    if "initial_model" in run:
        fingerprints.append(run["initial_model"])
    return hash_json(fingerprints)


class SafeCheckpointIO(TorchCheckpointIO):
    """Writes atomically, and reads only weights and plain values."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        buffer = io.BytesIO()
        torch.save(checkpoint, buffer)
        write_atomically(Path(path), buffer.getvalue())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_checkpoint(path)


class RunCheckpoint(Checkpoint):
    """Saves at the start and after each epoch, which are the points that resume exactly.

    `ModelCheckpoint` cannot take its place: it writes absolute paths into the checkpoint, forgets
    the best score if the directory has moved, and saves nothing before the first step. `Timer`
    does not measure CPU time.
    """

    def __init__(self, directory: Path, run: Results) -> None:
        self.directory = directory
        self.metadata = {"config": run["config"], "inputs": hash_inputs(run)}
        self.best: dict[str, Any] = {"epoch": None, "accuracy": None}
        self.elapsed = {"fit_seconds": 0.0, "cpu_seconds": 0.0}
        self._epoch_count = 0
        self._clocks = _read_clocks()

    def restore(self, checkpoint_path: Path, is_rank_zero: bool) -> None:
        """Continue an earlier run's time and, if it is beside `checkpoint_path`, best checkpoint."""
        saved = read_checkpoint(checkpoint_path)["audiofew"]
        self.elapsed = saved.get("spent", self.elapsed)
        # A run whose length has changed had another schedule than its config says.
        saved_trainer_options = saved.get("config", {}).get("trainer")
        if saved.get("extended") or saved_trainer_options != self.metadata["config"]["trainer"]:
            self.metadata["extended"] = True
        best_path = checkpoint_path.with_name(BEST_CHECKPOINT.name)
        if best_path.exists() and "best" in saved:
            self.best = saved["best"]
            if is_rank_zero:
                self._copy_best_checkpoint(best_path)

    def _copy_best_checkpoint(self, path: Path) -> None:
        checkpoint = read_checkpoint(path)
        metadata = checkpoint["audiofew"]
        metadata["trained_on"] = read_training_record(metadata)  # format 1 has names and paths
        if "config" in metadata:
            metadata["config"] = hide_absolute_paths(metadata["config"])
        SafeCheckpointIO().save_checkpoint(checkpoint, self.directory / BEST_CHECKPOINT)

    def setup(self, trainer: Trainer, model: Any, stage: str) -> None:
        self.directory = trainer.strategy.broadcast(self.directory)

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        self._clocks = _read_clocks()
        self._epoch_count = len(model.history.epochs)
        if not trainer.global_step:
            self._save_checkpoint(trainer, LAST_CHECKPOINT)

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        epochs = model.history.epochs
        if len(epochs) == self._epoch_count:
            return
        self._epoch_count = len(epochs)
        previous_clocks, self._clocks = self._clocks, _read_clocks()
        for key, seconds in self._clocks.items():
            self.elapsed[key] += seconds - previous_clocks[key]
        accuracy = epochs[-1].get("validation")
        is_candidate = accuracy is not None and model.is_checkpoint_eligible()
        if is_candidate and accuracy >= (self.best["accuracy"] or 0):
            self.best = {"epoch": self._epoch_count, "accuracy": accuracy}
            self._save_checkpoint(trainer, BEST_CHECKPOINT)
        self._save_checkpoint(trainer, LAST_CHECKPOINT)
        if trainer.is_global_zero:
            table = pd.DataFrame(epochs, index=range(1, len(epochs) + 1))
            write_atomically(self.directory / "metrics.csv", table.to_csv(index_label="epoch"))
            validation = "" if accuracy is None else f", validation {accuracy:.1%}"
            logger.info(
                f"Epoch {len(epochs)}, step {trainer.global_step}/{model.total_steps}: loss "
                f"{epochs[-1]['loss']:.3f}{validation}, {self.elapsed['fit_seconds']:.0f} s"
            )

    def finish(self, trainer: Trainer, model: Any) -> dict[str, Any]:
        """Ensure that a best checkpoint exists, and return the training's entries of the results."""
        if self.best["accuracy"] is None:  # nothing was validated, so keep the last epoch
            self.best["epoch"] = len(model.history.epochs)
            self._save_checkpoint(trainer, BEST_CHECKPOINT)
        return {key: round(seconds, 1) for key, seconds in self.elapsed.items()} | {
            "steps": trainer.global_step,
            "chosen_epoch": self.best["epoch"],
            "extended": self.metadata.get("extended", False),
            "trained_devices": trainer.world_size,
            "history": model.history.epochs,
        }

    def _save_checkpoint(self, trainer: Trainer, name: Path) -> None:
        trainer.save_checkpoint(self.directory / name, weights_only=False)

    def on_save_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        metadata = checkpoint.setdefault("audiofew", {})
        metadata.update(self.metadata, best=self.best, spent=self.elapsed)


def _read_clocks() -> dict[str, float]:
    return {"fit_seconds": time.perf_counter(), "cpu_seconds": time.process_time()}
