"""Events in recordings: reading and writing their tables, and scoring detections."""

from typing import NamedTuple

UNCERTAIN_LABEL = "?"
"""Marks an interval that is neither an example nor background, and that scoring ignores."""

DEFAULT_LABEL = "event"
"""The label of every event in a table that has no labels."""


class Event(NamedTuple):
    """A labelled interval of a recording.

    Attributes:
        file: The recording's path, or "" if the table does not name it.
        start: Seconds from the start of the recording.
        end: Seconds from the start of the recording.
        label: The class name, or `UNCERTAIN_LABEL`.
        probability: A detector's confidence; 1 for an annotation.
        low: The lower frequency bound in Hz.
        high: The upper frequency bound in Hz.
        channel: Counted from 1. `None` if it is not stated, or for the mix of all channels.
        line: The line number in the table that the event was read from, or 0.
    """

    file: str
    start: float
    end: float
    label: str
    probability: float = 1.0
    low: float | None = None
    high: float | None = None
    channel: int | None = None
    line: int = 0
