"""Reconstructs a model's constructor arguments from a checkpoint, without importing anything."""

import logging
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning.core.saving import load_hparams_from_tags_csv, load_hparams_from_yaml
from torch import nn

from audiofew.component import Component
from audiofew.errors import InputError

REJECTED_ARGUMENT = re.compile(r"(?:multiple values for|unexpected) (?:keyword )?argument '(\w+)'")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ComponentFactory:
    """Rebuilds a described component. Its positional arguments replace the description's first."""

    description: dict[str, Any]

    def __call__(self, *arguments: Any) -> Any:
        names = [name for name in self.description if name != "name"]
        return Component.rebuild(self.description | dict(zip(names, arguments, strict=False)))


def collect_arguments(
    checkpoint: dict[str, Any], hparams_file: Path | str | None
) -> dict[str, Any]:
    """Return the saved hyperparameters, with a factory for each saved component."""
    metadata = checkpoint["audiofew"]
    if metadata["format"] == 1:
        hyperparameters, training_components = _read_format_1_config(metadata)
    else:
        hyperparameters = checkpoint.get("hyper_parameters", {})
        training_components = metadata["training_parts"]
    if hparams_file is not None:
        is_csv = Path(hparams_file).suffix.lower() == ".csv"
        read_file = load_hparams_from_tags_csv if is_csv else load_hparams_from_yaml
        hyperparameters = read_file(hparams_file)
    arguments = {name: value for name, value in hyperparameters.items() if name[0] != "_"}
    skipped_slots = metadata.get("unserializable", ())  # the caller has to pass those again
    for slot, description in training_components.items():
        if slot in skipped_slots:
            logger.warning(f"The checkpoint cannot restore `{slot}`: its arguments are not plain.")
            continue
        try:
            with torch.random.fork_rng(devices=[]):
                Component.rebuild(description)
        except InputError as error:  # inference does not need it
            logger.warning(f"Using the default `{slot}`, not the checkpoint's. {error}")
        else:
            arguments[slot] = ComponentFactory(description)
    for slot, description in metadata["parts"].items():
        if slot not in skipped_slots:
            arguments[slot] = ComponentFactory(description)
    return arguments


def _read_format_1_config(metadata: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the hyperparameters and training components, which only a run's config recorded."""
    options = metadata.get("config", {}).get("model", {}).get("init_args", {})
    hyperparameters = {
        name: value for name, value in options.items() if not isinstance(value, dict)
    }
    leading_arguments: dict[str, Any] = {"augment": {}, "pretext": {"channels": 1, "classes": 1}}
    components = {
        slot: {"name": options[slot]["class_path"], **leading, **options[slot].get("init_args", {})}
        for slot, leading in leading_arguments.items()
        if isinstance(options.get(slot), dict)
    }
    return hyperparameters, components


def construct_model[Model](
    model_class: Callable[..., Model], saved_arguments: dict[str, Any], overrides: dict[str, Any]
) -> Model:
    """Call `model_class` with `overrides`, and with those `saved_arguments` that it accepts.

    The saved ones include what a subclass passes to its base class itself. With `**options` in
    between, no signature shows which those are; only the constructor's `TypeError` does.
    """
    arguments = saved_arguments | overrides
    while True:
        try:
            return model_class(**arguments)
        except TypeError as error:
            match = REJECTED_ARGUMENT.search(str(error))
            if not match or match[1] in overrides or match[1] not in arguments:
                raise
            del arguments[match[1]]


def load_weights(model: nn.Module, checkpoint: dict[str, Any], strict: bool) -> None:
    """Load the state dict, and move `model` to the device to which the checkpoint was mapped."""
    state, metadata = checkpoint["state_dict"], checkpoint["audiofew"]
    device = next(iter(state.values())).device
    if metadata["format"] == 1 and "config" not in metadata:  # its pretext task is not described
        state = {key: value for key, value in state.items() if not key.startswith("pretext.")}
        state |= {k: v for k, v in model.state_dict().items() if k.startswith("pretext.")}
    keys = model.load_state_dict(state, strict)
    if keys.missing_keys or keys.unexpected_keys:
        warnings.warn(
            f"The checkpoint lacks the keys {keys.missing_keys}, and has the unexpected keys "
            f"{keys.unexpected_keys}.",
            stacklevel=3,
        )
    model.to(device)
