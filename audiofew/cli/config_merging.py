"""Lets options survive a change of class, so that `--config noise` keeps an earlier `--data.n_way`.

jsonargparse discards them, unless each class is given with its `keep` mode. That mode keeps what
was set and the new class accepts, and gives the rest the new class's own defaults.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from audiofew.experiment.configs import read_config
from audiofew.models.base import COMPONENT_PARAMETERS

CLASS_OPTIONS = {"model", "data", *(f"model.{name}" for name in COMPONENT_PARAMETERS)}


def mark_classes_to_keep_options(arguments: Sequence[str]) -> list[str]:
    """Return `arguments`, whose configs must be paths or JSON, with every class in `keep` mode."""
    marked: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        option, separator, value = argument.partition("=")
        is_config = option in ("--config", "-c")
        is_class = option.startswith("--") and option[2:].replace(".init_args", "") in CLASS_OPTIONS
        if (is_config or is_class) and not separator:
            value = next(remaining, "")
        if is_config and value:
            marked.append(f"--config={_mark_config(value)}")
        elif is_class and value:
            marked.append(f"{option}={value}" if value == "null" else f"{option}:keep={value}")
        else:
            marked.append(argument)
    return marked


def _mark_config(path_or_json: str) -> str:
    try:
        is_inline = path_or_json.startswith("{")
        config = yaml.safe_load(path_or_json) if is_inline else read_config(Path(path_or_json))
    except yaml.YAMLError:
        return path_or_json  # the parser reports it
    return json.dumps(_mark_value(config, ""), default=str)


def _mark_value(value: Any, option: str) -> Any:
    if isinstance(value, str) and option in CLASS_OPTIONS:
        value = {"class_path": value}
    if not isinstance(value, dict):
        return value
    marked = {}
    for key, item in value.items():
        inner_option = f"{option}.{key}".replace(".init_args", "").lstrip(".")
        marked[key] = _mark_value(item, inner_option)
    if option in CLASS_OPTIONS and "class_path" in marked:
        marked.setdefault("prior_init_args", "keep")
    return marked
