"""Candidate intervals, as (count, 2) arrays of start and stop frames, and their features."""

import functools
from collections.abc import Sequence

import numpy as np

from audiofew.detection.frames import COLUMN_COUNT, LEVEL_STEPS

PART_EDGES = np.array([-3, -1, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25, 2, 4])
"""In interval lengths from the start: three flanks, four inner parts, and three flanks."""
INNER_PARTS = slice(3, 7)
PART_COUNT = len(PART_EDGES) - 1
FEATURE_COUNT = PART_COUNT * COLUMN_COUNT
MIN_LENGTH, MAX_LENGTH = 4, 128  # frames; a shorter interval would have empty parts
SHRINKAGE = 0.6  # of each inner part to their mean, which tolerates differences in timing
MIN_SQUARED_NORM = 0.1 * FEATURE_COUNT  # keeps the features of mere noise short
STARTS_PER_LENGTH = 8


def list_intervals(lengths: Sequence[int], first_stop: int, last_stop: int) -> np.ndarray:
    """List the intervals that start at frame 0 or later and stop in [`first_stop`, `last_stop`].

    Each length starts at the multiples of a power of two, whatever range is asked for.
    """
    groups = []
    for length in lengths:
        stride = 1 << max(0, (length // STARTS_PER_LENGTH).bit_length() - 1)
        first_start = max(0, first_stop - length)
        starts = np.arange(first_start + -first_start % stride, last_stop - length + 1, stride)
        groups.append(starts[:, None] + (0, length))
    return np.concatenate(groups)


def compute_iou(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the (left, right) intersection over union."""
    overlaps = np.minimum(left[:, 1:], right[:, 1]) - np.maximum(left[:, :1], right[:, 0])
    unions = np.maximum(left[:, 1:], right[:, 1]) - np.minimum(left[:, :1], right[:, 0])
    return overlaps.clip(0) / unions


def get_margins(max_length: int, reach: int) -> tuple[int, int]:
    """Return how many frames before its start and after its stop an interval's features read."""
    return int(-PART_EDGES[0] * max_length), reach


def shrink_inner_parts(parts: np.ndarray) -> None:
    """Shrink the inner parts of (..., parts, columns) in place. The map is linear and symmetric."""
    inner = parts[..., INNER_PARTS, :]
    shared = np.einsum("...pc->...c", inner)[..., None, :] * (SHRINKAGE / inner.shape[-2])
    inner *= 1 - SHRINKAGE
    inner += shared


class IntervalFeatures:
    """Describes intervals of `frames` by the mean of each part, centred and normalised.

    Args:
        frames: (frames, columns), including the margins of `get_margins`.
        start: The position of the first frame.
        reach: The most frames after an interval's stop that its flanks cover.
    """

    def __init__(self, frames: np.ndarray, start: int, reach: int) -> None:
        self._start, self._reach = start, reach
        self._sums = np.zeros((len(frames) + 1, COLUMN_COUNT), np.int32)
        np.cumsum(frames.astype(np.int32), axis=0, out=self._sums[1:])

    def compute_features(self, intervals: np.ndarray) -> np.ndarray:
        """Return (intervals, `FEATURE_COUNT`) rows with a norm below 1."""
        edges, sizes = self._get_edges(intervals)
        sums = self._sums[edges]
        parts = (sums[:, 1:] - sums[:, :-1]).astype(np.float32)
        parts /= LEVEL_STEPS * sizes[..., None]
        shrink_inner_parts(parts)
        features = parts.reshape(len(intervals), FEATURE_COUNT)
        features -= np.einsum("if->i", features)[:, None] / FEATURE_COUNT
        features /= np.sqrt(np.einsum("if,if->i", features, features) + MIN_SQUARED_NORM)[:, None]
        return features

    def bound_products(self, intervals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return an upper bound of `compute_features(intervals) @ weights` at a tenth of the cost.

        It is the exact product before normalisation, divided by the smallest possible norm.
        """
        part_weights = (weights - weights.mean()).astype(np.float64).reshape(PART_COUNT, -1)
        shrink_inner_parts(part_weights)
        projections = (self._sums @ part_weights.T).ravel()
        edges, sizes = self._get_edges(intervals)
        edges *= PART_COUNT
        parts = np.arange(PART_COUNT)
        differences = projections[edges[:, 1:] + parts] - projections[edges[:, :-1] + parts]
        products = np.einsum("ip->i", differences / sizes) / LEVEL_STEPS
        return products.clip(0) / MIN_SQUARED_NORM**0.5 + 1e-3

    def _get_edges(self, intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of each part's edges in the cumulative sums, and each part's size."""
        lengths = intervals[:, 1] - intervals[:, 0]
        offsets, sizes = _get_part_table(self._reach)
        return offsets[lengths] + (intervals[:, :1] - self._start), sizes[lengths]


@functools.cache
def _get_part_table(reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets of the parts' edges, and the parts' sizes, for every interval length."""
    lengths = np.arange(2 * MAX_LENGTH)[:, None]
    offsets = np.floor(lengths * PART_EDGES + 0.5).astype(np.int32)
    # Each flank after the interval keeps at least one frame within the reach.
    offsets = np.minimum(offsets, lengths + reach - np.arange(PART_COUNT, -1, -1).clip(max=3))
    return offsets, np.diff(offsets).clip(1).astype(np.float32)
