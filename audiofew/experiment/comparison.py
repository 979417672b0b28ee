"""Groups runs into variants, and variants into comparisons."""

import itertools
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from audiofew.errors import InputError
from audiofew.experiment.configs import PATH_OPTIONS, flatten_config
from audiofew.experiment.published import Published, find_published_results
from audiofew.experiment.results import (
    INPUTS_FILE,
    RESULTS_FILE,
    Results,
    get_evaluation_label,
    read_results,
)
from audiofew.experiment.statistics import (
    SIGNIFICANCE_LEVEL,
    Estimate,
    adjust_p_values,
    estimate_mean,
)
from audiofew.utils.hashing import hash_json

MAX_VARIANTS_FOR_ALL_PAIRS = 5
MAX_OPTIONS_IN_NAME = 3
REPLICATE_OPTIONS = {"name", "seed_everything", "data.fold"}
NO_VERDICT = "no verdict: one seed"
NOT_SIGNIFICANT = "not shown"


@dataclass
class Variant:
    """Runs that differ only in seed and fold."""

    name: str
    runs: list[Results]

    @cached_property
    def folds(self) -> list[int]:
        return sorted({run["data"]["fold"] for run in self.runs if "fold" in run["data"]})

    @cached_property
    def published(self) -> Published | None:
        return find_published_results(self.runs[0])

    def get_published_accuracy(self, setting: str) -> float | None:
        return self.published.accuracy.get(setting) if self.published else None

    def get_seed_accuracies(
        self, split: str, setting: str, sources_apart: bool = False
    ) -> dict[int, float]:
        """Return the mean accuracy over the folds, for each seed that has all folds."""
        accuracies = defaultdict(list)
        for run in self.runs:
            score = run[split].get(setting, {})
            if sources_apart:
                score = score.get("sources_apart")
            if score:
                accuracies[run["seed"]].append(score["accuracy"])
        fold_count = max(1, len(self.folds))
        return {
            seed: statistics.fmean(values)
            for seed, values in sorted(accuracies.items())
            if len(values) == fold_count
        }

    def estimate_accuracy(
        self, split: str, setting: str, sources_apart: bool = False
    ) -> Estimate | None:
        accuracies = list(self.get_seed_accuracies(split, setting, sources_apart).values())
        return estimate_mean(accuracies) if accuracies else None

    def estimate_difference(self, other: "Variant", split: str, setting: str) -> Estimate | None:
        """Return `self - other`, paired by seed. Runs of one seed have the same episodes."""
        minuends = self.get_seed_accuracies(split, setting)
        subtrahends = other.get_seed_accuracies(split, setting)
        differences = [minuends[s] - subtrahends[s] for s in minuends if s in subtrahends]
        return estimate_mean(differences) if differences and self.folds == other.folds else None

    def get_mean(self, key: str) -> float | None:
        """Return the mean of a top-level result, over the runs that have it."""
        values = [run[key] for run in self.runs if key in run]
        return statistics.fmean(values) if values else None


class Difference(NamedTuple):
    """The accuracy of `first` minus that of `second`.

    `decisive` is `test` if there is one, or else `validation`. `p` is its p-value, adjusted for the
    number of pairs in the setting.
    """

    first: Variant
    second: Variant
    validation: Estimate | None
    test: Estimate | None
    decisive: Estimate
    p: float | None = None

    @property
    def verdict(self) -> str:
        if self.decisive.sample_size < 2:
            return NO_VERDICT
        if self.p is None or self.p >= SIGNIFICANCE_LEVEL:
            return NOT_SIGNIFICANT
        return "better" if self.decisive.mean > 0 else "worse"


@dataclass
class Comparison:
    """Variants that were scored on the same data under the same protocol, best first."""

    data: dict[str, Any]
    variants: list[Variant]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        runs = [run for variant in self.variants for run in variant.runs]
        validation_settings = _sort_settings(s for run in runs for s in run["validation"])
        self.settings = _sort_settings(s for run in runs for s in run["test"] | run["validation"])
        self.split = "test" if any(run["test"] for run in runs) else "validation"
        self.ranking_setting = validation_settings[-1] if validation_settings else None
        self.evaluation_label = get_evaluation_label(runs[0])
        self.variants.sort(key=self._get_rank_key)

    def _get_rank_key(self, variant: Variant) -> tuple[float, str]:
        accuracy = variant.estimate_accuracy("validation", self.ranking_setting or "")
        return -accuracy.mean if accuracy else 0, variant.name

    @property
    def title(self) -> str:
        sampling = "one episode per clip" if self.data.get("episode_per_clip") else ""
        protocol = ", ".join(filter(None, [self.data["protocol"], sampling, self.evaluation_label]))
        return f"{self.data['dataset']} ({protocol})"

    def compute_differences(self, setting: str, baseline: str | None = None) -> list[Difference]:
        """Compare all pairs, or each variant with the baseline: by default the last in rank."""
        differences = []
        for first, second in self._list_pairs(baseline):
            validation = first.estimate_difference(second, "validation", setting)
            test = first.estimate_difference(second, "test", setting)
            if decisive := test or validation:
                differences.append(Difference(first, second, validation, test, decisive))
        p_values = adjust_p_values([difference.decisive.p for difference in differences])
        return [d._replace(p=p) for d, p in zip(differences, p_values, strict=True)]

    def _list_pairs(self, baseline_name: str | None) -> list[tuple[Variant, Variant]]:
        baseline = next((v for v in self.variants if v.name == baseline_name), None)
        if not baseline and len(self.variants) <= MAX_VARIANTS_FOR_ALL_PAIRS:
            return list(itertools.combinations(self.variants, 2))
        baseline = baseline or self.variants[-1]
        return [(variant, baseline) for variant in self.variants if variant is not baseline]


def _sort_settings(settings: Iterable[str]) -> list[str]:
    """Sort numerically by ways, then by shots."""
    return sorted(set(settings), key=lambda name: [(len(word), word) for word in name.split("_")])


def load_runs(directories: Sequence[Path]) -> tuple[list[Results], list[Path]]:
    """Return the finished runs below `directories`, newest first, and the unfinished runs' paths.

    Each finished run gains the key `directory`.
    """
    run_directories: dict[Path, None] = {}
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"{directory} is not a directory. Name a run's, or one above it.")
        for parent, child_names, file_names in os.walk(directory):
            child_names[:] = sorted(name for name in child_names if not name.startswith("."))
            if RESULTS_FILE in file_names or INPUTS_FILE in file_names:
                run_directories[Path(parent).resolve()] = None
    paths = [directory / RESULTS_FILE for directory in run_directories]
    finished_paths = [path for path in paths if path.exists()]
    if not finished_paths:
        names = ", ".join(map(str, directories))
        raise InputError(f"There is no finished run (no {RESULTS_FILE}) in {names}.")
    finished_paths.sort(key=lambda path: -path.stat().st_mtime)
    runs = [read_results(path) | {"directory": path.parent} for path in finished_paths]
    return runs, [path.parent for path in paths if not path.exists()]


def compare_runs(runs: Iterable[Results]) -> list[Comparison]:
    """Group runs by their data and protocol, and within that by their name and recipe."""
    groups: dict[str, dict[str, list[Results]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        data = {key: value for key, value in run["data"].items() if key not in ("fold", "val_fold")}
        if "fold" in run["data"]:
            del data["split"]  # a fold may lack a rare class
        comparison_key = hash_json([data, get_evaluation_label(run)])
        variant_key = hash_json([run["name"], _get_recipe(run)])
        groups[comparison_key][variant_key].append(run)
    comparisons = [_create_comparison(list(group.values())) for group in groups.values()]
    return sorted(comparisons, key=lambda c: (-len(c.variants), c.title, hash_json(c.data)))


def _get_recipe(run: Results) -> dict[str, Any]:
    """Return everything but the seed and the fold that determines a run's result."""
    options = flatten_config(run["config"]) | flatten_config(run.get("trained_with") or {})
    options["own code"] = run.get("own_code")
    options["devices"] = run.get("trained_devices", 1)
    options["extended"] = run.get("extended", False)
    if run.get("replaced_head"):  # `trained_with` has overridden the options of the tested head
        options["tested head"] = run["parts"]["head"]
    ignored_options = REPLICATE_OPTIONS | PATH_OPTIONS
    return {option: value for option, value in options.items() if option not in ignored_options}


def _create_comparison(run_groups: list[list[Results]]) -> Comparison:
    variants, notes = [], []
    representatives = [runs[0] for runs in run_groups]
    for runs in run_groups:
        name = _get_unique_name(runs[0], representatives)
        # A repeated seed is no independent sample. Keep the newest of the most complete runs.
        replicates: dict[tuple[int, int], Results] = {}
        for run in sorted(runs, key=lambda run: (not run["test"], "history" not in run)):
            replicates.setdefault((run["seed"], run["data"].get("fold", 0)), run)
        variant = Variant(name, [replicates[key] for key in sorted(replicates)])
        variants.append(variant)
        if repeat_count := len(runs) - len(replicates):
            notes.append(f"{name}: left out {repeat_count} run(s) that repeat a seed.")
        fold_counts = Counter(seed for seed, _ in replicates)
        if seeds := sorted(s for s, count in fold_counts.items() if count < len(variant.folds)):
            notes.append(
                f"{name}: left out seeds {seeds}, which lack some of folds {variant.folds}."
            )
    return Comparison(variants[0].runs[0]["data"], variants, notes)


def _get_unique_name(run: Results, representatives: list[Results]) -> str:
    """Append to the run's name the options in which it differs from others of that name."""
    recipes = [_get_recipe(other) for other in representatives if other["name"] == run["name"]]
    recipe = _get_recipe(run)
    differing_options = [
        f"{option}={value}"
        for option, value in recipe.items()
        if any(other.get(option, value) != value for other in recipes)
    ]
    details = ", ".join(differing_options)
    if len(differing_options) > MAX_OPTIONS_IN_NAME or (len(recipes) > 1 and not details):
        details = f"recipe {hash_json(recipe)[:6]}"
    return f"{run['name']} ({details})" if details else run["name"]
