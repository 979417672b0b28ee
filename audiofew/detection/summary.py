"""Summarises a search per file, as a table and as a timeline."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from audiofew.detection.search import DetectionResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTTED_RECORDINGS = 40
TIME_UNITS = (
    ("hours", 3600, 3 * 3600),
    ("minutes", 60, 300),
    ("seconds", 1, 0),
)  # and the least span


def summarize_results(
    results: Sequence[DetectionResult], class_names: Sequence[str]
) -> list[dict[str, object]]:
    """Return one row per file. A class that was not searched for has a blank count, not zero."""
    rows = []
    for result in results:
        counts = Counter(event.label for event in result.events)
        row: dict[str, object] = {
            "file": result.file,
            "status": _get_status(result),
            "seconds": round(result.seconds, 2),
            "problem": result.error or result.warning,
        }
        for name in class_names:
            is_searched = not result.error and name not in result.skipped_labels
            row[f"{name} events"] = counts[name] if is_searched else ""
        rows.append(row)
    return rows


def _get_status(result: DetectionResult) -> str:
    if result.error:
        return "failed"
    if result.is_truncated:
        return "cut short"
    return "incomplete" if result.warning else "ok"


def plot_timeline(results: Sequence[DetectionResult], class_names: Sequence[str]) -> Figure:
    """Plot one row per recording, with one lane per class."""
    from audiofew.utils.plotting import COLORS, abbreviate_name, create_figure

    plotted = results[:MAX_PLOTTED_RECORDINGS]
    height = 1.2 + len(plotted) * (0.2 + 0.1 * len(class_names))
    figure, ((axis,),) = create_figure(min(60, height))
    max_seconds = max(result.seconds for result in plotted) or 1
    unit, scale, _ = next(unit for unit in TIME_UNITS if max_seconds > unit[2])
    lane_height, handles = 0.8 / len(class_names), {}
    for row, result in enumerate(plotted):
        axis.broken_barh([(0, result.seconds / scale)], (row - 0.4, 0.8), color="#f0f0f0")
        if result.error:
            axis.text(0, row, " not searched", va="center", color="#888888")
        for index, name in enumerate(class_names):
            events = (event for event in result.events if event.label == name)
            spans = [(event.start / scale, (event.end - event.start) / scale) for event in events]
            lane = row - 0.4 + index * lane_height, lane_height
            color = COLORS[index % len(COLORS)]
            handles[name] = axis.broken_barh(spans, lane, color=color, linewidth=0.6)
    if len(results) > len(plotted):
        axis.set_title(f"The first {len(plotted)} of {len(results):,} recordings")
    axis.set(xlabel=unit, xlim=(0, max_seconds / scale), ylim=(len(plotted) - 0.5, -0.5))
    axis.set_yticks(range(len(plotted)), [abbreviate_name(result.file) for result in plotted])
    # Matplotlib omits a label that starts with an underscore.
    labels = [f" {abbreviate_name(name)}" for name in handles]
    figure.legend(handles.values(), labels, loc="outside upper center", ncols=5)
    return figure
