"""Estimates the accuracy of a recognizer from its examples, by cross-validation."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from audiofew.recognition.comparison import EncoderComparison
from audiofew.recognition.examples import Example, encode_labels

ESC50_FILE_NAME = re.compile(r"/[1-5]-(\d+)-[A-Z]-\d+\.")
MAX_FOLD_COUNT, LARGE_SET_FOLD_COUNT, LARGE_SET_SIZE = 50, 10, 500
CURVE_DRAW_COUNT = 20
DUPLICATE_COSINE = 0.985
MISLABELLED_PROBABILITY = 0.8  # of another class
MIN_RECORDING_COUNT, MAX_INTERVAL_WIDTH = 10, 0.4
ERROR_EXPONENT_RANGE = 0.1, 0.6  # the error falls about as the example count to such a power
Z_95 = 1.959964


@dataclass
class Evaluation:
    """The result of cross-validation.

    Attributes:
        confusion: Counts of examples by class (rows) and predicted label, with `unknown` last.
        recordings: The number of independent recordings that were tested.
        untested: Classes with one recording, which cannot be both enrolled and tested.
        nearest_accuracy: The accuracy if no example were labelled unknown.
        curve: `nearest_accuracy` by the number of examples per class.
        mislabelled: The name of each suspect example, and its predicted class.
        duplicates: Pairs of names.
        in_training: The number of examples whose names are those of the encoder's ESC-50 clips.
        encoders: If there are several, each one's `nearest_accuracy` alone, and its weight.
    """

    classes: list[str]
    confusion: np.ndarray
    recordings: int
    untested: list[str]
    nearest_accuracy: float
    curve: dict[int, float]
    mislabelled: list[tuple[str, str]]
    duplicates: list[tuple[str, str]]
    in_training: int = 0
    encoders: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / max(1, self.confusion.sum()))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval of `accuracy`, with each recording counted once."""
        count, accuracy = self.recordings, self.accuracy
        if not count:
            return 0.0, 1.0
        center = count * accuracy + Z_95**2 / 2
        radius = Z_95 * math.sqrt(count * accuracy * (1 - accuracy) + Z_95**2 / 4)
        low, high = (center - radius) / (count + Z_95**2), (center + radius) / (count + Z_95**2)
        return min(max(low, 0.0), accuracy), max(min(high, 1.0), accuracy)

    @property
    def is_inconclusive(self) -> bool:
        low, high = self.interval
        return self.recordings < MIN_RECORDING_COUNT or high - low > MAX_INTERVAL_WIDTH

    @property
    def gain_from_doubling(self) -> float | None:
        """The accuracy that twice the examples would add, if the error follows a power law."""
        if len(self.curve) < 2 or self.is_inconclusive:
            return None
        errors = 1 - np.array(list(self.curve.values())) + 0.005
        slope = np.polyfit(np.log(list(self.curve)), np.log(errors), 1)[0]
        exponent = np.clip(-slope, *ERROR_EXPONENT_RANGE)
        return float((1 - self.nearest_accuracy) * (1 - 2**-exponent))


def cross_validate(
    examples: Sequence[Example], comparison: EncoderComparison, training_sources: Collection[str]
) -> Evaluation:
    """Test each recording's examples on a classifier fitted without them and their duplicates.

    The encoders' weights are fitted without them too, so that choosing does not count as accuracy.
    """
    class_names, labels = encode_labels(examples)
    class_count, names = len(class_names), [example.name for example in examples]
    duplicates = _find_duplicates(examples, comparison.join_equally())
    groups = _group_dependent_examples(examples, duplicates)
    is_class_tested = [len(set(groups[labels == label])) > 1 for label in range(class_count)]
    is_tested = np.array([*is_class_tested, False])[labels]

    probabilities = np.zeros((len(examples), class_count + 1))
    folds = _assign_folds(groups, labels)
    names_alone = comparison.names if len(comparison.names) > 1 else []
    correct_counts = dict.fromkeys(names_alone, 0)
    for fold in np.unique(folds[is_tested]):
        is_held_out = (folds == fold) & is_tested
        probabilities[is_held_out] = comparison.classify(~is_held_out, is_held_out)
        for name in names_alone:
            alone = comparison.classify(~is_held_out, is_held_out, only=name)
            correct_counts[name] += int((alone[:, :-1].argmax(axis=1) == labels[is_held_out]).sum())
    weights = dict(zip(comparison.names, comparison.fit_weights(labels >= 0).tolist(), strict=True))
    tested_count = max(1, int(is_tested.sum()))

    confusion = np.zeros((class_count, class_count + 1), int)
    np.add.at(confusion, (labels[is_tested], probabilities[is_tested].argmax(axis=1)), 1)
    nearest = probabilities[:, :-1].argmax(axis=1)
    is_confident = probabilities[:, :-1].max(axis=1) >= MISLABELLED_PROBABILITY
    suspects = np.flatnonzero(is_tested & is_confident & (nearest != labels))
    matches = filter(None, map(ESC50_FILE_NAME.search, names))
    return Evaluation(
        class_names,
        confusion,
        recordings=len(set(groups[is_tested])),
        untested=[class_names[index] for index in np.flatnonzero(np.logical_not(is_class_tested))],
        nearest_accuracy=float((nearest == labels)[is_tested].sum() / tested_count),
        curve=_compute_learning_curve(comparison, labels, class_count, groups),
        mislabelled=[(names[index], class_names[nearest[index]]) for index in suspects],
        duplicates=[(names[originals[0]], names[copy]) for copy, originals in duplicates.items()],
        in_training=sum(f"freesound:{match[1]}" in training_sources for match in matches),
        encoders={n: (count / tested_count, weights[n]) for n, count in correct_counts.items()},
    )


def _find_duplicates(examples: Sequence[Example], embeddings: np.ndarray) -> dict[int, np.ndarray]:
    """Map the index of each example that nearly copies earlier ones to their indices."""
    seconds = np.array([example.seconds for example in examples])
    duplicates = {}
    for start in range(0, len(examples), LARGE_SET_SIZE):
        stop = start + LARGE_SET_SIZE
        is_similar = embeddings[start:stop] @ embeddings[:stop].T > DUPLICATE_COSINE
        for index, row in enumerate(is_similar, start):
            similar = np.flatnonzero(row[:index])
            is_as_long = np.abs(seconds[similar] - seconds[index]) <= 0.05 * seconds[index] + 0.02
            if is_as_long.any():
                duplicates[index] = similar[is_as_long]
    return duplicates


def _group_dependent_examples(
    examples: Sequence[Example], duplicates: dict[int, np.ndarray]
) -> np.ndarray:
    """Return a group index per example. A source's examples and their duplicates share one."""
    groups = np.unique([example.source for example in examples], return_inverse=True)[1]
    for copy, originals in duplicates.items():
        groups[np.isin(groups, groups[originals])] = groups[copy]
    return groups


def _assign_folds(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Assign the groups to folds in turn, class by class, so that no fold takes a whole class."""
    fold_count = MAX_FOLD_COUNT if len(labels) <= LARGE_SET_SIZE else LARGE_SET_FOLD_COUNT
    ordered_groups = dict.fromkeys(groups[np.argsort(labels, kind="stable")].tolist())
    folds = {group: index % fold_count for index, group in enumerate(ordered_groups)}
    return np.array([folds[group] for group in groups.tolist()])


def _compute_learning_curve(
    comparison: EncoderComparison, labels: np.ndarray, class_count: int, groups: np.ndarray
) -> dict[int, float]:
    rng = np.random.default_rng(0)
    if class_count < 2:
        return {}
    class_rows = [np.flatnonzero(labels == label) for label in range(class_count)]
    max_size = int(np.median([len(rows) for rows in class_rows])) - 1
    sizes = {2**power for power in range(max_size.bit_length())} | {max_size}
    curve = {}
    for size in sorted(sizes - {0}):
        is_correct = []
        for _ in range(max(2, CURVE_DRAW_COUNT // size)):
            support = np.concatenate([rng.permutation(rows)[:size] for rows in class_rows])
            is_query = ~np.isin(groups, groups[support]) & (labels < class_count)
            nearest = comparison.classify(support, is_query)[:, :-1].argmax(axis=1)
            is_correct += (nearest == labels[is_query]).tolist()
        if is_correct:
            curve[size] = float(np.mean(is_correct))
    return curve
