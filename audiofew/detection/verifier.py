"""The second stage: compares a candidate with the examples and with the hardest negatives."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from audiofew.dsp.arrays import normalize_rows

KERNEL_SHARPNESS = 2
RIDGE_PENALTY = 0.3


class Descriptors(NamedTuple):
    """Rows of interval features and of embeddings. Without an embedder those have no columns."""

    features: np.ndarray
    embeddings: np.ndarray

    def select(self, selection: np.ndarray | slice) -> Self:
        return type(self)(self.features[selection], self.embeddings[selection])

    @classmethod
    def concatenate(cls, *parts: Self) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Verifier:
    """Kernel ridge regression on the features, and linear scores of the embedding.

    Attributes:
        anchors: The unit features of the examples and the negatives, rounded to float16.
        kernel_weights: One per anchor.
        embedding_weights: (2, dimension): a ridge regression, and the examples' mean direction.
        embedding_mean: That of generic sounds, which is subtracted from every embedding.
    """

    anchors: np.ndarray
    kernel_weights: np.ndarray
    embedding_weights: np.ndarray
    embedding_mean: np.ndarray

    @classmethod
    def fit(cls, positives: Descriptors, negatives: Descriptors, mean: np.ndarray) -> Self:
        """Fit to the examples and the negatives, whose features and embeddings need not pair up."""
        rows = Descriptors.concatenate(positives, negatives)
        positive_count = len(positives.embeddings)
        anchors = normalize_rows(rows.features).astype(np.float16).astype(np.float32)
        kernel_weights = _solve_dual(_apply_kernel(anchors @ anchors.T), len(positives.features))
        embeddings = normalize_rows(rows.embeddings - mean)
        ridge_weights = _solve_dual(embeddings @ embeddings.T, positive_count) @ embeddings
        prototype = normalize_rows(embeddings[:positive_count].sum(axis=0))
        return cls(anchors, kernel_weights, np.stack([ridge_weights, prototype]), mean)

    def score_features(self, features: np.ndarray) -> np.ndarray:
        """Return the kernel regression's score of each row: about 1 for the class, 0 otherwise."""
        similarities = _apply_kernel(np.einsum("if,af->ia", normalize_rows(features), self.anchors))
        return np.einsum("ia,a->i", similarities, self.kernel_weights)

    def score_embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        """Return (embeddings, 2): the ridge score, and the cosine to the examples' mean."""
        centered = normalize_rows(embeddings - self.embedding_mean)
        return np.einsum("id,sd->is", centered, self.embedding_weights)


def _apply_kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(KERNEL_SHARPNESS * (cosines - 1))


def _solve_dual(gram: np.ndarray, positive_count: int) -> np.ndarray:
    """Return the ridge coefficients for targets of 1 in the first rows and 0 in the others."""
    targets = np.arange(len(gram)) < positive_count
    return np.linalg.solve(gram + RIDGE_PENALTY * np.eye(len(gram)), targets).astype(np.float32)
