"""Counts events per site, time interval and class, beside the seconds that were recorded."""

import itertools
import logging
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple

from audiofew.annotations import DEFAULT_LABEL, UNCERTAIN_LABEL, Event
from audiofew.audio.reader import END_TOLERANCE
from audiofew.errors import InputError, format_list
from audiofew.survey.recordings import Recording, assign_recordings
from audiofew.utils.tables import format_csv

SECOND, HOUR, DAY = timedelta(seconds=1), timedelta(hours=1), timedelta(days=1)
MAX_INTERVAL = 366 * DAY
MAX_ROW_COUNT = 5_000_000
INTERVAL_UNITS = {
    **dict.fromkeys(["s", "sec", "second"], SECOND),
    **dict.fromkeys(["m", "min", "minute"], 60 * SECOND),
    **dict.fromkeys(["h", "hr", "hour"], HOUR),
    **dict.fromkeys(["d", "day"], DAY),
    **dict.fromkeys(["w", "week"], 7 * DAY),
}
INTERVAL_PATTERN = re.compile(r"(\d{1,8}(?:\.\d+)?)? ?([a-z]+?)((?<=[a-z]{2})s)?")

logger = logging.getLogger(__name__)


class ActivityRow(NamedTuple):
    """One class at one site in one interval.

    Attributes:
        interval_start: In the recorder's time. It is naive if the time zone is unknown.
        event_count: The events that start in the interval, or None if nothing was recorded.
    """

    site: str
    interval_start: datetime
    label: str
    event_count: int | None
    recorded_seconds: float


class _Span(NamedTuple):
    """A recording's start and end in UTC. A site without a time zone is treated as being in UTC."""

    start: datetime
    end: datetime
    file: str


def parse_interval(text: str) -> timedelta:
    """Parse a duration such as 30s, 10min, 1h, 1d or 1w."""
    match = INTERVAL_PATTERN.fullmatch(text.strip().lower())
    if not match or match[2] not in INTERVAL_UNITS:
        raise InputError(
            f"interval={text} is invalid: expected a number and a unit, such as 10min, 1h or 1d.",
            parameter="interval",
        )
    return float(match[1] or 1) * INTERVAL_UNITS[match[2]]


def compute_activity(
    events: Sequence[Event],
    recordings: Sequence[Recording],
    interval: timedelta = HOUR,
    labels: Iterable[str] = (),
) -> list[ActivityRow]:
    """Return a row for each class and each interval from a site's first recording to its last.

    Args:
        events: The detections. Those of other files than `recordings` are left out.
        recordings: All that were searched, also those without events. One with an `error` counts as
            not recorded.
        interval: Intervals follow the recorder's clock, from midnight of the first day.
        labels: Classes to list even if they have no event.
    """
    if not SECOND <= interval <= MAX_INTERVAL:
        raise InputError("`interval` must be from 1s to 366d.", parameter="interval")
    events = [event for event in events if event.label != UNCERTAIN_LABEL]
    class_names = sorted({*labels, *(event.label for event in events)}) or [DEFAULT_LABEL]
    file_events = defaultdict(list)
    for event in assign_recordings(events, [recording.file for recording in recordings]):
        file_events[event.file].append(event)
    _check_event_times(recordings, file_events)

    start_times: dict[str, dict[Recording, datetime]] = defaultdict(dict)
    for recording in recordings:
        if recording.start_time and recording.seconds:
            start_times[recording.site][recording] = recording.start_time
    if not start_times:
        return []
    zones = {site: _choose_zone(times.values()) for site, times in start_times.items()}
    spans = {site: _list_spans(times, zones[site] or UTC) for site, times in start_times.items()}
    _check_row_count(spans, interval, len(class_names))
    first_day = min(spans[site][0].start.astimezone(zones[site] or UTC).date() for site in spans)
    origin = datetime.combine(first_day, datetime.min.time())

    rows = []
    for site in sorted(spans):
        zone = zones[site]
        bounds = _list_bounds(spans[site], origin, interval, zone or UTC)
        durations = _sum_durations(spans[site], bounds)
        counts = _count_events(spans[site], bounds, file_events)
        for index, duration in enumerate(durations):
            start = bounds[index].astimezone(zone) if zone else bounds[index].replace(tzinfo=None)
            for label in class_names:
                count = counts[index, label] if duration else None
                rows.append(ActivityRow(site, start, label, count, duration.total_seconds()))
    return rows


def format_activity(rows: Iterable[ActivityRow]) -> str:
    """Return the rows as CSV, with a blank count where nothing was recorded."""
    records = [row._asdict() | {"interval_start": row.interval_start.isoformat()} for row in rows]
    return format_csv(records, ActivityRow._fields)


def _choose_zone(start_times: Iterable[datetime]) -> tzinfo | None:
    """Return the zone of the earliest recording that has one."""
    zoned_times = [time for time in start_times if time.tzinfo]
    return min(zoned_times).tzinfo if zoned_times else None


def _list_spans(start_times: Mapping[Recording, datetime], zone: tzinfo) -> list[_Span]:
    spans = []
    for recording, time in start_times.items():
        start = time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)
        spans.append(_Span(start, start + recording.seconds * SECOND, recording.file))
    spans.sort()
    # Timestamps are rounded to seconds, so consecutive files may seem to overlap by that much.
    pairs = itertools.pairwise(spans)
    if overlaps := [f"{a.file} and {b.file}" for a, b in pairs if a.end - b.start > SECOND]:
        logger.warning(
            "Recordings of one site overlap in time. The events and the seconds of both are "
            f"counted:{format_list(overlaps, 5)}"
        )
    return spans


def _list_bounds(
    spans: Sequence[_Span], origin: datetime, interval: timedelta, zone: tzinfo
) -> list[datetime]:
    """Return the UTC bounds of the intervals that cover `spans`. `origin` is one, in local time."""
    start, end = spans[0].start, max(span.end for span in spans)
    margin = 2 * HOUR + interval  # covers a change of daylight saving time
    first_step = (start.astimezone(zone).replace(tzinfo=None) - margin - origin) // interval
    last_step = (end.astimezone(zone).replace(tzinfo=None) + margin - origin) // interval
    instants = set()
    for step in range(first_step, last_step + 1):
        local_time = (origin + step * interval).replace(tzinfo=zone)
        instant = local_time.astimezone(UTC)
        instants.add(instant)
        if interval <= HOUR:  # the hour that is repeated in autumn has its own intervals
            instants.add(max(instant, local_time.replace(fold=1).astimezone(UTC)))
    bounds = sorted(instants)
    return bounds[bisect_right(bounds, start) - 1 : bisect_left(bounds, end) + 1]


def _sum_durations(spans: Sequence[_Span], bounds: Sequence[datetime]) -> list[timedelta]:
    durations = [timedelta()] * (len(bounds) - 1)
    for start, end, _ in spans:
        for index in range(bisect_right(bounds, start) - 1, bisect_left(bounds, end)):
            durations[index] += min(end, bounds[index + 1]) - max(start, bounds[index])
    return durations


def _count_events(
    spans: Sequence[_Span], bounds: Sequence[datetime], file_events: Mapping[str, list[Event]]
) -> Counter[tuple[int, str]]:
    def iterate_keys(span: _Span) -> Iterator[tuple[int, str]]:
        for event in file_events.get(span.file, ()):
            time = min(span.start + event.start * SECOND, span.end - timedelta.resolution)
            yield bisect_right(bounds, time) - 1, event.label

    return Counter(key for span in spans for key in iterate_keys(span))


def _check_event_times(
    recordings: Iterable[Recording], file_events: Mapping[str, list[Event]]
) -> None:
    problems = []
    for recording in recordings:
        last_start = max((event.start for event in file_events.get(recording.file, ())), default=0)
        if not recording.error and last_start > recording.seconds + END_TOLERANCE:
            problems.append(
                f"{recording.file} ends at {recording.seconds:.2f} s, but has an event at "
                f"{last_start:.2f} s"
            )
    if problems:
        raise InputError(f"The events are not of these recordings:{format_list(problems, 20)}")


def _check_row_count(
    spans: Mapping[str, list[_Span]], interval: timedelta, class_count: int
) -> None:
    extents = {site: max(s.end for s in items) - items[0].start for site, items in spans.items()}
    row_count = class_count * sum(extent // interval + 1 for extent in extents.values())
    if row_count > MAX_ROW_COUNT:
        longest = spans[max(extents, key=extents.__getitem__)]
        first, last = longest[0], longest[-1]
        raise InputError(
            f"The table would have {row_count:,} rows, over the limit of {MAX_ROW_COUNT:,}. Choose a "
            f"longer `interval`, or check the dates of {first.file} ({first.start:%Y-%m-%d}) and "
            f"{last.file} ({last.start:%Y-%m-%d}).",
            parameter="interval",
        )
