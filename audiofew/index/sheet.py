"""Plots the typical and the unusual windows of a clustering as one sheet of spectrograms."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from audiofew.audio.reader import Clip, read_clip
from audiofew.dsp.band_power import get_fast_size
from audiofew.errors import InputError
from audiofew.index.clustering import TYPICAL_COUNT, Clustering
from audiofew.index.hits import Hit
from audiofew.utils.plotting import FIGURE_WIDTH

ROW_HEIGHT = 1.25  # inches
FRAME_COUNT = 200
BIN_COUNT = 128
DYNAMIC_RANGE_DB = 60
MAX_NAME_LENGTH = 23


def plot_sheet(clustering: Clustering, channel: int | None, max_frequencies: list[float]) -> Figure:
    """Plot one row per cluster, then the unusual windows.

    Args:
        max_frequencies: The upper limit of each view in Hz.
    """
    rows = [
        (
            f"Cluster {c.name}\n{len(c.stretches):,} stretch(es)\n{c.seconds / 60:,.1f} min\n"
            f"{c.file_count:,} file(s)",
            c.typical,
            max_frequencies[c.view],
        )
        for c in clustering.clusters
    ]
    for hits in itertools.batched(clustering.unusual, TYPICAL_COUNT, strict=False):
        rows.append(("Unusual", list(hits), max_frequencies[-1]))
    figure = Figure((FIGURE_WIDTH, ROW_HEIGHT * len(rows)))
    cell_height = 1 / len(rows)
    for row, (title, members, max_frequency) in enumerate(rows):
        bottom = 1 - (row + 0.95) * cell_height
        figure.text(0.01, bottom + 0.4 * cell_height, title, va="center")
        for column, hit in enumerate(members):
            left, width = 0.16 + 0.85 * column / TYPICAL_COUNT, 0.7 / TYPICAL_COUNT
            axes = figure.add_axes((left, bottom, width, 0.76 * cell_height))
            _plot_hit(axes, hit, channel, max_frequency)
    return figure


def _plot_hit(axes: Any, hit: Hit, channel: int | None, max_frequency: float) -> None:
    name = Path(hit.file).name.encode(errors="replace").decode()
    name = name if len(name) <= MAX_NAME_LENGTH else f"…{name[1 - MAX_NAME_LENGTH :]}"
    axes.set_title(f"{name} at {hit.start:.1f} s", fontsize=6.5, pad=2)
    axes.set_xticks([])
    try:
        waveform, rate, *_ = read_clip(Clip(Path(hit.file), hit.start, hit.end), channel)
    except InputError:
        axes.text(0.5, 0.5, "unreadable", ha="center", transform=axes.transAxes)
        axes.set_yticks([])
        return
    max_frequency = min(max_frequency, rate / 2)
    size = get_fast_size(min(BIN_COUNT * rate / max_frequency, max(16, len(waveform) / 20)))
    waveform = np.pad(waveform - waveform.mean(), (0, max(0, size - len(waveform))))
    frames = np.lib.stride_tricks.sliding_window_view(waveform, size)
    frames = frames[:: max(1, min(size // 2, len(frames) // FRAME_COUNT))]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(size)))[
        :, : round(max_frequency / rate * size)
    ]
    decibels = 20 * np.log10(spectra.T + 1e-12)
    floor = max(np.median(decibels), decibels.max() - DYNAMIC_RANGE_DB)
    extent = 0, 1, 0, max_frequency / 1000
    axes.imshow(decibels, "magma", vmin=floor, origin="lower", aspect="auto", extent=extent)
    axes.set_yticks([0, extent[-1]], ["0", f"{extent[-1]:.3g}\nkHz"], fontsize=6)
