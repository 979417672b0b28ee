"""Finds the published results for a run, and how the run's protocol differs from theirs."""

import csv
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from audiofew.experiment.configs import flatten_config
from audiofew.experiment.methods import get_method_name
from audiofew.experiment.protocol_differences import list_protocol_differences
from audiofew.experiment.results import Results, get_evaluation_label

PROTOCOL_SUFFIXES = {"noisy": "", "mixed": " mixed support", "clean": " trained clean"}
"""By the value of `data.train_on`."""

NOISE_RATIOS_DB = [-6, 0, 6]
"""Those of noiseESC-50. Results of format 1 do not record theirs, which are these."""


class Published(NamedTuple):
    """One method's row of a paper's table. `accuracy` is by setting, from 0 to 1."""

    method: str
    source: str
    table: str
    accuracy: dict[str, float]
    differences: list[str]

    @property
    def citation(self) -> str:
        return f"{self.source}, table {self.table}"


@cache
def _read_published_rows() -> list[dict[str, str]]:
    text = files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def _get_training_options(run: Results) -> dict[str, Any]:
    return flatten_config(run.get("trained_with") or run["config"])


def identify_method(run: Results) -> str | None:
    """Name the method by the run's components and objective, whatever its class is called."""
    return get_method_name(_get_training_options(run), run["data"]["dataset"])


def find_published_results(run: Results) -> Published | None:
    """Return the results for the same method, dataset and protocol, if the papers have them."""
    data, options, method = run["data"], _get_training_options(run), identify_method(run)
    is_cross_dataset = run.get("trained_on", data["dataset"]) != data["dataset"]
    has_seen_classes = run.get("shared_with_training", {}).get("classes")
    has_other_evaluation = get_evaluation_label(run) or run.get("replaced_head")
    if method is None or is_cross_dataset or has_seen_classes or has_other_evaluation:
        return None
    if sorted(data.get("noise", {}).get("ratios_db", NOISE_RATIOS_DB)) != NOISE_RATIOS_DB:
        return None
    dataset = data.get("benchmark", data["dataset"])
    protocol = data["protocol"] + PROTOCOL_SUFFIXES[options.get("data.train_on", "noisy")]
    if data["dataset"] == "Env-FSD50K" and protocol.endswith("/10/20"):
        protocol = "78/10/20"  # the dissertation's list of classes cannot be recovered
    rows = [
        row
        for row in _read_published_rows()
        if (row["dataset"], row["protocol"], row["model"]) == (dataset, protocol, method)
    ]
    if not rows:
        return None
    source, table = rows[0]["source"], rows[0]["table"]
    accuracy = {row["setting"]: float(row["accuracy"]) / 100 for row in rows}
    reference = f"{source}, table {table} on {dataset}: {method}"
    differences = list(list_protocol_differences(reference, data, options))
    return Published(method, source, table, accuracy, differences)
