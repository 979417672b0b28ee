"""Precision-recall curves, average precision, and presence per recording or window."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.matching import TIME_TOLERANCE
from audiofew.annotations.scoring import (
    EventCounts,
    Outcomes,
    align_events,
    group_by_label,
    merge_outcomes,
)
from audiofew.errors import InputError

MAX_WINDOW_COUNT = 20_000_000


class CurvePoint(NamedTuple):
    """The counts of the detections whose probability is at least `threshold`."""

    threshold: float
    counts: EventCounts


def compute_curve(outcomes: Outcomes) -> list[CurvePoint]:
    """Return the precision-recall curve: one point per distinct probability, highest first."""
    detections = [(probability, True) for probability in outcomes.true_positives]
    detections += [(probability, False) for probability in outcomes.false_positives]
    detections.sort(reverse=True)
    points = []
    found = false = 0
    for threshold, group in itertools.groupby(detections, key=lambda detection: detection[0]):
        for _, is_correct in group:
            found += is_correct
            false += not is_correct
        counts = EventCounts(found, false, outcomes.positive_count - found)
        points.append(CurvePoint(threshold, counts))
    return points


def compute_average_precision(outcomes: Outcomes) -> float:
    """Return the sum of precision times the gain in recall, or NaN without reference events."""
    if not outcomes.positive_count:
        return math.nan
    counts = [EventCounts(), *(point.counts for point in compute_curve(outcomes))]
    return math.fsum(
        (current.recall - previous.recall) * current.precision
        for previous, current in itertools.pairwise(counts)
    )


def evaluate_presence(
    reference: Sequence[Event], detected: Sequence[Event], window: float | None = None
) -> dict[str, Outcomes]:
    """Score whether each class is present in each recording, or in each window of it.

    A class is present in every window that one of its events overlaps, with the highest probability
    of those events. A false detection in a window with an uncertain reference event is ignored.

    Args:
        reference: The annotations.
        detected: The detections.
        window: The seconds of consecutive windows from each recording's start, or `None` for whole
            recordings.
    """
    if window is not None:
        if not 0 < window < math.inf:
            raise InputError(f"window={window} is invalid: it must be above 0 seconds.", "window")
        total_duration = sum(event.end - event.start for event in (*reference, *detected))
        if total_duration / window > MAX_WINDOW_COUNT:
            raise InputError(
                f"window={window} gives more than {MAX_WINDOW_COUNT:,} windows with events.",
                "window",
            )
    outcomes = defaultdict(list)
    for recording in align_events(reference, detected):
        references, detections = map(group_by_label, recording)
        uncertain = _index_windows(references.pop(UNCERTAIN_LABEL, []), window)
        for label in {*references, *detections} - {UNCERTAIN_LABEL}:
            positives = _index_windows(references[label], window)
            probabilities = _index_windows(detections[label], window).items()
            true_positives = [p for index, p in probabilities if index in positives]
            false_positives = [
                p for index, p in probabilities if index not in positives and index not in uncertain
            ]
            outcomes[label].append(Outcomes(true_positives, false_positives, len(positives)))
    return {label: merge_outcomes(outcomes[label]) for label in sorted(outcomes)}


def _index_windows(events: Iterable[Event], window: float | None) -> dict[int, float]:
    """Map the index of each window that an event overlaps to the highest probability in it."""
    probabilities: dict[int, float] = {}
    for event in events:
        first = math.floor((event.start + TIME_TOLERANCE) / window) if window else 0
        stop = math.ceil((event.end - TIME_TOLERANCE) / window) if window else 1
        for index in range(first, stop):
            probabilities[index] = max(event.probability, probabilities.get(index, -math.inf))
    return probabilities
