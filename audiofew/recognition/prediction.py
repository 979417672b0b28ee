"""Classifies clips with the examples of a recognizer."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from audiofew.dsp.arrays import Array
from audiofew.dsp.trimming import is_silent
from audiofew.embedding.base import Embedder
from audiofew.embedding.combined import CombinedEmbedder
from audiofew.errors import InputError
from audiofew.recognition.classifier import OpenSetClassifier
from audiofew.recognition.classifier_config import get_classifier_config
from audiofew.recognition.collection import UNKNOWN
from audiofew.recognition.descriptions import extend_classifier
from audiofew.recognition.enrollment import DEFAULT_CLIP_SECONDS, BandVariant, Enrollment
from audiofew.recognition.inputs import SampleRateError

logger = logging.getLogger(__name__)


class Prediction(NamedTuple):
    """The result for one clip.

    Attributes:
        label: A class, or `unknown`. It is empty if there is an `error`.
        probability: The probability that the sound is of the class `nearest`.
        error: Why the file could not be used.
        anomaly: With one class, the distance from its examples as a multiple of the limit.
    """

    file: str
    label: str
    probability: float
    nearest: str
    error: str | None = None
    anomaly: float | None = None


class ClipScores(NamedTuple):
    probabilities: np.ndarray
    anomaly: float | None = None


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold={threshold:g} is invalid: it is a probability.", "threshold")


class Predictor(ABC):
    """Maps a waveform to the probabilities of `class_names` and, last, of `unknown`."""

    class_names: list[str]
    licence: str
    typical_seconds = DEFAULT_CLIP_SECONDS

    @abstractmethod
    def compute_probabilities(
        self, waveforms: Sequence[np.ndarray], sample_rate: int
    ) -> np.ndarray:
        """Return (waveforms, classes + 1) probabilities. No row depends on another waveform.

        Raises:
            SampleRateError: `sample_rate` is too low for every class.
        """

    def compute_scores(self, waveforms: Sequence[np.ndarray], sample_rate: int) -> list[ClipScores]:
        """Like `compute_probabilities`, with each clip's anomaly score if there is one."""
        return list(map(ClipScores, self.compute_probabilities(waveforms, sample_rate)))

    def create_prediction(
        self, file: str, scores: ClipScores, threshold: float | None
    ) -> Prediction:
        """Label a clip `unknown` below `threshold` or, without one, if that is the likeliest."""
        labels, nearest = [*self.class_names, UNKNOWN], scores.probabilities[:-1].argmax()
        probability = round(float(scores.probabilities[nearest]), 4)
        label = labels[scores.probabilities.argmax()]
        if threshold is not None:
            label = labels[nearest] if probability >= threshold else UNKNOWN
        return Prediction(file, label, probability, labels[nearest], anomaly=scores.anomaly)


def reject_silence(probabilities: Array, waveform: Array) -> Array:
    """Return `probabilities`, or certainty of `unknown` if `waveform` is silent or constant."""
    xp = waveform.__array_namespace__()
    unknown = np.zeros(probabilities.shape[0], np.float32)
    unknown[-1] = 1
    return xp.where(is_silent(waveform), xp.asarray(unknown), probabilities)


class BandClassifier(NamedTuple):
    """The embedder and classifier for one band, and the indices of the classifier's outputs."""

    variant: BandVariant
    embedder: Embedder
    classifier: OpenSetClassifier
    output_indices: np.ndarray


class ExamplePredictor(Predictor):
    """Compares a clip with the examples, in as much of the band as its sample rate holds.

    Args:
        find_variant: Returns the variant for a sample rate that cuts the band, if there is one.
    """

    def __init__(
        self,
        embedder: Embedder,
        enrollment: Enrollment,
        find_variant: Callable[[int], BandVariant | None],
    ) -> None:
        described_names = [description.label for description in enrollment.options.descriptions]
        self.class_names = sorted({*enrollment.class_names, *described_names})
        self.licence, self.typical_seconds = embedder.licence, enrollment.typical_seconds
        self._embedder, self._enrollment, self._find_variant = embedder, enrollment, find_variant
        self._classifiers: dict[float, BandClassifier | None] = {}
        self._lock = threading.Lock()

    def compute_probabilities(
        self, waveforms: Sequence[np.ndarray], sample_rate: int
    ) -> np.ndarray:
        return np.stack([row.probabilities for row in self.compute_scores(waveforms, sample_rate)])

    def compute_scores(self, waveforms: Sequence[np.ndarray], sample_rate: int) -> list[ClipScores]:
        _, embedder, classifier, output_indices = self.get_classifier(sample_rate)
        scores = []
        # A product of all rows at once would round differently for each batch size.
        for embedding, waveform in zip(
            embedder.embed(waveforms, sample_rate), waveforms, strict=True
        ):
            row = np.zeros(len(self.class_names) + 1, np.float32)
            row[output_indices] = classifier.compute_probabilities(embedding[None])[0]
            anomaly = None
            if model := classifier.anomaly_model:
                audible = embedding * (not is_silent(waveform))
                anomaly = round(float(model.compute_scores(audible[None])[0]), 4)
            scores.append(ClipScores(reject_silence(row, waveform), anomaly))
        return scores

    def get_classifier(self, sample_rate: float) -> BandClassifier:
        band = self._enrollment.band
        cutoff = min(band.high, sample_rate / 2) if self._embedder.is_band_selective else band.high
        with self._lock:
            if cutoff not in self._classifiers:
                self._classifiers[cutoff] = self._fit_classifier(cutoff)
            classifier = self._classifiers[cutoff]
        if classifier is None:
            raise SampleRateError(
                f"at {sample_rate:,.0f} Hz it holds nothing above {cutoff:,.0f} Hz, and "
                f"every enrolled class needs more of the band from {band.low:,.0f} to "
                f"{band.high:,.0f} Hz. Record at a higher sample rate, or enroll with a lower band"
            )
        return classifier

    def _fit_classifier(self, cutoff: float) -> BandClassifier | None:
        enrollment = self._enrollment
        variant: BandVariant | None
        if cutoff == enrollment.band.high:
            variant = enrollment.get_full_variant()
        else:
            variant = self._find_variant(round(2 * cutoff))
        if variant is None:
            return None
        is_retained = variant.is_class_retained
        if lost_names := [enrollment.class_names[i] for i in np.flatnonzero(~is_retained)]:
            logger.warning(
                f"Audio at {2 * cutoff:,.0f} Hz cannot hold these classes, so it is classified "
                f"among the others: {', '.join(lost_names)}."
            )
        names = [enrollment.class_names[i] for i in np.flatnonzero(is_retained)]
        embedder = self._embedder.with_band(variant.band)
        classifier = self._fit_examples(variant) if names else None
        if descriptions := enrollment.options.descriptions:
            assert isinstance(embedder, CombinedEmbedder)
            counts = np.bincount(enrollment.labels)[np.flatnonzero(is_retained)].tolist()
            example_counts = dict(zip(names, counts, strict=True))
            classifier, names = extend_classifier(
                classifier, example_counts, descriptions, embedder
            )
        assert classifier is not None
        indices = {name: index for index, name in enumerate(self.class_names)}
        output_indices = np.array([*map(indices.get, names), len(indices)])
        return BandClassifier(variant, embedder, classifier, output_indices)

    def _fit_examples(self, variant: BandVariant) -> OpenSetClassifier:
        enrollment = self._enrollment
        used_labels = np.flatnonzero(np.append(variant.is_class_retained, True))
        is_used = np.isin(enrollment.labels, used_labels)
        labels = np.searchsorted(used_labels, enrollment.labels[is_used])
        config = get_classifier_config(self._embedder)
        class_count = len(used_labels) - 1
        classifier = OpenSetClassifier.fit(variant.embeddings[is_used], labels, class_count, config)
        if len(enrollment.class_names) > 1 or enrollment.options.descriptions:
            return classifier
        rows, rate = enrollment.labels == 0, enrollment.options.false_alarm_rate
        return classifier.fit_limit(variant.embeddings[rows], enrollment.recordings[rows], rate)
