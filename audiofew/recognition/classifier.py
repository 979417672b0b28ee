"""Maps an embedding to calibrated probabilities of the classes, and of `unknown`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from audiofew.dsp.arrays import Array, sigmoid, softmax
from audiofew.dsp.ridge import solve_ridge
from audiofew.recognition.classifier_config import CHAIN_CONFIG, ClassifierConfig
from audiofew.recognition.one_class import DEFAULT_FALSE_ALARM_RATE, MIN_GROUP_COUNT, AnomalyModel

# Chosen on held-out ESC-50 classes, and on the development clips of benchmarks/own_sounds.py.
RIDGE_PENALTY = 0.3
CLASS_SCALING = 0.5  # how far a class's scale follows its own examples rather than all
BACKGROUND_WEIGHT, BACKGROUND_MARGIN = 0.4, 0.1
SHARPNESS_EXPONENT, FULL_SHARPNESS_EXAMPLES = 0.3, 5
MIN_SCORE, MAX_TYPICAL_SCORE = 0.05, 0.95
MAX_COMPARED_EXAMPLES = 500


@dataclass(frozen=True, eq=False)
class OpenSetClassifier:
    """Ridge regression from unit embeddings to the classes and the background.

    It has no intercept, so a sound that resembles no example scores zero, and is unknown.
    Leave-one-out scores set the scale of each class and the sharpness of the softmax.

    Attributes:
        weights: (dimension, classes + 1), scaled so that a sound scores about 1 for its own class.
        references: (dimension, examples), scaled so that the nearest one typically scores 1,
            plus its weighted cosine.
        anomaly_model: For a single class, replaces the test of familiarity.
    """

    weights: np.ndarray
    references: np.ndarray
    background_weight: float
    sharpness: float
    familiarity_threshold: float
    gate_sharpness: float
    anomaly_model: AnomalyModel | None = None

    @classmethod
    def fit(
        cls,
        embeddings: np.ndarray,
        labels: np.ndarray,
        class_count: int,
        config: ClassifierConfig = CHAIN_CONFIG,
    ) -> Self:
        """Fit (examples, dimension) `embeddings`. Background has the label `class_count`."""
        targets = np.eye(class_count + 1, dtype=np.float32)[labels]
        weights, held_out_scores = solve_ridge(embeddings, targets, RIDGE_PENALTY)
        counts = targets.sum(axis=0)[:-1]
        is_testable = np.append(counts, 0)[labels] > 1
        held_out_scores, held_out_labels = held_out_scores[is_testable, :-1], labels[is_testable]

        typical_scores = _estimate_typical_scores(
            held_out_scores, held_out_labels, counts, config.prior_cosine
        )
        scales = 1 / np.append(typical_scores, _compute_geometric_mean(typical_scores))
        is_class_example = labels < class_count
        references = embeddings[is_class_example]
        nearest_cosine = _estimate_nearest_cosine(
            references, is_testable[is_class_example], config.prior_cosine
        )
        # The more background there is per example, the higher every sound scores as background.
        balance = min(1, len(references) / max(1, len(labels) - len(references)))
        return cls(
            weights=(weights * scales).astype(np.float32),
            references=references.T * np.float32(1 / nearest_cosine + config.cosine_weight),
            background_weight=BACKGROUND_WEIGHT * balance**0.5,
            sharpness=_fit_sharpness(
                held_out_scores * scales[:-1], held_out_labels, counts, config
            ),
            familiarity_threshold=config.familiarity_threshold,
            gate_sharpness=config.gate_sharpness,
        )

    def fit_limit(
        self, embeddings: np.ndarray, recordings: np.ndarray, false_alarm_rate: float | None
    ) -> Self:
        """Add an `AnomalyModel` of a single class's examples, if there are enough of them."""
        if len(embeddings) < MIN_GROUP_COUNT:
            return self
        rate = false_alarm_rate or DEFAULT_FALSE_ALARM_RATE
        return replace(self, anomaly_model=AnomalyModel.fit(embeddings, recordings, rate))

    def compute_probabilities(self, embeddings: Array) -> Array:
        """Map (sounds, dimension) to (sounds, classes + 1), with `unknown` last."""
        xp = embeddings.__array_namespace__()
        scores = embeddings @ xp.asarray(self.weights)
        class_scores, background_scores = scores[:, :-1], scores[:, -1]
        best_scores = xp.max(class_scores, axis=1)
        contrast = best_scores - self.background_weight * background_scores - BACKGROUND_MARGIN
        if self.anomaly_model:
            logits = self.anomaly_model.compute_logits(embeddings)
        else:
            nearest_scores = xp.max(embeddings @ xp.asarray(self.references), axis=1)
            familiarity = (best_scores + nearest_scores) / 2 - self.familiarity_threshold
            logits = self.gate_sharpness * familiarity
        known = sigmoid(xp.minimum(logits, self.gate_sharpness * contrast))[:, None]
        return xp.concat([known * softmax(self.sharpness * class_scores), 1 - known], axis=1)


def _compute_geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def _estimate_nearest_cosine(
    examples: np.ndarray, is_testable: np.ndarray, prior_cosine: float
) -> float:
    """Return the typical cosine between a new sound of a class and its nearest example."""
    rows = np.flatnonzero(is_testable)[:: 1 + len(examples) // MAX_COMPARED_EXAMPLES]
    cosines = examples[rows] @ examples.T
    cosines[np.arange(len(rows)), rows] = 0
    return _compute_geometric_mean(np.append(cosines.max(axis=1, initial=MIN_SCORE), prior_cosine))


def _compute_prior_score(example_counts: np.ndarray, prior_cosine: float) -> np.ndarray:
    """Return the ridge score of a new sound if all cosines within its class are `prior_cosine`."""
    return example_counts * prior_cosine / (1 + RIDGE_PENALTY + (example_counts - 1) * prior_cosine)


def _estimate_typical_scores(
    held_out_scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, prior_cosine: float
) -> np.ndarray:
    """Return the score of a new sound of each class, shrunk towards that of the other classes."""
    best_scores = held_out_scores.max(axis=1, initial=MIN_SCORE)
    log_ratios = np.log(best_scores / _compute_prior_score(counts[labels] - 1, prior_cosine))
    shared_ratio = log_ratios.sum() / (len(log_ratios) + 1)
    class_ratios = np.bincount(labels, log_ratios - shared_ratio, len(counts)) / (counts + 2)
    corrections = np.exp(shared_ratio + CLASS_SCALING * class_ratios)
    return np.minimum(
        _compute_prior_score(np.maximum(counts, 1), prior_cosine) * corrections, MAX_TYPICAL_SCORE
    )


def _fit_sharpness(
    held_out_scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, config: ClassifierConfig
) -> float:
    """Return the softmax's inverse temperature with the highest posterior probability."""
    support = np.clip(counts.mean() / FULL_SHARPNESS_EXAMPLES, 1 / FULL_SHARPNESS_EXAMPLES, 1)
    prior = config.prior_sharpness * support**SHARPNESS_EXPONENT
    prior *= config.single_example_factor ** np.mean(counts == 1)
    log_factors = np.linspace(-1.5, 1.5, 31)
    candidates = prior * np.exp(log_factors)
    log_posteriors = -((log_factors / 0.3) ** 2) / 2
    for index, sharpness in enumerate(candidates):
        likelihoods = softmax(sharpness * held_out_scores)[np.arange(len(labels)), labels]
        log_posteriors[index] += np.log(likelihoods + 1e-3).sum()  # one may be mislabelled
    return float(candidates[log_posteriors.argmax()])
