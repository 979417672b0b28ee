"""Plots one prediction: the clip's spectrogram, the attention over time, and the nearest examples."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from audiofew.audio.reader import resample
from audiofew.dsp.spectrogram import get_spectrogram
from audiofew.dsp.trimming import trim_silence
from audiofew.embedding.base import Band
from audiofew.embedding.chain_embedders import SpectrogramEmbedder
from audiofew.recognition.example_embedder import get_mel_config
from audiofew.recognition.examples import Example
from audiofew.recognition.prediction import BandClassifier, Prediction
from audiofew.utils.plotting import COLORS, FIGURE_WIDTH, abbreviate_name

NEAREST_EXAMPLE_COUNT, DYNAMIC_RANGE_DB, MAX_COLUMN_COUNT = 4, 60, 2000


def plot_explanation(
    band_classifier: BandClassifier,
    examples: Sequence[Example],
    waveform: np.ndarray,
    sample_rate: int,
    prediction: Prediction,
) -> Figure:
    embedder, band = band_classifier.embedder, band_classifier.variant.band
    mel = get_mel_config(embedder)
    spectrogram = get_spectrogram(mel, band.high)
    trimmed, first_sample = trim_silence(waveform)
    start, seconds = first_sample / sample_rate, len(trimmed) / sample_rate
    power = spectrogram.compute_power(resample(trimmed, sample_rate, spectrogram.sample_rate))

    figure = Figure((FIGURE_WIDTH, 5.6), layout="constrained")
    upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=[3, 2])[:, 0]
    clip_axes, attention_axes = upper.subplots(2, 1, sharex=True, height_ratios=[3, 1])
    _plot_spectrogram(clip_axes, power, spectrogram.band_centers, band, start, seconds)
    label = prediction.label
    if label != prediction.nearest:
        label += f"; nearest is {prediction.nearest}"
    title = f"{abbreviate_name(prediction.file)}: {label}, {prediction.probability:.0%}"
    clip_axes.set(title=_replace_surrogates(title), ylabel="kHz")

    weights, edges = np.ones(1), np.array([0, seconds])  # other embedders average their frames
    if isinstance(embedder, SpectrogramEmbedder):
        weights, edges = embedder.compute_attention(power)
    attention_axes.stairs(weights, start + edges, fill=True, color=COLORS[0])
    attention_axes.set(
        xlabel="seconds", ylabel="attention", yticks=[], xlim=(start, start + seconds)
    )

    embedding = embedder.embed_waveform(waveform, sample_rate)
    similarities = band_classifier.variant.embeddings @ embedding
    indices = np.argsort(-similarities)[:NEAREST_EXAMPLE_COUNT]
    lower.suptitle("The nearest examples", fontsize=10)
    example_axes = lower.subplots(1, len(indices), sharey=True, squeeze=False)[0]
    for axes, index in zip(example_axes, indices, strict=True):
        example = examples[index]
        power = example.get_power(mel)
        _plot_spectrogram(axes, power, spectrogram.band_centers, band, 0, example.seconds)
        title = f"{abbreviate_name(example.name)}\nsimilarity {similarities[index]:.2f}"
        axes.set_title(_replace_surrogates(title), fontsize=8)
    return figure


def _replace_surrogates(text: str) -> str:
    """Make a file name that is not UTF-8 drawable."""
    return text.encode(errors="replace").decode()


def _plot_spectrogram(
    axes: Axes, power: np.ndarray, frequencies: np.ndarray, band: Band, start: float, seconds: float
) -> None:
    is_in_band = (frequencies >= band.low) & (frequencies <= band.high)
    missing_count = max(0, len(frequencies) - len(power))
    rows = np.pad(power, ((0, missing_count), (0, 0), (0, 0)))[: len(frequencies)][is_in_band]
    frames_per_column = -(-rows.shape[1] // MAX_COLUMN_COUNT)
    rows = np.maximum.reduceat(rows, np.arange(0, rows.shape[1], frames_per_column), axis=1)
    decibels = 10 * np.log10(rows / max(rows.max(), 1e-30) + 1e-12)
    axes.imshow(
        decibels,
        "magma",
        aspect="auto",
        origin="lower",
        extent=(start, start + seconds, 0, len(rows)),
        vmin=-DYNAMIC_RANGE_DB,
        vmax=0,
    )
    ticks = np.linspace(0, len(rows) - 1, 5).astype(int)
    tick_frequencies = frequencies[is_in_band][ticks].round(-1)
    axes.set_yticks(ticks + 0.5, [f"{frequency / 1000:.3g}" for frequency in tick_frequencies])
