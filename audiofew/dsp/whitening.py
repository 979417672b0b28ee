"""Within-class whitening."""

import numpy as np


def compute_class_means(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the mean of (rows, dimension) `vectors` for each class index up to `labels.max()`."""
    counts = np.bincount(labels)
    sums = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(sums, labels, vectors)
    return sums / np.maximum(counts, 1)[:, None]


def compute_whitening_matrix(
    vectors: np.ndarray, labels: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Return the inverse square root of the within-class covariance of `vectors`, in float64.

    Args:
        vectors: (rows, dimension).
        labels: Each row's class index.
        shrinkage: Added to each eigenvalue, after scaling their mean to 1.
    """
    dimension = vectors.shape[1]
    residuals = vectors - compute_class_means(vectors, labels)[labels]
    _, singular_values, directions = np.linalg.svd(residuals, full_matrices=False)
    eigenvalues = np.square(singular_values)
    eigenvalues /= max(eigenvalues.sum() / dimension, 1e-12)
    null_space_gain = shrinkage**-0.5
    gains = (eigenvalues + shrinkage) ** -0.5 - null_space_gain
    return directions.T * gains @ directions + null_space_gain * np.eye(dimension)
