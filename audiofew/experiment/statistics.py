"""Confidence intervals and significance tests over seeds."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

SIGNIFICANCE_LEVEL = 0.05


class Estimate(NamedTuple):
    """The mean of independent values.

    Attributes:
        mean: Their mean.
        ci95: The half-width of Student's 95% interval, or `None` for one value.
        p: Of the two-sided t-test that the mean is zero, or `None` if the variance is zero.
        sample_size: The number of values.
    """

    mean: float
    ci95: float | None
    p: float | None
    sample_size: int


def estimate_mean(values: Sequence[float]) -> Estimate:
    """Summarise independent values. Given paired differences, this is the paired t-test."""
    sample_size, mean = len(values), statistics.fmean(values)
    if sample_size < 2:
        return Estimate(mean, None, None, sample_size)
    degrees_of_freedom = sample_size - 1
    standard_error = statistics.stdev(values) / math.sqrt(sample_size)
    critical_value = float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))
    p = None
    if standard_error > 1e-12:
        p = float(2 * stdtr(degrees_of_freedom, -abs(mean) / standard_error))
    return Estimate(mean, critical_value * standard_error, p, sample_size)


def adjust_p_values(p_values: Sequence[float | None]) -> list[float | None]:
    """Apply Holm's correction, which bounds the family-wise error rate. `None` is not a test."""
    tests = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted_values: list[float | None] = [None] * len(p_values)
    running_max = 0.0
    for rank, (p, index) in enumerate(tests):
        running_max = max(running_max, min(1.0, (len(tests) - rank) * p))
        adjusted_values[index] = running_max
    return adjusted_values
