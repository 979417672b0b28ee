"""Creates the Trainer of a run."""

from collections.abc import Sequence
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins import CheckpointIO
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.utilities import rank_zero_only
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from audiofew.errors import InputError
from audiofew.training import slurm
from audiofew.training.checkpoints import SafeCheckpointIO
from audiofew.training.precision import select_precision

PRECISIONS = "32-true", "16-mixed", "bf16-mixed"


def create_trainer(options: dict[str, Any], callbacks: Sequence[Callback] = ()) -> Trainer:
    """Return a Trainer with the user's `options`, completed by our defaults and `callbacks`."""
    all_callbacks = [*to_list(options.get("callbacks")), *callbacks]
    plugins = to_list(options.get("plugins"))
    if not any(isinstance(plugin, CheckpointIO) for plugin in plugins):
        plugins.append(SafeCheckpointIO())
    accelerator = options.get("accelerator")
    default_precision = select_precision(accelerator if isinstance(accelerator, str) else "auto")
    options = options | {
        "precision": options.get("precision") or default_precision,
        "enable_checkpointing": bool(all_callbacks),
    }

    def instantiate(environment: ClusterEnvironment | None) -> Trainer:
        lists: dict[str, Any] = {
            "callbacks": [*all_callbacks],
            "plugins": [*plugins, *to_list(environment)],
        }
        try:
            return Trainer(**options | lists)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise InputError(f"A `trainer` option is invalid: {error}", "trainer") from None

    has_environment = any(isinstance(plugin, ClusterEnvironment) for plugin in plugins)
    if has_environment or not isinstance(options.get("strategy", "auto"), str):
        trainer = instantiate(None)
    else:
        trainer = instantiate(LightningEnvironment())  # which resolves the number of devices
        process_count = trainer.num_devices * trainer.num_nodes
        environment = slurm.select_environment(process_count, trainer.num_nodes)
        if not isinstance(environment, LightningEnvironment):
            trainer = instantiate(environment)
    # On import, Lightning took this from SLURM_PROCID, even for a run with one device.
    rank_zero_only.rank = trainer.global_rank  # type: ignore[attr-defined]
    _check_trainer(trainer)
    return trainer


def to_list(value: Any) -> list[Any]:
    """Convert an option that is None, one item or a list to a new list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list) else [value]


def _check_trainer(trainer: Trainer) -> None:
    if trainer.precision not in PRECISIONS:
        raise InputError(
            f"`precision` must be one of {', '.join(PRECISIONS)}.", "trainer.precision"
        )
    is_spawning = getattr(trainer.strategy, "_start_method", "popen") != "popen"
    if trainer.overfit_batches or is_spawning:  # type: ignore[attr-defined]
        message = "`overfit_batches` and spawning strategies are not supported."
        raise InputError(message, "trainer.overfit_batches")
