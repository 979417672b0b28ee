"""Saves a model's description in its checkpoints, and restores the model from them."""

from pathlib import Path
from typing import IO, Any, Self

from audiofew.models import checkpoint as checkpoints
from audiofew.models import loading
from audiofew.models.optimization import ScheduledModule
from audiofew.nn.chain import Chain


class PersistentModule(ScheduledModule):
    """Implements Lightning's checkpoint hooks for a model with a `chain`."""

    chain: Chain

    def set_training_classes(self, classes: list[str]) -> None:
        """Create any layer whose size depends on the training classes."""

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoints.remove_unsafe_hyperparameters(checkpoint)
        checkpoint.setdefault("audiofew", {}).update(
            format=checkpoints.FORMAT,
            parts=self.chain.describe(),
            training_parts=checkpoints.describe_training_components(self),
            unserializable=checkpoints.list_unserializable_slots(self, self.chain),
            trained_on=self.chain.trained_on,
            history=self.history.epochs,
        )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        metadata = checkpoint["audiofew"]
        trained_on = checkpoints.read_training_record(metadata)
        if trained_on and trained_on["classes"] != self.chain.trained_on.get("classes"):
            self.set_training_classes(trained_on["classes"])
        is_resuming = self._trainer is not None and self.trainer.state.fn == "fit"
        checkpoints.match_components(checkpoint, self.chain, may_replace_head=not is_resuming)
        self.chain.trained_on = trained_on
        self.history.epochs = list(metadata["history"])

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls,
        checkpoint_path: Path | str | IO[bytes],
        map_location: Any = None,
        hparams_file: Path | str | None = None,
        strict: bool | None = None,
        weights_only: bool | None = None,
        **overrides: Any,
    ) -> Self:
        """Return the saved model in evaluation mode. The parameters are Lightning's.

        By default the model is on the CPU, and no code from the file runs.
        """
        is_safe = weights_only is not False
        checkpoint = checkpoints.read_checkpoint(checkpoint_path, map_location or "cpu", is_safe)
        model = loading.construct_model(
            cls, loading.collect_arguments(checkpoint, hparams_file), overrides
        )
        model.on_load_checkpoint(checkpoint)
        loading.load_weights(model, checkpoint, model.strict_loading if strict is None else strict)
        return model.eval()
