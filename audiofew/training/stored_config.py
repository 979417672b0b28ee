"""The config that checkpoints and results hold, and the check before one is parsed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from audiofew.errors import InputError
from audiofew.experiment.configs import PATH_OPTIONS, flatten_config, read_yaml
from audiofew.models.checkpoint import hide_absolute_paths

TRAINER_KEYS = (
    *("max_epochs", "max_steps", "limit_train_batches", "accumulate_grad_batches"),
    *("gradient_clip_val", "gradient_clip_algorithm", "check_val_every_n_epoch"),
)
TEXT_OPTIONS = {"name", "data.root", "data.noise_root", "data.val_classes", "data.test_classes"}


def select_stored_options(config: dict[str, Any]) -> dict[str, Any]:
    """Keep what determines a result, with built-in classes under their stable short names."""
    trainer_options = {key: config["trainer"][key] for key in TRAINER_KEYS}
    sections = {key: config[key] for key in ("name", "seed_everything", "model", "data")}
    if initial_model_path := config.get("init_from"):  # whose directory differs between seeds
        sections["init_from"] = f".../{Path(initial_model_path).name}"
    return shorten_class_paths(sections | {"trainer": trainer_options})


def shorten_class_paths(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    shortened = {key: shorten_class_paths(value) for key, value in config.items()}
    if shortened.get("class_path", "").startswith("audiofew."):
        shortened["class_path"] = shortened["class_path"].rpartition(".")[2]
    return shortened


def collect_named_classes(options: Sequence[tuple[str, Any]]) -> set[str]:
    """Return the classes and pretrained encoders that `options` name. A file name is neither."""
    texts = [
        str(value)
        for option, value in options
        if option.startswith(("model", "data", "trainer")) and not option.endswith(("root", "_dir"))
    ]
    sources = {str(value) for option, value in options if option.endswith(".source")}
    dotted_names = re.findall(r"\b[^\W\d]\w*(?:\.\w+)+", " ".join(texts))
    return {*sources, *map(hide_absolute_paths, sources), *dotted_names}


def sanitize_config(config: dict[str, Any], named_classes: set[str], path: Path) -> dict[str, Any]:
    """Return the config of the checkpoint at `path`, unless parsing it could import or open anything.

    The parser imports any dotted name, reads any text as YAML, and opens any value that names a
    file. So outside `TEXT_OPTIONS`, only `named_classes` and words that name no file are accepted.
    """
    try:
        stored_options = select_stored_options(config)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged: its config is incomplete.") from None
    stored_options.pop("init_from", None)  # only the user names files to open
    _check_value(stored_options, "", named_classes, path)
    if isinstance(stored_options["data"], dict):
        _restore_data_paths(stored_options["data"].get("init_args", {}), path)
    return stored_options


def _check_value(value: Any, option: str, named_classes: set[str], path: Path) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            if not (isinstance(key, str) and key.isidentifier()) or key == "dict_kwargs":
                raise InputError(f"{path} holds an option that cannot be trusted: {key}")
            if key in ("class_path", "init_args"):
                _check_value(item, option, named_classes, path)
            elif (inner_option := f"{option}.{key}".lstrip(".")) not in TEXT_OPTIONS:
                _check_value(item, inner_option, named_classes, path)
    elif isinstance(value, list | tuple):
        for item in value:
            _check_value(item, option, named_classes, path)
    elif isinstance(value, str):
        is_plain_word = re.fullmatch(r"\w+", value) and not os.path.isfile(value)
        if not is_plain_word and value not in named_classes:
            raise InputError(
                f"{path} sets `{option.rpartition('.')[2]}` to {value}, which is not part of "
                "audiofew. If you trust it, name it yourself, in an option or a config.",
                option,
            )


def _restore_data_paths(data_options: dict[str, Any], checkpoint_path: Path) -> None:
    """Take the absolute paths, which a checkpoint omits, from its run's `config.yaml`."""
    config_path = checkpoint_path.absolute().parent.parent / "config.yaml"
    for name in ("root", "noise_root"):
        if str(data_options.get(name)).startswith(".../") and config_path.is_file():
            run_path = flatten_config(read_yaml(config_path)).get(f"data.{name}")
            if hide_absolute_paths(run_path) == data_options[name]:
                data_options[name] = run_path
    if not os.path.exists(os.path.expanduser(str(data_options.get("root")))):
        data_options.pop("root", None)  # never download into another machine's directory


def list_changes(saved_config: dict[str, Any], config: dict[str, Any]) -> dict[str, str]:
    """Describe each option that differs, except for paths and options that `saved_config` predates."""
    saved = flatten_config(hide_absolute_paths(saved_config))
    current = flatten_config(hide_absolute_paths(config))
    return {
        option: f"{option} was {saved[option]}, and is now {current.get(option)}"
        for option in sorted(saved.keys() - PATH_OPTIONS - {"name"})
        if saved[option] != current.get(option)
    }
