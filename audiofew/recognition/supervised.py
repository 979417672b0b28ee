"""Classifies clips with a supervised run, and rejects those that are unlike its training clips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from audiofew.dsp.arrays import normalize_rows, sigmoid, softmax
from audiofew.dsp.whitening import compute_class_means, compute_whitening_matrix
from audiofew.recognition.prediction import Predictor, reject_silence
from audiofew.utils.tensor_file import Arrays

SHRINKAGE, DISTANCE_QUANTILE = 1.0, 0.98
GATE_SHARPNESS = 18.0
MIN_SOFTMAX_CONFIDENCE = 0.5


@dataclass(frozen=True, eq=False)
class OutlierModel:
    """The Mahalanobis distance of a centred unit embedding to the nearest class (Lee et al. 2018)."""

    center: np.ndarray
    whitening: np.ndarray
    class_means: np.ndarray
    distance_limit: float = 1.0

    @classmethod
    def fit(cls, embeddings: np.ndarray, labels: np.ndarray) -> Self:
        """Fit to training clips. The limit is a quantile of their cross-validated distances."""
        is_odd = np.zeros(len(labels), bool)
        is_odd[np.argsort(labels, kind="stable")[1::2]] = True
        distances = [
            cls._fit_distance(embeddings[half], labels[half]).compute_distances(embeddings[~half])
            for half in (is_odd, ~is_odd)
        ]
        limit = float(np.quantile(np.concatenate(distances), DISTANCE_QUANTILE))
        return replace(cls._fit_distance(embeddings, labels), distance_limit=max(limit, 1e-6))

    def compute_distances(self, embeddings: np.ndarray) -> np.ndarray:
        """Return each row's distance as a multiple of the limit."""
        whitened = normalize_rows(embeddings - self.center) @ self.whitening
        distances = [np.linalg.norm(whitened - mean, axis=1) for mean in self.class_means]
        return np.min(distances, axis=0) / self.distance_limit

    @classmethod
    def _fit_distance(cls, embeddings: np.ndarray, labels: np.ndarray) -> Self:
        center = embeddings.mean(axis=0)
        unit_vectors = normalize_rows(embeddings - center)
        labels = np.unique(labels, return_inverse=True)[1]
        whitening = compute_whitening_matrix(unit_vectors, labels, SHRINKAGE)
        return cls(center, whitening, compute_class_means(unit_vectors, labels) @ whitening)


class SupervisedPredictor(Predictor):
    """A supervised run's softmax, times the probability that the clip is of any of its classes.

    That comes from an `OutlierModel` of the training embeddings that the run stored or, if it stored
    none, from the confidence of the softmax.

    Args:
        classify: Maps a waveform and its sample rate to the embedding and the logits.
        references: The training clips' `embeddings` and `labels`, or nothing.
    """

    def __init__(
        self,
        class_names: list[str],
        licence: str,
        classify: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]],
        references: Arrays,
    ) -> None:
        self.class_names, self.licence, self._classify = class_names, licence, classify
        self._outlier_model: OutlierModel | None = None
        if len(references.get("labels", ())) > 1:
            self._outlier_model = OutlierModel.fit(references["embeddings"], references["labels"])

    def compute_probabilities(
        self, waveforms: Sequence[np.ndarray], sample_rate: int
    ) -> np.ndarray:
        return np.stack([self._compute_row(waveform, sample_rate) for waveform in waveforms])

    def _compute_row(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        embedding, logits = self._classify(waveform, sample_rate)
        probabilities = softmax(logits)
        if self._outlier_model:
            margin = 1 - self._outlier_model.compute_distances(embedding[None])[0]
        else:
            margin = probabilities.max() - MIN_SOFTMAX_CONFIDENCE
        known = sigmoid(GATE_SHARPNESS * margin)
        return reject_silence(np.append(known * probabilities, 1 - known), waveform)
