"""When and where each recording was made, and which recording an event belongs to."""

import logging
import os
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from audiofew.annotations import Event
from audiofew.annotations.recordings import get_recording_name, match_recordings
from audiofew.audio.reader import read_duration
from audiofew.audio.timestamps import add_seconds, parse_time_zone, read_start_time
from audiofew.errors import InputError, format_list
from audiofew.recognition.inputs import Audio, AudioInput, list_inputs
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.progress import track_progress

type TimeZone = str | tzinfo | None

NO_START_TIME = "no start time in its metadata or its name (such as 20240501_053000.wav)"

logger = logging.getLogger(__name__)


class Recording(NamedTuple):
    """A recording's site and time.

    Attributes:
        start_time: None if there is an `error`. It is naive if its time zone is unknown.
        error: Why its start time or duration is unknown, or empty.
    """

    file: str
    site: str
    start_time: datetime | None
    seconds: float
    error: str = ""


def read_recordings(paths: Audio, time_zone: TimeZone = None) -> list[Recording]:
    """Read the start time and duration of each file in `paths`. Its directory is its site.

    Args:
        paths: A file or a directory, or a list of those.
        time_zone: The zone of timestamps that state none. The others are converted to it.
    """
    zone = parse_time_zone(time_zone) if isinstance(time_zone, str) else time_zone
    inputs = list({os.path.realpath(item.name): item for item in list_inputs(paths)}.values())
    sites = get_sites([item.name for item in inputs])

    def read_recording(item: AudioInput) -> Recording:
        site = sites[item.name]
        try:
            seconds = read_duration(Path(item.name))
            start_time = _read_zoned_start_time(item.name, zone)
        except InputError as error:
            return Recording(item.name, site, None, 0.0, item.error or str(error))
        if not (start_time and seconds):
            problem = NO_START_TIME if seconds else "empty (it holds no samples)"
            return Recording(item.name, site, None, seconds, f"{item.name}: {problem}")
        return Recording(item.name, site, start_time, seconds)

    recordings = map_in_threads(read_recording, inputs)
    return list(track_progress(recordings, f"Reading {len(inputs):,} recording(s)", len(inputs)))


def get_sites(files: Iterable[str]) -> dict[str, str]:
    """Map each file to its directory, relative to the deepest one that contains all the files."""
    directories = {file: os.path.dirname(os.path.abspath(file)) for file in files}
    if not directories:
        return {}
    distinct_directories = set(directories.values())
    root = os.path.commonpath(distinct_directories)
    names = {directory: get_recording_name(directory, root) for directory in distinct_directories}
    root_name = os.path.basename(root)
    if root_name and root_name not in names.values():
        names[root] = root_name
    return {file: names[directory] for file, directory in directories.items()}


def compute_timestamps(
    events: Sequence[Event], time_zone: TimeZone = None
) -> list[datetime | None]:
    """Return each event's start as a date and time, or None if its recording's is unknown."""
    zone = parse_time_zone(time_zone) if isinstance(time_zone, str) else time_zone
    files = dict.fromkeys(event.file for event in events)
    start_times = {file: _read_zoned_start_time(file, zone) for file in files}
    if undated := [file for file, start_time in start_times.items() if start_time is None]:
        logger.warning(f"{len(undated):,} file(s) have {NO_START_TIME}:{format_list(undated, 5)}")
    return [
        add_seconds(start_time, event.start) if (start_time := start_times[event.file]) else None
        for event in events
    ]


def assign_recordings(events: Sequence[Event], files: Sequence[str]) -> list[Event]:
    """Replace each event's file by the one of `files` that it names. Drop those of other files.

    Raises:
        InputError: A name is ambiguous, or no event is of one of `files`.
    """
    names = {event.file for event in events}
    if names == {""} and len(files) == 1:
        return [event._replace(file=files[0]) for event in events]
    candidates = {os.path.abspath(file): file for file in files}
    paths = {name: os.path.abspath(name) if os.path.isfile(name) else name for name in names - {""}}
    matches = match_recordings(sorted(paths.values()), candidates)
    assigned = {name: candidates[matches[path]] for name, path in paths.items() if path in matches}
    if unmatched := sorted(names - assigned.keys()):
        listing = format_list((name or "(the table names no file)" for name in unmatched), 5)
        if not assigned:
            raise InputError(f"None of the events' files is among the recordings:{listing}")
        logger.warning(
            f"The events of {len(unmatched):,} file(s) that are not among the recordings are left "
            f"out:{listing}"
        )
    return [event._replace(file=assigned[event.file]) for event in events if event.file in assigned]


def _read_zoned_start_time(file: str, zone: tzinfo | None) -> datetime | None:
    if (start := read_start_time(Path(file), zone)) is None:
        return None
    return start.time.astimezone(zone) if zone else start.time
