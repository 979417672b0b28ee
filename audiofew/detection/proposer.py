"""The first stage: a linear classifier of intervals with a prior on their length."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from audiofew.detection.frames import FrameStream
from audiofew.detection.intervals import MAX_LENGTH, MIN_LENGTH, IntervalFeatures, get_margins

LENGTHS_PER_OCTAVE = 3
MIN_LENGTH_RATIO, MAX_LENGTH_RATIO = 0.5, 2.5  # to the shortest and the longest example
PRIOR_VARIANCE = 0.2  # of the log length, which counts as one more example
PRIOR_WEIGHT = 1.5
LONGER_PRIOR_FACTOR = 0.7  # a part of a long event resembles the whole, so long ones cost less
MIN_REACH_SECONDS = 0.6
INTERVALS_PER_PASS = 256


@dataclass(frozen=True)
class LengthModel:
    """The lengths in frames that are searched, and a log-normal prior over them.

    Attributes:
        reach: How many frames after its stop a candidate's features cover.
    """

    lengths: tuple[int, ...]
    log_mean: float
    log_variance: float
    reach: int

    @classmethod
    def fit(cls, durations: np.ndarray, frame_seconds: float, variance_factor: float) -> Self:
        logs = np.log2((durations / frame_seconds).clip(MIN_LENGTH, MAX_LENGTH))
        bounds = logs.min() + np.log2(MIN_LENGTH_RATIO), logs.max() + np.log2(MAX_LENGTH_RATIO)
        grid = np.exp2(np.arange(*bounds, 1 / LENGTHS_PER_OCTAVE)).round()
        lengths = np.unique(grid.clip(MIN_LENGTH, MAX_LENGTH).astype(int)).tolist()
        logs *= np.log(2)
        variance = variance_factor * (len(logs) * logs.var() + PRIOR_VARIANCE) / (len(logs) + 1)
        reach = min(3 * lengths[-1], max(np.exp(logs.mean()), MIN_REACH_SECONDS / frame_seconds))
        return cls(tuple(lengths), float(logs.mean()), float(variance), round(reach))

    @property
    def typical_length(self) -> float:
        return float(np.exp(self.log_mean))

    @property
    def max_length(self) -> int:
        return self.lengths[-1]

    @cached_property
    def _log_priors(self) -> np.ndarray:
        deviations = np.log(np.arange(MAX_LENGTH + 1).clip(1)) - self.log_mean
        weights = PRIOR_WEIGHT * np.where(deviations > 0, LONGER_PRIOR_FACTOR, 1)
        return (-weights * deviations**2 / (2 * self.log_variance)).astype(np.float32)

    def get_log_priors(self, intervals: np.ndarray) -> np.ndarray:
        return self._log_priors[intervals[:, 1] - intervals[:, 0]]

    def create_features(self, stream: FrameStream, start: int, stop: int) -> IntervalFeatures:
        """Return the features of the intervals that lie between frames `start` and `stop`."""
        before, after = get_margins(self.max_length, self.reach)
        frames = stream.get_padded_frames(start - before, stop + after)
        return IntervalFeatures(frames, start - before, self.reach)


@dataclass(frozen=True, eq=False)
class Proposer:
    """Scores an interval by the logit of its features plus the log prior of its length."""

    length_model: LengthModel
    weights: np.ndarray
    intercept: float

    def compute_logits(self, features: np.ndarray) -> np.ndarray:
        return np.einsum("if,f->i", features, self.weights) + np.float32(self.intercept)

    def propose(
        self, features: IntervalFeatures, intervals: np.ndarray, min_score: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the intervals that score above `min_score`, and their scores."""
        priors = self.length_model.get_log_priors(intervals)
        bounds = features.bound_products(intervals, self.weights) + self.intercept + priors
        indices = np.flatnonzero(bounds > min_score)
        scores = priors[indices]
        for first in range(0, len(indices), INTERVALS_PER_PASS):
            selection = slice(first, first + INTERVALS_PER_PASS)
            rows = features.compute_features(intervals[indices[selection]])
            scores[selection] += self.compute_logits(rows)
        return indices[scores > min_score], scores[scores > min_score]
