"""One-to-one matching of detections to reference events."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from audiofew.annotations import Event

TIME_TOLERANCE = 1e-9
"""Seconds. It absorbs the rounding of times, and is far below any event's duration."""


def match_events(reference: Sequence[Event], detected: Sequence[Event], iou: float) -> list[bool]:
    """Return whether each detection is in a maximum one-to-one matching with `reference`.

    Detections are added by decreasing probability and a matched one stays matched, so the matching
    is also maximal for the detections above any threshold.
    """
    neighbors = _find_neighbors(reference, detected, iou)
    owners: dict[int, int] = {}
    exhausted: set[int] = set()
    is_matched = [False] * len(detected)
    for index in sorted(range(len(detected)), key=lambda index: -detected[index].probability):
        is_matched[index] = _augment_matching(index, neighbors, owners, exhausted)
    return is_matched


def _find_neighbors(
    reference: Sequence[Event], detected: Sequence[Event], iou: float
) -> list[list[int]]:
    """Return for each detection the reference events that it may match, best overlap first."""
    intervals = sorted((event.start, event.end) for event in reference)
    starts = [start for start, _ in intervals]
    neighbors = []
    for event in detected:
        duration = event.end - event.start
        # An event that starts earlier has a union of more than duration / iou.
        first = bisect_left(starts, event.end - (duration + 2 * TIME_TOLERANCE) / iou)
        last = bisect_right(starts, event.end - duration * iou + 2 * TIME_TOLERANCE)
        overlaps = []
        for index in range(first, last):
            start, end = intervals[index]
            intersection = min(end, event.end) - max(start, event.start)
            union = end - start + duration - intersection
            if intersection > 0 and intersection >= iou * union - TIME_TOLERANCE:
                overlaps.append((-intersection / union, index))
        neighbors.append([index for _, index in sorted(overlaps)])
    return neighbors


def _augment_matching(
    root: int, neighbors: Sequence[Sequence[int]], owners: dict[int, int], exhausted: set[int]
) -> bool:
    """Match detection `root` along the shortest augmenting path, if there is one.

    Args:
        root: The index of an unmatched detection.
        neighbors: The reference indices that each detection may match.
        owners: The detection that each matched reference event has. It is updated.
        exhausted: Reference events from which no path leads to a free one. It is updated.
    """
    predecessors: dict[int, int | None] = {}
    queue: list[tuple[int, int | None]] = [(root, None)]
    for detection, held_target in queue:
        for target in neighbors[detection]:
            if target in predecessors or target in exhausted:
                continue
            predecessors[target] = held_target
            if target in owners:
                queue.append((owners[target], target))
                continue
            while (previous := predecessors[target]) is not None:
                owners[target] = owners[previous]
                target = previous
            owners[target] = root
            return True
    exhausted.update(predecessors)
    return False
