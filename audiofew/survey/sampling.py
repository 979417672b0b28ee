"""A random sample of detections, stratified by probability.

The sample is a function of the detections and the seed, and a larger one extends a smaller one. So
nothing is stored: an estimate finds the sample again, and ignores the decisions outside it, which
were not made at random.
"""

import hashlib
import heapq
import itertools
import math
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.scoring import group_by_label
from audiofew.errors import InputError
from audiofew.survey.decisions import Decision, match_decisions

THRESHOLDS = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99
MIN_STRATUM_SAMPLE = 2
DEFAULT_SAMPLE_SIZE = 100


class Stratum(NamedTuple):
    """The events with a probability from `threshold` to the next stratum's, in random order."""

    threshold: float
    events: list[Event]


def draw_sample(
    events: Iterable[Event],
    sample_size: int = DEFAULT_SAMPLE_SIZE,
    decisions: Iterable[Decision] = (),
    seed: int = 0,
) -> list[Event]:
    """Return `sample_size` events of each class, without those that have a decision already."""
    if sample_size < 1:
        raise InputError(f"sample_size={sample_size} must be at least 1.", parameter="sample_size")
    sample = [
        event
        for strata in stratify_events(events, seed).values()
        for _, event in itertools.islice(iterate_sample(strata), sample_size)
    ]
    matches = match_decisions(sample, decisions)
    return [event for event, decision in zip(sample, matches, strict=True) if decision is None]


def stratify_events(events: Iterable[Event], seed: int) -> dict[str, list[Stratum]]:
    """Return each class's non-empty strata, by increasing threshold."""
    classes = group_by_label(event for event in events if event.label != UNCERTAIN_LABEL)
    return {label: _create_strata(classes[label], seed) for label in sorted(classes)}


def iterate_sample(strata: Sequence[Stratum]) -> Iterator[tuple[int, Event]]:
    """Yield every event with its stratum's index, so that each prefix is a stratified sample.

    The allocation minimises the sum of the worst-case variances of the precision at all thresholds.
    """
    sizes = [len(stratum.events) for stratum in strata]
    counts_above = [sum(sizes[index:]) for index in range(len(sizes))]
    influences = list(itertools.accumulate(count**-2 for count in counts_above))

    def iterate_stratum(index: int) -> Iterator[tuple[tuple[int, float], int, Event]]:
        weight = sizes[index] * math.sqrt(influences[index])
        for rank, event in enumerate(strata[index].events):
            yield (min(rank, MIN_STRATUM_SAMPLE), (rank + 0.5) / weight), index, event

    for _, index, event in heapq.merge(*map(iterate_stratum, range(len(strata)))):
        yield index, event


def _create_strata(events: Sequence[Event], seed: int) -> list[Stratum]:
    groups = defaultdict(list)
    for event in sorted(events, key=lambda event: (_hash_event(event, seed), event.file)):
        groups[bisect_right(THRESHOLDS, event.probability)].append(event)
    # The table may have been cut at any threshold, and says nothing about lower ones.
    lowest = math.floor(round(100 * min(event.probability for event in events), 6)) / 100
    bounds = -math.inf, *THRESHOLDS
    return [Stratum(max(bounds[index], lowest), groups[index]) for index in sorted(groups)]


def _hash_event(event: Event, seed: int) -> bytes:
    """Leave out the file's directories, so that the sample survives a move of the recordings."""
    fields = seed, os.path.basename(event.file), f"{event.start:.6f}", f"{event.probability:.4f}"
    return hashlib.blake2b(ascii(fields).encode(), digest_size=8).digest()
