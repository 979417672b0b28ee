"""Expands a sweep file into jobs, and archives the runs whose inputs have changed."""

import itertools
import logging
import math
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from audiofew.errors import InputError, format_list
from audiofew.experiment.configs import (
    find_config,
    flatten_config,
    format_option_value,
    read_yaml,
    resolve_arguments,
)
from audiofew.experiment.inputs import fingerprint_input, read_recorded_inputs
from audiofew.experiment.results import MODEL_FILE, RESULTS_FILE
from audiofew.utils.filesystem import get_data_directory, write_atomically
from audiofew.utils.hashing import hash_json
from audiofew.version import __version__

SWEEP_KEYS = "configs", "overlays", "options", "grid", "seeds", "folds"
RESERVED_OPTIONS = "seed_everything", "name", "output", "ckpt_path"
MAX_RUN_COUNT = 100_000
JOB_KEY_FILE = ".job"
INIT_OPTION = "--init_from="

type Step = str | dict[str, Any]
"""A config's name or path, or options."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One run of a sweep.

    Attributes:
        title: The variant, the seed and the fold.
        directory: The run's output directory.
        arguments: The arguments of `audiofew fit`.
        key: A hash of the options that the arguments and their configs set.
        stage: The number of runs that precede it, each of which is the next one's `init_from`.
    """

    title: str
    directory: Path
    arguments: list[str]
    key: str
    stage: int = 0

    @property
    def log(self) -> Path:
        return self.directory.with_suffix(".log")

    @property
    def is_finished(self) -> bool:
        return (self.directory / RESULTS_FILE).exists()


def plan_sweep(
    path: Path,
    output_directory: Path,
    extra_arguments: Sequence[str] = (),
    seeds: Sequence[int] = (),
    only: Sequence[str] = (),
) -> list[Job]:
    """Return the jobs of configs x grid x seeds x folds, ordered by seed.

    Args:
        path: The sweep file.
        output_directory: The parent of the variants' directories.
        extra_arguments: Arguments for every run.
        seeds: If given, they replace the file's.
        only: If given, the names of the variants to keep, along with those that they start from.
    """
    sweep = read_yaml(path)
    if unknown_keys := [key for key in sweep if key not in SWEEP_KEYS]:
        raise InputError(
            f"{path} has the unknown key {unknown_keys[0]}. The keys are {', '.join(SWEEP_KEYS)}."
        )
    seeds = list(dict.fromkeys(seeds)) or _get_integers(sweep, "seeds", path) or [0]
    folds: Sequence[int | None] = _get_integers(sweep, "folds", path) or [None]
    variants = _expand_variants(sweep, path, runs_per_variant=len(seeds) * len(folds))
    if unknown_names := [name for name in only if name not in variants]:
        raise InputError(
            f"only={unknown_names[0]} is no variant of {path}. They are:{format_list(variants)}",
            parameter="only",
        )
    directory_names = _get_directory_names(list(variants))
    ancestors = _find_ancestors(variants, path)
    selected_names = {*only, *(ancestor for name in only for ancestor in ancestors[name])}
    variants = {
        name: [*arguments, *extra_arguments]
        for name, arguments in variants.items()
        if not only or name in selected_names
    }
    variant_options = {
        name: resolve_arguments(arguments)[1] for name, arguments in variants.items()
    }

    jobs = []
    for seed, fold, name in itertools.product(seeds, folds, variants):
        run_name, run_options = f"seed{seed}", [("seed_everything", str(seed))]
        if fold is not None:
            run_name += f"-fold{fold}"
            run_options.append(("data.fold", str(fold)))
        directory = output_directory.absolute() / directory_names[name] / run_name
        arguments = [*variants[name], *(f"--{option}={value}" for option, value in run_options)]
        if ancestors[name]:
            parent = ancestors[name][0]
            model_path = (
                output_directory.absolute() / directory_names[parent] / run_name / MODEL_FILE
            )
            arguments[arguments.index(INIT_OPTION + parent)] = f"{INIT_OPTION}{model_path}"
        arguments.append(f"--output={directory}")
        key = _hash_options([*variant_options[name], *run_options])
        jobs.append(Job(f"{name}, {run_name}", directory, arguments, key, len(ancestors[name])))
    return jobs


def _find_ancestors(variants: dict[str, list[str]], path: Path) -> dict[str, list[str]]:
    """Map each variant to the one that its `init_from` names, followed by that one's ancestors."""
    ancestors: dict[str, list[str]] = {}
    for name, arguments in variants.items():
        ancestors[name] = []
        for parent in (a.removeprefix(INIT_OPTION) for a in arguments if a.startswith(INIT_OPTION)):
            if parent == name or parent not in ancestors:
                raise InputError(
                    f"{path}: the variant {name} has init_from={parent}, which is not the name of "
                    "an earlier variant."
                )
            ancestors[name] = [parent, *ancestors[parent]]
    return ancestors


def _expand_variants(
    sweep: dict[str, Any], path: Path, runs_per_variant: int
) -> dict[str, list[str]]:
    """Return each variant's arguments by its name."""
    entries = _get_entries(sweep, path)
    grid = sweep.get("grid") or {}
    if not isinstance(grid, dict) or not all(v and isinstance(v, list) for v in grid.values()):
        raise InputError(f"{path}: `grid` maps each option to a list of values.")
    if len(entries) * math.prod(map(len, grid.values())) * runs_per_variant > MAX_RUN_COUNT:
        raise InputError(f"{path} describes more than {MAX_RUN_COUNT:,} runs.")
    shared_steps = [
        *_parse_steps(sweep.get("overlays"), "`overlays`", path),
        *_parse_steps(sweep.get("options"), "`options`", path),
    ]

    variants = {}
    for entry_name, entry_steps in entries:
        steps = [*entry_steps, *shared_steps]
        config_paths = [find_config(step, path.parent) for step in steps if isinstance(step, str)]
        config_arguments = [f"--config={config_path.absolute()}" for config_path in config_paths]
        option_steps = [step for step in steps if isinstance(step, dict)]
        for values in itertools.product(*grid.values()):
            grid_point = dict(zip(grid, values, strict=True))
            name_suffix = f" {_format_options(grid_point)}" if grid else ""
            name = entry_name + name_suffix
            if name in variants:
                raise InputError(
                    f"{path} has two variants of one name, {name}. Give `configs` as `name: config` "
                    "lines, and each value of the grid once."
                )
            option_arguments = [
                argument + name_suffix if argument.startswith(INIT_OPTION) else argument
                for argument in _create_option_arguments([*option_steps, grid_point], path)
            ]
            variants[name] = [*config_arguments, *option_arguments, f"--name={name}"]
    return variants


def _get_entries(sweep: dict[str, Any], path: Path) -> list[tuple[str, list[Step]]]:
    """Return the name and the steps of each entry of `configs`."""
    if not (configs := sweep.get("configs")):
        raise InputError(f"{path} needs `configs`: a list of configs, or `name: config` lines.")
    is_named = isinstance(configs, dict)
    entries = []
    for key, value in configs.items() if is_named else enumerate(_to_list(configs), start=1):
        steps = _parse_steps(value, f"the variant {key}", path)
        if not any(steps):
            raise InputError(f"{path}: the variant {key} is empty. Name its config, or remove it.")
        step_names = [Path(s).stem if isinstance(s, str) else _format_options(s) for s in steps]
        entries.append((str(key) if is_named else " + ".join(step_names), steps))
    return entries


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _parse_steps(value: Any, description: str, path: Path) -> list[Step]:
    steps = _to_list(value)
    if not all(isinstance(step, str | dict) for step in steps):
        raise InputError(f"{path}: {description} must hold config names and `option: value` pairs.")
    return steps


def _create_option_arguments(steps: Sequence[dict[str, Any]], path: Path) -> list[str]:
    options = {
        option.lstrip("-"): value
        for step in steps
        for option, value in flatten_config(step).items()
    }
    if reserved_options := [option for option in options if option in RESERVED_OPTIONS]:
        raise InputError(f"{path} sets {reserved_options[0]}, which the sweep sets for each run.")
    return [f"--{option}={format_option_value(value)}" for option, value in options.items()]


def _get_integers(sweep: dict[str, Any], key: str, path: Path) -> list[int]:
    values = sweep.get(key, [])
    if not isinstance(values, list) or any(type(value) is not int or value < 0 for value in values):
        raise InputError(f"{path}: `{key}` is a list of whole numbers, such as [1, 2, 3].")
    return list(dict.fromkeys(values))


def _format_options(options: dict[str, Any]) -> str:
    return " ".join(f"{option}={format_option_value(value)}" for option, value in options.items())


def _get_directory_names(variant_names: Sequence[str]) -> dict[str, str]:
    """Map each variant to a slug, with a hash appended where slugs collide."""
    slugs = {
        name: re.sub(r"\W+", "-", name.lower()).strip("-")[:100] or "variant"
        for name in variant_names
    }
    slug_counts = Counter(slugs.values())
    return {
        name: slug if slug_counts[slug] == 1 else f"{slug}-{hash_json(name)[:6]}"
        for name, slug in slugs.items()
    }


def _hash_options(options: list[tuple[str, Any]]) -> str:
    """Hash a run's options, the directories that its relative roots resolve to, and the version."""
    roots = [
        Path(value).expanduser().absolute()
        for option, value in options
        if option.endswith("root") and isinstance(value, str)
    ]
    return hash_json([__version__, options, get_data_directory().absolute(), roots])


def archive_stale_runs(jobs: Sequence[Job], output_directory: Path) -> None:
    """Move each run whose config, data or user source files have changed to `.outdated/`."""
    get_fingerprint = cache(fingerprint_input)

    def find_change(job: Job) -> str | None:
        key_path = job.directory / JOB_KEY_FILE
        if not key_path.exists() or key_path.read_text() != job.key:
            return "its config"
        inputs = read_recorded_inputs(job.directory).items()
        return next((str(path) for path, old in inputs if get_fingerprint(path) != old), None)

    for job in jobs:
        if any(job.directory.glob("[!.]*")) and (change := find_change(job)):
            relative_path = job.directory.relative_to(output_directory.absolute())
            archive_path = output_directory / ".outdated" / f"{relative_path}-{time.time_ns()}"
            archive_path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(job.directory / ".lock"):  # a killed sweep's run may still be alive
                job.directory.rename(archive_path)
            logger.info(
                f"{job.title}: {change} has changed. The earlier run is now in {archive_path}"
            )
        write_atomically(job.directory / JOB_KEY_FILE, job.key)
