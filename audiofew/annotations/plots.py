"""Plots precision-recall curves."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from audiofew.annotations.metrics import CurvePoint
from audiofew.utils.plotting import COLORS, abbreviate_name, create_figure

LINE_STYLES = "-", "--", ":"


def plot_curves(curves: Mapping[str, Sequence[CurvePoint]]) -> Figure:
    """Plot the curves of the classes with the most reference events, as many as have a style."""
    figure, axes_grid = create_figure(5)
    axes = axes_grid[0, 0]
    styles = [(color, style) for style in LINE_STYLES for color in COLORS]
    labels = [label for label, points in curves.items() if points]
    labels.sort(key=lambda label: -curves[label][0].counts.found - curves[label][0].counts.missed)
    lines = []
    for label, (color, style) in zip(labels, styles, strict=False):
        counts = [point.counts for point in curves[label]]
        recalls = [0, *(point.recall for point in counts)]
        precisions = [point.precision for point in (counts[0], *counts)]
        lines += axes.step(recalls, precisions, where="pre", color=color, linestyle=style)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02))
    axes.grid()
    if lines:
        names = [abbreviate_name(label) for label in labels[: len(lines)]]
        figure.legend(lines, names, loc="outside right upper")
    return figure
