"""Collects the weighted rows that one class's proposer is fitted on."""

from collections.abc import Sequence

import numpy as np

from audiofew.detection.frames import COLUMN_COUNT
from audiofew.detection.intervals import PART_COUNT
from audiofew.detection.proposer import LengthModel, Proposer
from audiofew.dsp.band_power import BAND_COUNT
from audiofew.dsp.logistic import solve_logistic

NO_FOLD = -1
SHIFTS = -1, 0, 1  # in bands


class TrainingSet:
    """Groups of feature rows. Each group's weight is divided evenly among its rows.

    Positives and negatives each have half of the total weight.
    """

    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []
        self._groups: list[tuple[bool, float, int]] = []

    def add_positives(self, rows: np.ndarray, weight: float, fold: int) -> None:
        """Add the rows of one example, also shifted by one band in each direction."""
        parts = rows.reshape(len(rows), PART_COUNT, COLUMN_COUNT)
        shifted = []
        for shift in SHIFTS:
            columns = np.arange(COLUMN_COUNT)
            columns[:BAND_COUNT] = (columns[:BAND_COUNT] + shift).clip(0, BAND_COUNT - 1)
            shifted.append(parts[..., columns].reshape(rows.shape))
        self._add_group(np.concatenate(shifted), True, weight, fold)

    def add_negatives(self, rows: Sequence[np.ndarray], weight: float) -> None:
        if sum(map(len, rows)):
            self._add_group(np.concatenate(rows), False, weight, NO_FOLD)

    def _add_group(self, rows: np.ndarray, is_positive: bool, weight: float, fold: int) -> None:
        if weight > 0:
            self._rows.append(rows)
            self._groups.append((is_positive, weight / len(rows), fold))

    def fit_proposers(
        self, length_model: LengthModel, penalty: float, fold_count: int = 0
    ) -> list[Proposer]:
        """Return the proposer of all rows, followed by one without each of `fold_count` folds."""
        row_counts = list(map(len, self._rows))
        targets, weights, folds = (
            np.repeat(column, row_counts) for column in zip(*self._groups, strict=True)
        )
        row_weights = np.stack([weights, *(weights * (folds != f) for f in range(fold_count))])
        for is_selected in (targets, ~targets):
            row_weights[:, is_selected] /= 2 * row_weights[:, is_selected].sum(
                axis=1, keepdims=True
            )
        coefficients, intercepts = solve_logistic(
            np.concatenate(self._rows),
            targets.astype(np.float32),
            row_weights.astype(np.float32),
            penalty,
        )
        return [
            Proposer(length_model, np.ascontiguousarray(row), float(intercept))
            for row, intercept in zip(coefficients, intercepts, strict=True)
        ]
