"""Classifies some examples with the others, as a recognizer enrolled on those would."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from audiofew.recognition.classifier import OpenSetClassifier
from audiofew.recognition.classifier_config import (
    ClassifierConfig,
    average_configs,
    get_classifier_config,
)
from audiofew.recognition.combining import Candidates
from audiofew.recognition.enrollment import EnrollmentOptions, check_examples
from audiofew.recognition.examples import Example, encode_labels, encode_recordings
from audiofew.recognition.weighting import fit_weights


@dataclass(frozen=True, eq=False)
class EncoderComparison:
    """The examples' embeddings by each encoder. Rows are selected by indices or by a mask.

    Attributes:
        parts: Each encoder's centred (examples, dimension) embeddings.
        labels: Background's is `class_count`.
    """

    names: list[str]
    parts: list[np.ndarray]
    configs: list[ClassifierConfig]
    priors: list[float]
    labels: np.ndarray
    class_count: int
    recordings: np.ndarray
    false_alarm_rate: float | None = None

    @classmethod
    def create(
        cls, candidates: Candidates, examples: Sequence[Example], options: EnrollmentOptions
    ) -> Self:
        check_examples(examples, options)
        embedder, band = candidates.combine_equally(examples, options.band)
        class_names, labels = encode_labels(examples)
        return cls(
            names=[member.name for member in candidates.members],
            parts=embedder.embed_parts(examples, band),
            configs=[get_classifier_config(member.embedder) for member in candidates.members],
            priors=candidates.get_priors(len(class_names)),
            labels=labels,
            class_count=len(class_names),
            recordings=encode_recordings(examples),
            false_alarm_rate=options.false_alarm_rate,
        )

    def join_equally(self) -> np.ndarray:
        return np.hstack(self.parts) / np.float32(len(self.parts) ** 0.5)

    def fit_weights(self, rows: np.ndarray) -> np.ndarray:
        if len(self.parts) == 1:
            return np.ones(1)
        parts = [part[rows] for part in self.parts]
        return fit_weights(parts, self.labels[rows], self.class_count, self.priors)

    def classify(
        self, support: np.ndarray, queries: np.ndarray, only: str | None = None
    ) -> np.ndarray:
        """Return (queries, classes + 1) probabilities, by all encoders or `only` one."""
        weights = np.equal(self.names, only).astype(float) if only else self.fit_weights(support)
        examples, labels = self._join(weights, support), self.labels[support]
        config = average_configs(self.configs, weights.tolist())
        classifier = OpenSetClassifier.fit(examples, labels, self.class_count, config)
        if self.class_count == 1:
            recordings = self.recordings[support][labels == 0]
            classifier = classifier.fit_limit(
                examples[labels == 0], recordings, self.false_alarm_rate
            )
        return classifier.compute_probabilities(self._join(weights, queries))

    def _join(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        pairs = zip(weights, self.parts, strict=True)
        return np.hstack([np.float32(weight**0.5) * part[rows] for weight, part in pairs if weight])
