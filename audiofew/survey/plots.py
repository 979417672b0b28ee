"""Plots activity by day and hour, and precision against threshold."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, DayLocator, date2num
from matplotlib.figure import Figure

from audiofew.survey.activity import ActivityRow
from audiofew.survey.precision import PrecisionEstimate
from audiofew.utils.plotting import COLORS, abbreviate_name, create_figure

MAX_PANEL_COUNT = 24
MAX_LABELLED_DAYS = 8
UNRECORDED_COLOR = "#e6e6e6"


def plot_activity(rows: Sequence[ActivityRow]) -> Figure:
    """Plot the events per recorded hour of each site and class, from rows of an hour or less."""
    panels, totals = defaultdict(list), Counter[tuple[str, str]]()
    for row in rows:
        panels[row.site, row.label].append(row)
        totals[row.site, row.label] += row.event_count or 0
    keys = sorted(key for key, _ in totals.most_common(MAX_PANEL_COUNT))
    figure, all_axes = _create_panels(len(keys), panel_height=2.6)
    for (site, label), axes in zip(keys, all_axes, strict=True):
        _plot_rates(axes, panels[site, label])
        axes.set_title(f"{abbreviate_name(label)} at {abbreviate_name(site)}")
    title = "Grey: not recorded"
    if len(panels) > len(keys):
        title += f". The {len(keys)} of {len(panels):,} sites and classes with the most events"
    figure.supxlabel(title, fontsize=9)
    return figure


def plot_precision(estimates: Sequence[PrecisionEstimate]) -> Figure:
    """Plot the precision and its interval against the threshold, in one panel per class."""
    labels = list(dict.fromkeys(estimate.label for estimate in estimates))[:MAX_PANEL_COUNT]
    figure, all_axes = _create_panels(len(labels), panel_height=3.2)
    for label, axes in zip(labels, all_axes, strict=True):
        points = [estimate for estimate in estimates if estimate.label == label]
        thresholds = [point.threshold for point in points]
        lows, highs = [p.precision_low for p in points], [p.precision_high for p in points]
        axes.vlines(thresholds, lows, highs, color=COLORS[0], alpha=0.3, linewidth=5)
        precisions = np.array([point.precision for point in points], float)
        axes.plot(thresholds, precisions, "o-", color=COLORS[0], markersize=4)
        axes.set(xlabel="threshold", ylabel="precision, with 95% interval", ylim=(0, 1.02))
        axes.set_title(abbreviate_name(label))
        axes.grid()
    return figure


def _create_panels(count: int, panel_height: float) -> tuple[Figure, list[Axes]]:
    column_count = 2 if count > 1 else 1
    row_count = max(1, -(-count // column_count))
    figure, grid = create_figure(0.6 + row_count * panel_height, row_count, column_count)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, list(grid.flat[:count])


def _plot_rates(axes: Axes, rows: Sequence[ActivityRow]) -> None:
    first_day, last_day = rows[0].interval_start.date(), rows[-1].interval_start.date()
    day_count = (last_day - first_day).days + 1
    counts, seconds = np.zeros((2, day_count, 24))
    for row in rows:
        cell = (row.interval_start.date() - first_day).days, row.interval_start.hour
        counts[cell] += row.event_count or 0
        seconds[cell] += row.recorded_seconds
    rates = np.ma.masked_where(seconds == 0, 3600 * counts / seconds.clip(1e-9))
    top = float(date2num(first_day)) - 0.5
    image = axes.imshow(
        rates,
        colormaps["viridis"].with_extremes(bad=UNRECORDED_COLOR),
        aspect="auto",
        interpolation="nearest",
        vmin=0,
        vmax=rates.max() or 1,
        extent=(0, 24, top + day_count, top),
    )
    locator = DayLocator() if day_count <= MAX_LABELLED_DAYS else AutoDateLocator(minticks=3)
    axes.yaxis.set(major_locator=locator, major_formatter=DateFormatter("%Y-%m-%d"))
    axes.set(xlabel="hour of the day", xticks=range(0, 25, 3))
    axes.figure.colorbar(image, ax=axes, label="events per recorded hour")
