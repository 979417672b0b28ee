"""Joins events of one class that follow each other closely."""

import math
from collections.abc import Iterable

from audiofew.annotations import Event
from audiofew.annotations.scoring import group_by_label


class BoutJoiner:
    """Joins one class's events that are less than `min_gap` seconds apart.

    A bout has the highest probability of its events.
    """

    def __init__(self, min_gap: float) -> None:
        self._min_gap = min_gap
        self._pending: list[Event] = []

    def add(self, events: Iterable[Event], known_until: float = math.inf) -> list[Event]:
        """Return the bouts that are complete, given that no later event starts before `known_until`."""
        if not self._min_gap:
            return list(events)
        bouts: list[Event] = []
        for event in sorted([*self._pending, *events], key=lambda event: event.start):
            if bouts and event.start - bouts[-1].end < self._min_gap:
                bout = bouts.pop()
                probability = max(bout.probability, event.probability)
                event = bout._replace(end=max(bout.end, event.end), probability=probability)
            bouts.append(event)
        self._pending = [bout for bout in bouts if bout.end + self._min_gap > known_until]
        return [bout for bout in bouts if bout.end + self._min_gap <= known_until]


def join_bouts(events: Iterable[Event], min_gap: float) -> list[Event]:
    """Join all events of one recording, class by class, and sort the result by time."""
    by_label = group_by_label(events)
    bouts = [bout for members in by_label.values() for bout in BoutJoiner(min_gap).add(members)]
    return sorted(bouts, key=lambda event: (event.start, event.end, event.label))
