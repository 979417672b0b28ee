"""Tells the sounds of a single class from all others, at a stated false alarm rate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from audiofew.dsp.arrays import Array, softmax
from audiofew.errors import InputError

DEFAULT_FALSE_ALARM_RATE, MIN_FALSE_ALARM_RATE, MAX_FALSE_ALARM_RATE = 0.05, 0.001, 0.5
MIN_GROUP_COUNT, MAX_TESTED_EXAMPLES = 3, 2000
NEIGHBOUR_SHARPNESS = 10  # of the softmax over the cosines to the examples
MAX_LIMIT = 0.98  # a sound that resembles no example has a distance of about 1
MIN_DEVIATION = 0.005
LOGIT_PER_DEVIATION = 3.0


@dataclass(frozen=True, eq=False)
class AnomalyModel:
    """A sound's distance to its nearest examples, and the limit beyond which it is unknown.

    Attributes:
        references: (dimension, examples).
        deviation: That of the distances of held-out examples.
    """

    references: np.ndarray
    limit: float
    deviation: float

    @classmethod
    def fit(cls, embeddings: np.ndarray, groups: np.ndarray, false_alarm_rate: float) -> Self:
        """Hold out each group of at least `MIN_GROUP_COUNT` examples, and fit the limit to them.

        With too few groups for the quantile itself, the limit is Student's prediction bound.

        Args:
            groups: Each example's recording. With too few recordings, each example is held out.
        """
        if len(np.unique(groups)) < MIN_GROUP_COUNT:
            groups = np.arange(len(embeddings))
        rows = np.arange(len(embeddings))[:: 1 + len(embeddings) // MAX_TESTED_EXAMPLES]
        cosines = embeddings[rows] @ embeddings.T
        cosines[groups[rows, None] == groups] = -100
        distances = _compute_distances(cosines)
        group_count = len(np.unique(groups[rows]))
        variance = distances.var() * group_count / max(1, group_count - 1)
        deviation = max(float(np.sqrt(variance)), MIN_DEVIATION)
        if (group_count + 1) * false_alarm_rate >= 2:
            limit = np.quantile(distances, 1 - false_alarm_rate, method="weibull")
        else:
            quantile = compute_student_quantile(1 - false_alarm_rate, max(1, group_count - 1))
            limit = distances.mean() + quantile * deviation * np.sqrt(1 + 1 / group_count)
        return cls(embeddings.T.copy(), float(np.clip(limit, MIN_DEVIATION, MAX_LIMIT)), deviation)

    def compute_scores(self, embeddings: Array) -> Array:
        """Return each row's distance as a multiple of the limit."""
        xp = embeddings.__array_namespace__()
        return _compute_distances(embeddings @ xp.asarray(self.references)) / self.limit

    def compute_logits(self, embeddings: Array) -> Array:
        """Return the log odds that each row is of the class."""
        scale = LOGIT_PER_DEVIATION * self.limit / self.deviation
        return scale * (1 - self.compute_scores(embeddings))


def _compute_distances(cosines: Array) -> Array:
    xp = cosines.__array_namespace__()
    similarities = xp.sum(softmax(NEIGHBOUR_SHARPNESS * cosines) * cosines, axis=1)
    return xp.sqrt(xp.maximum(1 - similarities, 0.0))


def compute_student_quantile(probability: float, degrees_of_freedom: int) -> float:
    """Invert Student's distribution, without SciPy, which inference does not install."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 20_001)
    densities = np.cos((angles[1:] + angles[:-1]) / 2) ** (degrees_of_freedom - 1)
    angle = np.interp(probability, densities.cumsum() / densities.sum(), angles[1:])
    return float(np.sqrt(degrees_of_freedom) * np.tan(angle))


def check_false_alarm_rate(rate: float | None, class_count: int, example_count: int) -> None:
    """Refuse a stated rate that cannot be met. `example_count` excludes the background."""
    if rate is None:
        return
    if not MIN_FALSE_ALARM_RATE <= rate <= MAX_FALSE_ALARM_RATE:
        problem = f"it is a share from {MIN_FALSE_ALARM_RATE} to {MAX_FALSE_ALARM_RATE}"
    elif class_count != 1:
        problem = f"it applies to a single class, but there are {class_count:,}"
    elif example_count < MIN_GROUP_COUNT:
        problem = f"it needs at least {MIN_GROUP_COUNT} examples, but there are {example_count}"
    else:
        return
    raise InputError(f"false_alarm_rate={rate:g} is invalid: {problem}.", "false_alarm_rate")
