"""Locates a query's events in a few seconds of audio."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audiofew.detection.detector import MIN_THRESHOLD, Detector
from audiofew.detection.examples import choose_resolution, create_resolution, locate_example
from audiofew.detection.model import DetectionModel
from audiofew.dsp.band_power import compute_band_power
from audiofew.embedding.base import Embedder
from audiofew.recognition.excerpts import Excerpt

TEMPLATE_FRAME_COUNT = 12
QUIET_QUANTILE, LOUD_QUANTILE = 0.2, 0.9
MIN_FLOOR = 1e-8  # of the peak power
MIN_CORRELATION = 0.3


class Match(NamedTuple):
    """An event in seconds, with a score from `MIN_THRESHOLD` to 1."""

    start: float
    end: float
    score: float


class Locator(ABC):
    """Finds the events of one class.

    Attributes:
        event_seconds: Their typical length.
        confident_score: A search ends once it has enough matches with this score.
    """

    event_seconds: float
    confident_score: float

    @abstractmethod
    def locate_events(self, waveform: np.ndarray, sample_rate: int) -> list[Match]: ...


class DetectorLocator(Locator):
    """Scores events by the probability of a detector of one class."""

    confident_score = 0.5

    def __init__(self, model: DetectionModel, embedder: Embedder | None) -> None:
        self._model, self._embedder = model, embedder
        self.event_seconds = model.classes[0].typical_seconds

    def locate_events(self, waveform: np.ndarray, sample_rate: int) -> list[Match]:
        if sample_rate < self._model.classes[0].min_sample_rate:
            return []
        events = Detector(self._model, sample_rate, self._embedder, MIN_THRESHOLD).flush(waveform)
        return [Match(event.start, event.end, event.probability) for event in events]


class TemplateLocator(Locator):
    """Scores events by their correlation with the spectrogram of a clip.

    A detector that is fitted on a short clip expects silence around the sound, and so fails in a
    dense scene. A template ignores the surroundings, but not a difference in timing.
    """

    confident_score = math.inf

    def __init__(self, clip: Excerpt, band: tuple[float, float] | None) -> None:
        self.event_seconds = len(clip.waveform) / clip.sample_rate
        bounds = choose_resolution([locate_example(clip, band)], band)
        frame_seconds = max(self.event_seconds / TEMPLATE_FRAME_COUNT, 2 / clip.sample_rate)
        self._resolution = create_resolution(frame_seconds, bounds.low, bounds.high)
        power = compute_band_power(clip.waveform, clip.sample_rate, self._resolution)
        self._power = power / max(power.sum(axis=1).max(), 1e-30)

    def locate_events(self, waveform: np.ndarray, sample_rate: int) -> list[Match]:
        power, length = (
            compute_band_power(waveform, sample_rate, self._resolution),
            len(self._power),
        )
        floor = np.quantile(power, QUIET_QUANTILE, axis=0) + MIN_FLOOR * power.max() + 1e-30
        # The template is placed over this audio's noise floor, at the level of its loud frames.
        template = np.log1p(self._power * np.quantile(power.sum(axis=1), LOUD_QUANTILE) / floor)
        frames = np.pad(np.log1p(power / floor), ((0, max(0, length - len(power))), (0, 0)))
        scores = correlate_template(frames, template)
        peaks = sliding_window_view(np.pad(scores, length - 1), 2 * length - 1).max(axis=1)
        frame_seconds = self._resolution.frame_seconds
        return [
            Match(start * frame_seconds, (start + length) * frame_seconds, float(scores[start]))
            for start in np.flatnonzero((scores == peaks) & (scores >= MIN_CORRELATION)).tolist()
        ]


def correlate_template(frames: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Return Pearson's correlation of (length, bands) `template` with `frames` from each start."""
    template, count = template - template.mean(), len(frames) - len(template) + 1
    products = sum(frames[offset : offset + count] @ row for offset, row in enumerate(template))
    sums, squares = (
        sliding_window_view(values.sum(axis=1, dtype=float), len(template)).sum(axis=1)
        for values in (frames, frames**2)
    )
    variances = (squares - sums**2 / template.size) * np.square(template).sum()
    return (products / np.sqrt(variances.clip(1e-6))).clip(max=1)
