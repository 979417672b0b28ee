"""Divides clips of any length into segments of equal length."""

from audiofew.audio.reader import read_durations
from audiofew.datasets.manifest import Manifest

SEGMENT_SECONDS = 5.0
MIN_REMAINDER_SECONDS = 2.0


def list_segments(seconds: float) -> list[tuple[float, float]]:
    """Return a clip's (start, end) pairs. A short remainder is dropped, unless it is the only one."""
    count = max(1, int((seconds + SEGMENT_SECONDS - MIN_REMAINDER_SECONDS) // SEGMENT_SECONDS))
    starts = [SEGMENT_SECONDS * index for index in range(count)]
    return [(start, min(seconds, start + SEGMENT_SECONDS)) for start in starts]


def split_into_segments(rows: Manifest) -> Manifest:
    """Replace each row by one row per segment."""
    durations = read_durations([row.path for row in rows])
    return [
        row._replace(start=start, end=end)
        for row, seconds in zip(rows, durations, strict=True)
        for start, end in list_segments(seconds)
    ]
