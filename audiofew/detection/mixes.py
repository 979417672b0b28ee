"""Places an example in generated noise, so that it is recognised over other backgrounds."""

from typing import NamedTuple

import numpy as np

from audiofew.detection.embedding_view import EmbeddingView
from audiofew.detection.examples import QUIET_QUANTILE, LocatedExample
from audiofew.detection.frames import compute_frames
from audiofew.detection.generated import (
    add_noise,
    generate_interferer,
    generate_noise_ratios,
    generate_noise_spectrum,
)
from audiofew.detection.intervals import MAX_LENGTH, MIN_LENGTH, IntervalFeatures
from audiofew.dsp.arrays import normalize_rows
from audiofew.dsp.band_power import Resolution, compute_band_power
from audiofew.dsp.buffer import StreamBuffer
from audiofew.dsp.denoising import subtract_noise
from audiofew.dsp.noise_floor import DYNAMIC_RANGE, MIN_POWER
from audiofew.embedding.base import Embedder

SNRS_DB = 10, 20, 5, 15, 8, 45  # of the successive mixes
OVERLAP_SNR_DB = 25
OVERLAP_POWER_RATIO = 2  # the weaker of two sounds is the one that is missed
EMBEDDING_SNR_DB, INTERIOR_SNR_DB = 8, 15
SCENE_LENGTHS, EVENT_POSITION = 14, 7  # in event lengths
CONTEXT_LENGTHS = 3  # of a mark, on each side, from which its background is estimated
# Intervals in event lengths from the event's start.
ALIGNED_INTERVALS = np.array([(0, 1), (-0.1, 1), (0, 1.1), (0.1, 1), (0, 0.9)])
MISALIGNED_INTERVALS = np.array(
    [(-0.7, 0.3), (0.7, 1.7), (-1, 0), (1, 2), (-0.4, 0.2), (0.8, 1.4), (-1.2, 0.3), (0.7, 2.2)]
)


class MixFeatures(NamedTuple):
    """The features of intervals that are aligned with the example, and of those that are not."""

    aligned: np.ndarray
    misaligned: np.ndarray


def measure_example(
    example: LocatedExample, resolution: Resolution
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (frames, bands) power of the event, and the (bands,) power of its background."""
    rate, frame_seconds = example.excerpt.sample_rate, resolution.frame_seconds
    length = int(np.clip(round(example.duration / frame_seconds), MIN_LENGTH, MAX_LENGTH))
    before = min(CONTEXT_LENGTHS * length, int(example.start / frame_seconds))
    first = round((example.start - before * frame_seconds) * rate)
    stop = round((example.start + (1 + CONTEXT_LENGTHS) * length * frame_seconds) * rate)
    waveform = example.excerpt.waveform[min(first, len(example.excerpt.waveform) - 1) : stop]
    power = compute_band_power(waveform, rate, resolution)
    quiet = np.quantile(power, QUIET_QUANTILE, axis=0) + DYNAMIC_RANGE * power.max() + MIN_POWER
    event = power[before : before + length]
    return np.pad(event, ((0, length - len(event)), (0, 0))), quiet


def compute_mix_features(
    example: LocatedExample, resolution: Resolution, mix_count: int, generator: np.random.Generator
) -> MixFeatures:
    """Mix the example with several noises: alone, under another sound, and in a series."""
    power, quiet = measure_example(example, resolution)
    widths, length = resolution.band_widths, len(power)
    source = (power - 2 * quiet).clip(0) if example.has_background else power
    start = EVENT_POSITION * length
    aligned, misaligned = [], []
    for index in range(mix_count):
        if example.has_background and index % 2 == 0:
            signal_ratios = source / quiet * 10 ** generator.uniform(-1, 0.5)
        else:
            noise = generate_noise_spectrum(generator)
            gain = (noise @ widths) / ((source @ widths).mean() + MIN_POWER)
            signal_ratios = source / noise * gain * 10 ** (SNRS_DB[index % len(SNRS_DB)] / 10)
        ratios = generate_noise_ratios(generator, SCENE_LENGTHS * length)
        if index % 3 == 1:
            ratios[
                generator.integers(start) : start + generator.integers(length // 2, 6 * length)
            ] += generate_interferer(generator)
        is_series = index % 3 == 2
        period = round(length * generator.uniform(1.2, 3))
        for offset in (-period, 0, period) if is_series else (0,):
            ratios[start + offset :][:length] += signal_ratios
        features = IntervalFeatures(compute_frames(ratios), -start, 3 * length)
        negatives = MISALIGNED_INTERVALS[: 2 if is_series else None]
        intervals = (np.concatenate([ALIGNED_INTERVALS, negatives]) * length).round().astype(int)
        intervals[:, 1] = np.maximum(intervals[:, 1], intervals[:, 0] + MIN_LENGTH)
        rows = features.compute_features(intervals)
        aligned.append(rows[[0, 1 + index % (len(ALIGNED_INTERVALS) - 1)]])
        misaligned.append(rows[len(ALIGNED_INTERVALS) :])
    return MixFeatures(np.concatenate(aligned), np.concatenate(misaligned))


def render_example(
    example: LocatedExample, view: EmbeddingView, rate: int
) -> tuple[np.ndarray, float]:
    """Return the example's window as the embedder receives it, and the power of its event."""
    excerpt = example.excerpt
    waveform, start, end = excerpt.waveform, example.start, example.end
    if not excerpt.mark:  # a candidate's window extends past its event, which a clip may not
        padding = round(view.max_padding_seconds * excerpt.sample_rate)
        waveform = np.pad(waveform - waveform.mean(), padding)
        start, end = (time + padding / excerpt.sample_rate for time in (start, end))
    window = view.get_window(start, end)
    rendered = view.render_window(StreamBuffer(waveform), excerpt.sample_rate, window, rate)
    event_size = min(len(rendered), example.duration * view.slowdown * rate)
    return rendered, float(np.square(rendered).sum()) / event_size + MIN_POWER


def embed_example(
    example: LocatedExample, view: EmbeddingView, embedder: Embedder, generator: np.random.Generator
) -> np.ndarray:
    """Return the example's embedding, averaged with that of a noisy copy if it is a clip."""
    rate = embedder.sample_rate
    rendered, power = render_example(example, view, rate)
    variants = [rendered]
    if not example.excerpt.mark:
        lead_size = round(view.lead * rate)
        padded = np.pad(rendered, (lead_size, 0))
        noise = add_noise(generator, np.zeros_like(padded), power * 10 ** (-EMBEDDING_SNR_DB / 10))
        variants.append(subtract_noise(padded + view.filter_rendered(noise, rate), lead_size))
    return normalize_rows(embedder.embed(variants, rate).sum(axis=0))


def embed_overlap(
    example: LocatedExample,
    other: LocatedExample,
    view: EmbeddingView,
    embedder: Embedder,
    fraction: float,
) -> np.ndarray:
    """Embed `example` with `other` over its first `fraction`."""
    rate = embedder.sample_rate
    (rendered, power), (added, added_power) = (
        render_example(e, view, rate) for e in (example, other)
    )
    gain = np.float32((OVERLAP_POWER_RATIO * power / added_power) ** 0.5)
    size = round(fraction * len(rendered))
    rendered[:size] += gain * np.resize(added[-size:], size)
    noise = add_noise(
        np.random.default_rng(size), np.zeros_like(rendered), power * 10 ** (-OVERLAP_SNR_DB / 10)
    )
    return embedder.embed_waveform(rendered + view.filter_rendered(noise, rate), rate)


def embed_interior(
    example: LocatedExample, view: EmbeddingView, embedder: Embedder, generator: np.random.Generator
) -> np.ndarray:
    """Embed a steady example without its onset and decay, in noise, as in a sustained run."""
    rate = embedder.sample_rate
    rendered, power = render_example(example, view, rate)
    margin = min(round(2 * view.padding * rate), len(rendered) // 3)
    interior = rendered[margin : len(rendered) - margin]
    noise = add_noise(generator, np.zeros_like(interior), power * 10 ** (-INTERIOR_SNR_DB / 10))
    return embedder.embed_waveform(interior + view.filter_rendered(noise, rate), rate)
