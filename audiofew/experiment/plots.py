"""A report's plots. A function returns `None` if the runs lack the data for its plot."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from audiofew.experiment.comparison import Comparison, Variant
from audiofew.experiment.results import ATTENTION_FILE, Results, format_setting
from audiofew.utils.plotting import COLORS, abbreviate_name, create_figure

MAX_VARIANTS = 24
MAX_MATRICES = 4
MAX_LABELLED_CLASSES = 25
TEXT_COLOR = "#222222"


def plot_accuracy(comparison: Comparison) -> Figure:
    variants, split = comparison.variants[:MAX_VARIANTS], comparison.split
    height = 1.3 + 0.32 * len(variants)
    figure, grid = create_figure(height, 1, len(comparison.settings) or 1, sharey=True)
    handles: dict[str, Any] = {}
    for axes, setting in zip(grid[0], comparison.settings, strict=False):
        for row, variant in enumerate(variants):
            handles |= _plot_variant_accuracy(axes, row, variant, split, setting)
        left, right = axes.get_xlim()
        axes.set(title=format_setting(setting), xlabel=f"{split} accuracy, %")
        axes.set(xlim=(max(left, -1), min(right, 101)), ylim=(len(variants) - 0.5, -0.5))
        axes.grid(axis="x")
    names = [abbreviate_name(variant.name) for variant in variants]
    grid[0, 0].set_yticks(range(len(variants)), names)
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3)
    return figure


def _plot_variant_accuracy(
    axes: Axes, row: int, variant: Variant, split: str, setting: str
) -> dict[str, Any]:
    """Plot one row, and return its legend handles by label."""
    handles: dict[str, Any] = {}
    if estimate := variant.estimate_accuracy(split, setting):
        seeds = 100 * np.array(list(variant.get_seed_accuracies(split, setting).values()))
        (handles["one seed"],) = axes.plot(seeds, [row] * len(seeds), "|", color="#999999", ms=11)
        color = COLORS[row % len(COLORS)]
        handles["mean, 95% interval"] = axes.errorbar(
            100 * estimate.mean, row, xerr=100 * (estimate.ci95 or 0), fmt="o", color=color
        )
    if split == "test" and (published := variant.get_published_accuracy(setting)):
        (handles["published"],) = axes.plot(
            100 * published, row, "D", color=TEXT_COLOR, mfc="none", ms=5
        )
    return handles


def plot_learning_curves(comparison: Comparison) -> Figure | None:
    figure, ((loss_axes, validation_axes),) = create_figure(3.2, 1, 2)
    handles = {}
    for variant, color in zip(comparison.variants, COLORS, strict=False):
        histories = [run["history"] for run in variant.runs if run.get("history")]
        for axes, key, scale in (loss_axes, "loss", 1), (validation_axes, "validation", 100):
            curves = [
                [(entry["step"], scale * entry[key]) for entry in history if key in entry]
                for history in histories
            ]
            if not (point_count := min(map(len, curves), default=0)):
                continue
            steps, values = np.array([curve[:point_count] for curve in curves]).T
            mean_steps = steps.mean(1)
            (line,) = axes.plot(mean_steps, values.mean(1), ".-", color=color)
            axes.fill_between(
                mean_steps, values.min(1), values.max(1), color=color, alpha=0.15, lw=0
            )
            handles[abbreviate_name(variant.name)] = line
    loss_axes.set(title="Training loss", xlabel="step")
    validation_axes.set(title="Validation accuracy, %", xlabel="step")
    validation_axes.set_visible(bool(validation_axes.lines))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4)
    return figure if handles else None


def _compute_confusion(runs: Sequence[Results], split: str) -> tuple[list[str], np.ndarray]:
    """Return the classes, and the runs' summed confusion matrix in percent of each true class."""
    matrices = [run["confusion"][split] for run in runs if split in run["confusion"]]
    classes = sorted({name for matrix in matrices for name in matrix["classes"]})
    counts = np.zeros((len(classes), len(classes)))
    for matrix in matrices:
        indices = np.searchsorted(classes, matrix["classes"])
        counts[np.ix_(indices, indices)] += matrix["counts"]
    totals = counts.sum(axis=1, keepdims=True)
    return classes, 100 * counts / np.where(totals, totals, np.nan)


def plot_class_accuracy(comparison: Comparison) -> Figure | None:
    figure, ((axes,),) = create_figure(3.6)
    handles = {}
    for variant, color in zip(comparison.variants, COLORS, strict=False):
        classes, percentages = _compute_confusion(variant.runs, comparison.split)
        if classes:
            (line,) = axes.plot(classes, percentages.diagonal(), "o", color=color, alpha=0.8)
            handles[abbreviate_name(variant.name)] = line
    axes.set(ylabel=f"{comparison.split} accuracy, %")
    axes.tick_params("x", labelrotation=90 if len(axes.get_xticks()) > 10 else 25)
    axes.grid()
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=4)
    return figure if handles else None


def plot_confusion(variants: Sequence[Variant], split: str) -> Figure | None:
    matrices = {v.name: _compute_confusion(v.runs, split) for v in variants[:MAX_MATRICES]}
    matrices = {name: (classes, values) for name, (classes, values) in matrices.items() if classes}
    if not matrices:
        return None
    row_count = math.ceil(len(matrices) / 2)
    figure, grid = create_figure(4.3 * row_count, row_count, min(2, len(matrices)))
    for axes, (name, (classes, percentages)) in zip(grid.flat, matrices.items(), strict=False):
        axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100)
        axes.set(title=abbreviate_name(name), xlabel="predicted", ylabel="true")
        if len(classes) <= MAX_LABELLED_CLASSES:
            _label_matrix(axes, classes, percentages)
    for axes in grid.flat[len(matrices) :]:
        axes.set_visible(False)
    return figure


def _label_matrix(axes: Axes, classes: Sequence[str], percentages: np.ndarray) -> None:
    axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    for row, column in np.argwhere(percentages >= 3):
        value = percentages[row, column]
        color = "white" if value > 55 else TEXT_COLOR
        text = axes.text(column, row, f"{value:.0f}", ha="center", va="center", size=7, color=color)
        text.set_in_layout(False)


def plot_attention(run_directory: Path) -> Figure | None:
    """Plot a run's saved clips with their mean attention, and below them single channels'."""
    if not (path := run_directory / ATTENTION_FILE).exists():
        return None
    with safetensors.safe_open(path, "numpy") as file:
        arrays = {key: file.get_tensor(key).astype(float) for key in file.keys()}  # noqa: SIM118
        seconds_per_frame = float(file.metadata()["seconds_per_frame"])
    labels = [key.partition("/")[2] for key in arrays if key.startswith("features/")]
    figure, grid = create_figure(3.4, 2, len(labels), sharex="col", height_ratios=(2, 1))
    for (feature_axes, channel_axes), label in zip(grid.T, labels, strict=True):
        features, weights = arrays[f"features/{label}"], arrays[f"weights/{label}"]
        duration = features.shape[1] * seconds_per_frame
        extent = 0, duration, 0, 1
        mean_weights, channel_weights = weights[0], weights[1:]
        times = (np.arange(len(mean_weights)) + 0.5) / len(mean_weights) * duration
        feature_axes.imshow(features, origin="lower", aspect="auto", cmap="magma", extent=extent)
        feature_axes.plot(times, 0.95 * mean_weights / mean_weights.max(), color="#7FDBFF")
        feature_axes.set(title=abbreviate_name(label), yticks=[])
        channel_weights = channel_weights / channel_weights.max(axis=1, keepdims=True)
        channel_axes.imshow(channel_weights, aspect="auto", cmap="Blues", extent=extent, vmin=0)
        channel_axes.set(xlabel="s", yticks=[])
    grid[0, 0].set_ylabel("band")
    grid[1, 0].set_ylabel("channel")
    return figure
