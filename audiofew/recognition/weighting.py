"""Weights encoders by how well each separates the examples' classes."""

from collections.abc import Sequence

import numpy as np

from audiofew.dsp.arrays import normalize_rows

# Chosen on the development parts of benchmarks/encoder_collections.py.
SEPARATION_EXPONENT = 4
MIN_RELATIVE_WEIGHT = 0.1  # of the largest; an encoder below it is dropped
MIN_SEPARATION, MIN_DEVIATION = 0.1, 0.02
MAX_COMPARED_EXAMPLES = 600


def fit_weights(
    parts: Sequence[np.ndarray], labels: np.ndarray, class_count: int, priors: Sequence[float]
) -> np.ndarray:
    """Return each encoder's weight. They sum to 1.

    Args:
        parts: Each encoder's (examples, dimension) embeddings. Background is only used with one
            class, as the sounds to separate it from.
        priors: The relative weights if there is no pair of one class, or none of two classes.
    """
    rows = np.flatnonzero(labels < max(class_count, 2))
    rows = rows[:: 1 + len(rows) // MAX_COMPARED_EXAMPLES]
    labels = labels[rows]
    is_different = labels[:, None] != labels
    is_same = ~is_different & ~np.eye(len(rows), dtype=bool) & (labels < class_count)
    weights = np.array(priors, float)
    if is_same.any() and is_different.any():
        separations = [_compute_separation(part[rows], is_same, is_different) for part in parts]
        pair_count = is_same.sum() / 2
        exponent = SEPARATION_EXPONENT * pair_count / (pair_count + 1)  # few pairs show little
        weights = (np.array(separations) / max(separations)) ** exponent
        weights[weights < MIN_RELATIVE_WEIGHT] = 0
    return weights / weights.sum()


def _compute_separation(
    embeddings: np.ndarray, is_same: np.ndarray, is_different: np.ndarray
) -> float:
    """Return the mean cosine within classes less that between them, over the latter's deviation."""
    centered = normalize_rows(embeddings - embeddings.mean(axis=0))
    cosines = centered @ centered.T
    within, between = cosines[is_same], cosines[is_different]
    separation = (within.mean() - between.mean()) / max(between.std(), MIN_DEVIATION)
    return max(float(separation), MIN_SEPARATION)
