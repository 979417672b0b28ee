"""The `audiofew` entry of a Lightning checkpoint. Reading a checkpoint runs none of its code."""

import os
from pathlib import Path
from typing import IO, Any

import torch
from torch import nn

from audiofew.component import Component, complete_description
from audiofew.datamodules.partition import anonymize_sources
from audiofew.errors import InputError, format_list
from audiofew.nn.chain import Chain
from audiofew.nn.heads import Classifier

FORMAT = 2
"""Format 1 has no hyperparameters or scheduler, and holds file names and absolute paths."""


def read_checkpoint(
    path: Path | str | IO[bytes], map_location: Any = "cpu", weights_only: bool = True
) -> dict[str, Any]:
    """Return the checkpoint, whose `audiofew` entry describes the model."""
    if isinstance(path, str | os.PathLike) and not os.path.isfile(path):
        raise InputError(f"There is no checkpoint at {path}. A run keeps them in checkpoints/.")
    try:
        checkpoint = torch.load(path, map_location=map_location, weights_only=weights_only)
        is_newer = checkpoint["audiofew"]["format"] > FORMAT
    except Exception:  # the unpickler raises almost anything on a damaged file
        raise InputError(
            f"{path} is damaged, holds more than weights and plain values, or is not one of "
            "audiofew's checkpoints."
        ) from None
    if is_newer:
        raise InputError(f"{path} was written by a newer audiofew. Upgrade to open it.")
    return checkpoint


def read_training_record(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return `Chain.trained_on` from a checkpoint's `audiofew` entry, without file names."""
    record = metadata["trained_on"]
    return record | {"sources": anonymize_sources(record["sources"])} if record else {}


def hide_absolute_paths(config: Any) -> Any:
    """Replace each absolute path among the values of `config` by ".../" and its last component."""
    if isinstance(config, dict):
        return {key: hide_absolute_paths(value) for key, value in config.items()}
    if isinstance(config, str) and os.path.isabs(config):
        return f".../{Path(config).name}"
    return config


def is_plain(value: Any) -> bool:
    """Return whether `value` can be loaded with `weights_only`."""
    if type(value) is dict:
        return all(map(is_plain, value.items()))
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def remove_unsafe_hyperparameters(checkpoint: dict[str, Any]) -> None:
    """Drop the hyperparameters that only unpickling could restore, such as a subclass's modules."""
    for key in checkpoint.keys() & {"hyper_parameters", "datamodule_hyper_parameters"}:
        checkpoint[key] = {
            name: value for name, value in checkpoint[key].items() if is_plain(value)
        }


def describe_training_components(model: nn.Module) -> dict[str, Any]:
    """Describe the components outside the chain: the augmentation, and any pretext task."""
    components = {slot: getattr(model, slot, None) for slot in ("augment", "pretext")}
    return {
        slot: item.describe() for slot, item in components.items() if isinstance(item, Component)
    }


def list_unserializable_slots(model: nn.Module, chain: Chain) -> list[str]:
    """Return the components that cannot be rebuilt, as some argument is not a plain value."""
    return [
        slot
        for slot, module in (*model.named_children(), *chain.named_children())
        if isinstance(module, Component) and module.find_unserializable_arguments()
    ]


def is_same_component(saved: dict[str, Any] | None, current: dict[str, Any] | None) -> bool:
    """Compare two descriptions. An argument that `saved` predates counts as its default."""
    if not saved or not current or saved["name"] != current["name"]:
        return saved == current
    return complete_description(saved) == current


def match_components(checkpoint: dict[str, Any], chain: Chain, may_replace_head: bool) -> None:
    """Raise an `InputError` unless `chain` has the checkpoint's components.

    With `may_replace_head`, a few-shot head without weights may stand in for the saved one, whose
    entries in the state dict are then replaced.
    """
    saved, current = dict(checkpoint["audiofew"]["parts"]), chain.describe()
    is_weightless = not isinstance(chain.head, Classifier) and not list(chain.head.parameters())
    if may_replace_head and is_weightless and not is_same_component(saved["head"], current["head"]):
        saved["head"] = current["head"]
        state, prefix = checkpoint["state_dict"], "chain.head."
        for key in [key for key in state if key.startswith(prefix)]:
            del state[key]
        state.update(chain.head.state_dict(prefix=prefix))
    differences = [
        f"{slot}: {saved.get(slot)}, not {current.get(slot)}"
        for slot in saved | current
        if not is_same_component(saved.get(slot), current.get(slot))
    ]
    if differences:
        raise InputError(f"The checkpoint's model has other components:{format_list(differences)}")
