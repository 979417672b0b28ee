"""A reviewer's decision about a detected event, and finding the decision for an event."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.labels import get_label_key

SAME_EVENT_IOU = 0.75
"""A decision also applies to a detection that overlaps its event this much, as after a refit."""


class Verdict(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    RELABEL = "relabel"
    UNSURE = "unsure"
    UNDO = "undo"
    """Withdraws the earlier decisions about the event."""


class Decision(NamedTuple):
    """A verdict on a detected event.

    Attributes:
        event: The detection, with the label that the detector gave it.
        new_label: The correct class, if the verdict is `RELABEL`.
        source: Who or what made it, such as a reviewer's name.
        time: When it was stored.
    """

    event: Event
    verdict: Verdict
    new_label: str = ""
    source: str = ""
    time: datetime | None = None

    @property
    def annotation(self) -> Event | None:
        """The event with its correct or an uncertain label, or None if it is of no class."""
        labels = {
            Verdict.ACCEPT: self.event.label,
            Verdict.RELABEL: self.new_label,
            Verdict.UNSURE: UNCERTAIN_LABEL,
        }
        label = labels.get(self.verdict)
        return self.event._replace(label=label, probability=1.0) if label else None


def get_event_key(event: Event) -> tuple[str, float, float, str, int]:
    """Return what identifies the subject of a decision."""
    times = round(event.start, 6), round(event.end, 6)
    return os.path.abspath(event.file), *times, get_label_key(event.label), event.channel or 0


def select_current(history: Iterable[Decision]) -> list[Decision]:
    """Return each event's last decision unless that is `UNDO`, from the oldest to the newest."""
    latest: dict[object, Decision] = {}
    for decision in history:
        key = get_event_key(decision.event)
        latest.pop(key, None)
        latest[key] = decision
    return [decision for decision in latest.values() if decision.verdict != Verdict.UNDO]


def match_decisions(
    events: Sequence[Event], decisions: Iterable[Decision], min_iou: float = SAME_EVENT_IOU
) -> list[Decision | None]:
    """Return for each event the decision about its class that overlaps it most, if by `min_iou`."""
    resolve_path, get_key = cache(os.path.realpath), cache(get_label_key)

    def get_group(event: Event) -> tuple[str, str, int | None]:
        return resolve_path(event.file), get_key(event.label), event.channel

    groups = defaultdict(list)
    for decision in sorted(decisions, key=_get_start):
        groups[get_group(decision.event)].append(decision)
    return [_find_best_match(e, groups.get(get_group(e), []), min_iou) for e in events]


def _find_best_match(event: Event, decisions: list[Decision], min_iou: float) -> Decision | None:
    first = bisect_left(decisions, event.end - (event.end - event.start) / min_iou, key=_get_start)
    stop = bisect_left(decisions, event.end, key=_get_start)
    best_match, best_iou = None, min_iou
    for decision in decisions[first:stop]:
        other = decision.event
        intersection = min(event.end, other.end) - max(event.start, other.start)
        iou = intersection / (max(event.end, other.end) - min(event.start, other.start))
        if iou >= best_iou:
            best_match, best_iou = decision, iou
    return best_match


def _get_start(decision: Decision) -> float:
    return decision.event.start
