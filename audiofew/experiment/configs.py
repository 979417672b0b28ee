"""Finds and reads experiment configs."""

import difflib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from audiofew.errors import InputError
from audiofew.utils.text import read_text

PATH_OPTIONS = {"data.root", "data.download", "data.noise_root"}
"""Options that locate data, and change no result."""

MAX_CONFIG_BYTES = 2_000_000
MAX_CONFIG_VALUES = 500_000
MAX_INCLUDE_DEPTH = 20

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
CONFIG_DIRECTORY = _PACKAGE_DIRECTORY / "experiments"
if not CONFIG_DIRECTORY.is_dir():  # a wheel has it inside the package, a checkout beside it
    CONFIG_DIRECTORY = _PACKAGE_DIRECTORY.parent / "experiments"


class _UniqueKeyLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A safe loader that rejects a duplicate key, of which PyYAML would keep only the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = set()
        for key_node, _ in node.value:
            if not isinstance(key_node, yaml.ScalarNode) or key_node.value == "<<":
                continue
            if (key := self.construct_object(key_node)) in keys:
                problem = f"duplicate key {key_node.value}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
            keys.add(key)
        return super().construct_mapping(node, deep)


def list_shipped_configs() -> dict[str, Path]:
    """Return each config's path by its name, such as `proto_ha` or `sweeps/attention`."""
    paths = sorted(CONFIG_DIRECTORY.rglob("*.yaml"), key=lambda path: (len(path.parts), path.parts))
    return {
        path.relative_to(CONFIG_DIRECTORY).with_suffix("").as_posix(): path
        for path in paths
        if path.parent.name != "wandb"
    }


def find_config(name: str, directory: Path = Path()) -> Path:
    """Return the file `name` in `directory` or the working directory, or else a shipped config."""
    for path in directory / name, Path(os.path.expanduser(name)):
        if os.path.exists(path) and not path.is_dir():
            return path
    by_full_name = list_shipped_configs()
    by_base_name = {
        Path(full_name).name: path for full_name, path in reversed(by_full_name.items())
    }
    if shipped_path := (by_base_name | by_full_name).get(name):
        return shipped_path
    similar_names = difflib.get_close_matches(Path(name).stem, by_base_name, n=1)
    hint = f"Did you mean the name {similar_names[0]}? " if similar_names else ""
    raise InputError(f"There is no config {name}. {hint}`audiofew configs` lists the names.")


def read_yaml(path: Path) -> dict[str, Any]:
    """Return the mapping in a YAML file. A duplicate key is an error."""
    text = read_text(path, MAX_CONFIG_BYTES)
    try:
        content = yaml.load(text, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Replace its tabs and no-break spaces by spaces." if {*"\t\xa0"} & {*text} else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines.")
    _check_expanded_size(content, path)
    return content


def _check_expanded_size(content: dict[str, Any], path: Path) -> None:
    """Refuse aliases that are recursive, or that expand to more than `MAX_CONFIG_VALUES`."""
    values: list[Any] = [content]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > MAX_CONFIG_VALUES:
            raise InputError(f"{path} expands to more than {MAX_CONFIG_VALUES:,} values.")


def flatten_config(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Key a nested config by the options that would set it, such as `model.head.equation`."""
    options: dict[str, Any] = {}
    for key, value in config.items():
        option = prefix if key in ("class_path", "init_args") else f"{prefix}.{key}".lstrip(".")
        options |= flatten_config(value, option) if isinstance(value, dict) else {option: value}
    return options


def format_option_value(value: Any) -> str:
    """Return a value as it is written on the command line."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def resolve_arguments(arguments: Sequence[str]) -> tuple[list[str], list[tuple[str, Any]]]:
    """Prepare a training command's arguments for jsonargparse.

    Returns:
        The arguments, with a path for each config name and JSON for each file that is not UTF-8;
        and every (option, value) that they and their files set, in order.
    """
    resolved_arguments = list(arguments)
    options: list[tuple[str, Any]] = []
    for index, argument in enumerate(arguments):
        flag, separator, value = argument.partition("=")
        if not separator:
            value = "".join(arguments[index + 1 : index + 2])
        if flag in ("--config", "-c") and value and not value.startswith("{"):
            option, path = "", find_config(value)
        elif flag.startswith("--") and _is_yaml_file(flag[2:], value, Path()):
            option, path = flag[2:], Path(value)
        else:
            if flag.startswith("--"):
                options.append((flag[2:], value))
            continue
        paths: list[Path] = []
        config = _read_with_includes(path, option, paths)
        options += flatten_config(config, option).items()
        value = str(path) if all(map(_is_utf8, paths)) else json.dumps(config, default=str)
        if separator:
            resolved_arguments[index] = f"{flag}={value}"
        else:
            resolved_arguments[index + 1] = value
    return resolved_arguments, options


def read_config(path: Path) -> dict[str, Any]:
    """Read a config, with the files that it names inlined."""
    return _read_with_includes(path, "", [])


def _is_yaml_file(option: str, value: object, directory: Path) -> bool:
    is_yaml = isinstance(value, str) and value.endswith((".yaml", ".yml"))
    return is_yaml and option != "name" and os.path.isfile(directory / str(value))


def _is_utf8(path: Path) -> bool:
    """Return whether jsonargparse, which assumes UTF-8, would read the text that we read."""
    return path.read_bytes().splitlines() == read_text(path).encode().splitlines()


def _read_with_includes(
    path: Path, option: str, paths: list[Path], depth: int = 0
) -> dict[str, Any]:
    """Read a config and inline the files that it names, as in `model: my_model.yaml`.

    Each file that is read is appended to `paths`.
    """
    if depth > MAX_INCLUDE_DEPTH:
        raise InputError(f"{path} includes itself.")
    paths.append(path)

    def inline_files(value: Any, option: str) -> Any:
        if isinstance(value, dict):
            return {key: inline_files(v, f"{option}.{key}".lstrip(".")) for key, v in value.items()}
        if _is_yaml_file(option, value, path.parent):
            return _read_with_includes(path.parent / value, option, paths, depth + 1)
        return value

    return inline_files(read_yaml(path), option)
