"""Formats events as the tables that `reading` and other tools read."""

import itertools
import json
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path, PurePosixPath

from audiofew.annotations import Event
from audiofew.annotations.labels import normalize_label
from audiofew.annotations.recordings import get_relative_names
from audiofew.errors import InputError
from audiofew.utils.tables import escape_cell, format_csv, format_json

COLUMNS = "file", "start", "end", "label", "probability"
RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)"),
    *("High Freq (Hz)", "Begin Path", "File Offset (s)", "Annotation", "Probability"),
)
DCASE_COLUMNS = "Audiofilename", "Starttime", "Endtime"
TIMESTAMP_FORMATS = "csv", "json"

type Durations = Mapping[str, float]
type Timestamps = Sequence[datetime | None]

logger = logging.getLogger(__name__)


def format_events(
    events: Sequence[Event],
    format_name: str,
    durations: Durations,
    timestamps: Timestamps | None = None,
) -> str:
    """Return the text of a table of `events`, with times to the microsecond.

    Args:
        events: The events, in the order to write them.
        format_name: One of `EVENT_FORMATS`. An Audacity track holds the events of one recording.
        durations: The seconds of every recording that was searched, in order.
        timestamps: Each event's date and time, for a last column in one of `TIMESTAMP_FORMATS`.
    """
    formats = EVENT_FORMATS if timestamps is None else TIMESTAMP_FORMATS
    if format_name not in formats:
        raise InputError(f"format={format_name} is not one of {', '.join(formats)}.", "format")
    if format_name in TIMESTAMP_FORMATS:
        return _format_records(events, format_name, timestamps)
    return WRITERS[format_name](events, durations)


def format_timestamp(timestamp: datetime | None) -> str:
    """Return ISO 8601 to the millisecond, or an empty string for an unknown time."""
    return timestamp.isoformat(timespec="milliseconds") if timestamp else ""


def format_json_line(event: Event, extra_fields: Mapping[str, object] | None = None) -> str:
    """Return one event of a stream as a line of ASCII JSON. A stream has no `file`."""
    record = {column: getattr(event, column) for column in COLUMNS if column != "file"}
    return json.dumps({**record, **(extra_fields or {})})


def get_track_paths(files: Iterable[str]) -> dict[str, Path]:
    """Map each recording to a distinct relative path for its Audacity track."""
    names = {file: PurePosixPath(name) for file, name in get_relative_names(files).items()}
    paths = {file: name.with_suffix(".txt") for file, name in names.items()}
    counts = Counter(str(path).casefold() for path in paths.values())
    return {
        file: Path(path if counts[str(path).casefold()] == 1 else f"{names[file]}.txt")
        for file, path in paths.items()
    }


def _format_records(
    events: Sequence[Event], format_name: str, timestamps: Timestamps | None
) -> str:
    columns = [*COLUMNS, "channel"] if any(event.channel for event in events) else [*COLUMNS]
    records = [{column: getattr(event, column) for column in columns} for event in events]
    if timestamps is not None:
        columns.append("timestamp")
        for record, timestamp in zip(records, timestamps, strict=True):
            record["timestamp"] = format_timestamp(timestamp) or None
    return format_csv(records, columns) if format_name == "csv" else format_json(records)


def _format_raven(events: Sequence[Event], durations: Durations) -> str:
    """Write one table, whose times accumulate across files as in a Raven file sequence."""
    offsets = dict(zip(durations, itertools.accumulate([0.0, *durations.values()]), strict=False))
    rows: list[Sequence[object]] = [RAVEN_COLUMNS]
    for number, event in enumerate(events, start=1):
        offset = offsets[event.file]
        selection = number, "Spectrogram 1", event.channel or 1
        times = offset + event.start, offset + event.end
        band = float(event.low or 0), float(event.high) if event.high else ""
        location = os.path.abspath(event.file), event.start
        rows.append([*selection, *times, *band, *location, event.label, event.probability])
    return "".join("\t".join(map(_format_raven_cell, row)) + "\n" for row in rows)


def _format_raven_cell(value: object) -> str:
    """Raven has no quoting, so a cell cannot hold a tab or a line break."""
    return str(escape_cell(value)).translate(str.maketrans("\t\n\r", "   "))


def _format_audacity(events: Sequence[Event], durations: Durations) -> str:
    return "".join(
        f"{event.start:.6f}\t{event.end:.6f}\t{normalize_label(event.label)}\n" for event in events
    )


def _format_dcase(events: Sequence[Event], durations: Durations) -> str:
    """Write the submission format of DCASE task 5. Equal file names keep their directories."""
    if len({event.label for event in events}) > 1:
        logger.warning(
            "The dcase format has no labels: the events of all classes are written alike."
        )
    names = get_relative_names({*durations, *(event.file for event in events)})
    counts = Counter(PurePosixPath(name).name.casefold() for name in names.values())
    records = []
    for event in events:
        base_name = PurePosixPath(names[event.file]).name
        name = base_name if counts[base_name.casefold()] == 1 else names[event.file]
        records.append(dict(zip(DCASE_COLUMNS, (name, event.start, event.end), strict=True)))
    return format_csv(records, DCASE_COLUMNS)


WRITERS: dict[str, Callable[[Sequence[Event], Durations], str]] = {
    "raven": _format_raven,
    "audacity": _format_audacity,
    "dcase": _format_dcase,
}
EVENT_FORMATS = (*TIMESTAMP_FORMATS, *WRITERS)
