"""Estimates how many detections are correct, from the reviewed part of a stratified sample."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from audiofew.annotations import Event
from audiofew.errors import InputError
from audiofew.survey.decisions import Decision, Verdict, match_decisions
from audiofew.survey.sampling import Stratum, iterate_sample, stratify_events

CONFIDENCE = 0.95
MAX_SKIPPED_FRACTION = 0.1  # of the sample, which may lack a decision


class PrecisionEstimate(NamedTuple):
    """One class's detections with a probability of at least `threshold`.

    Attributes:
        reviewed_count: The events of the random sample that were judged correct or incorrect.
        precision: The fraction that is correct, or None if some range of probabilities has no
            reviewed event. `precision_low` and `precision_high` bound it with 95% confidence.
        corrected_count: The number that is correct, with its bounds. It does not include the events
            that the detector missed.
    """

    label: str
    threshold: float
    event_count: int
    reviewed_count: int
    precision: float | None
    precision_low: float
    precision_high: float
    corrected_count: float | None
    corrected_count_low: int
    corrected_count_high: int


@dataclass
class _StratumCounts:
    event_count: int
    sampled_count: int = 0
    correct_count: int = 0
    incorrect_count: int = 0


def estimate_precision(
    events: Iterable[Event], decisions: Sequence[Decision], seed: int = 0
) -> list[PrecisionEstimate]:
    """Return an estimate for each class and threshold, from the decisions about `draw_sample`.

    A sampled event that is unsure or was skipped counts as incorrect for the lower bound, and as
    correct for the upper one.
    """
    estimates = []
    for label, strata in stratify_events(events, seed).items():
        counts = _count_verdicts(strata, decisions)
        for index, stratum in enumerate(strata):
            estimates.append(_combine_strata(label, stratum.threshold, counts[index:]))
    return estimates


def find_thresholds(
    estimates: Iterable[PrecisionEstimate], min_precision: float
) -> dict[str, PrecisionEstimate | None]:
    """Return each class's lowest threshold whose lower bound reaches `min_precision`, if one does."""
    check_min_precision(min_precision)
    selected: dict[str, PrecisionEstimate | None] = {}
    for estimate in sorted(estimates, key=lambda estimate: (estimate.label, estimate.threshold)):
        if selected.get(estimate.label) is None:
            selected[estimate.label] = estimate if estimate.precision_low >= min_precision else None
    return selected


def check_min_precision(min_precision: float) -> None:
    if not 0 < min_precision <= 1:
        raise InputError(
            f"min_precision={min_precision:g} must be a fraction above 0, such as 0.9.",
            parameter="min_precision",
        )


def _count_verdicts(
    strata: Sequence[Stratum], decisions: Sequence[Decision]
) -> list[_StratumCounts]:
    """Count the verdicts in the longest prefix of the sample of which nearly all is decided."""
    max_size = math.ceil(len(decisions) / (1 - MAX_SKIPPED_FRACTION))
    sample = list(itertools.islice(iterate_sample(strata), max_size))
    matches = match_decisions([event for _, event in sample], decisions)
    sample_size = skipped_count = 0
    for size, decision in enumerate(matches, start=1):
        skipped_count += decision is None
        is_tolerable = skipped_count <= MAX_SKIPPED_FRACTION * size
        # Skipped events widen the interval, so a run of them is not included for one more decision.
        if decision and is_tolerable and (size == 1 or matches[size - 2]):
            sample_size = size
    counts = [_StratumCounts(len(stratum.events)) for stratum in strata]
    for (index, _), decision in zip(sample[:sample_size], matches, strict=False):
        verdict = decision.verdict if decision else None
        counts[index].sampled_count += 1
        counts[index].correct_count += verdict == Verdict.ACCEPT
        counts[index].incorrect_count += verdict in (Verdict.REJECT, Verdict.RELABEL)
    return counts


def _combine_strata(
    label: str, threshold: float, strata: Sequence[_StratumCounts]
) -> PrecisionEstimate:
    sizes = np.array([stratum.event_count for stratum in strata])
    sampled = np.array([stratum.sampled_count for stratum in strata])
    correct = np.array([stratum.correct_count for stratum in strata])
    incorrect = np.array([stratum.incorrect_count for stratum in strata])
    event_count, reviewed = int(sizes.sum()), correct + incorrect
    low = _compute_lower_bound(sizes, sampled, correct)
    high = event_count - _compute_lower_bound(sizes, sampled, incorrect)
    count = float(sizes @ (correct / reviewed)) if reviewed.all() else None
    return PrecisionEstimate(
        label,
        threshold,
        event_count,
        reviewed_count=int(reviewed.sum()),
        precision=None if count is None else count / event_count,
        precision_low=low / event_count,
        precision_high=high / event_count,
        corrected_count=count,
        corrected_count_low=low,
        corrected_count_high=high,
    )


def _compute_lower_bound(sizes: np.ndarray, sampled: np.ndarray, successes: np.ndarray) -> int:
    """Return a lower confidence bound on the number of successes in all strata.

    The sampled events are known, and a stratum without any counts as having no success. The others'
    success rate is bounded by a beta distribution with the stratified estimate's mean and variance.
    As in the Clopper-Pearson interval, one failure is added first, to the stratum where it lowers
    the bound most. That keeps the coverage when a sample has only successes, and so no variance.
    """
    known_count = int(successes.sum())
    is_estimated = (sampled > 0) & (sampled < sizes)
    if not successes[is_estimated].any():
        return known_count
    remaining = (sizes - sampled)[is_estimated]
    weights = remaining / remaining.sum()
    trials = sampled[is_estimated] + np.eye(len(remaining))  # one row per location of the failure
    rates = successes[is_estimated] / trials
    rate_variances = np.where(trials > 1, rates * (1 - rates) / (trials - 1).clip(1), 0.25)
    variances = (rate_variances * (1 + trials / remaining)) @ weights**2
    means = rates @ weights
    concentrations = (means * (1 - means) / variances.clip(1e-12) - 1).clip(1e-3)
    bounds = betaincinv(means * concentrations, (1 - means) * concentrations, (1 - CONFIDENCE) / 2)
    return known_count + math.floor(bounds.min() * remaining.sum())
