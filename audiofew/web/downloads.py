"""The files that a user takes away, in the formats that the commands write."""

import io
import os
import zipfile
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from audiofew.annotations import Event
from audiofew.annotations.recordings import get_recording_name
from audiofew.annotations.writing import Durations, Timestamps, format_events, get_track_paths
from audiofew.detection.summary import summarize_results
from audiofew.survey.activity import format_activity
from audiofew.survey.recordings import compute_timestamps
from audiofew.utils.filesystem import encode_content
from audiofew.utils.tables import format_csv, format_json
from audiofew.web.library import Library
from audiofew.web.records import Box
from audiofew.web.report import Report

type TableFormat = Literal["csv", "json", "raven", "audacity", "dcase"]
type ReportFile = Literal[
    "events", "summary", "precision", "activity", "plot", "decisions", "recognizer"
]

SUFFIXES = {"csv": ".csv", "json": ".json", "raven": ".selections.txt", "dcase": ".csv"}
DECISION_COLUMNS = "file", "start", "end", "label", "probability", "verdict", "new_label", "time"
BOX_COLUMNS = "file", "start", "end", "label", "low", "high"


class Download(NamedTuple):
    name: str
    content: str | bytes


def export_boxes(boxes: Sequence[Box], library: Library, table_format: TableFormat) -> Download:
    files = {box.recording: library.get_entry(box.recording).file for box in boxes}
    events = [box.to_event(files[box.recording]) for box in boxes]
    if table_format not in ("csv", "json"):
        durations = {file: library.read_format(key).seconds for key, file in files.items()}
        return _export_events("boxes", events, table_format, durations)
    records = []
    for event in events:  # unlike detections, boxes keep their frequency bounds
        is_inside = event.file.startswith(os.path.join(library.root, ""))
        file = get_recording_name(event.file, library.root) if is_inside else event.file
        records.append({column: getattr(event, column) for column in BOX_COLUMNS} | {"file": file})
    text = format_csv(records, BOX_COLUMNS) if table_format == "csv" else format_json(records)
    return Download(f"boxes.{table_format}", text)


def export_report(
    report: Report, file: ReportFile, table_format: TableFormat, interval: str
) -> Download:
    match file:
        case "events":
            events = report.events
            durations = {
                result.file: result.seconds for result in report.results if not result.error
            }
            timestamps = None
            if table_format in ("csv", "json") and report.has_start_times:
                timestamps = compute_timestamps(events, report.time_zone)
            return _export_events("events", events, table_format, durations, timestamps)
        case "summary":
            rows = summarize_results(report.results, report.run.class_names)
            return Download("summary.csv", format_csv(rows))
        case "precision":
            return Download("precision.csv", format_csv([e._asdict() for e in report.estimates]))
        case "activity":
            return Download("activity.csv", format_activity(report.compute_activity(interval)))
        case "plot":
            return Download("activity.png", report.render_plot())
        case "decisions":
            records = [d._asdict() | d.event._asdict() for d in report.decisions]
            return Download("decisions.csv", format_csv(records, DECISION_COLUMNS))
        case "recognizer":
            paths = report.run.directory.glob("*.safetensors")
            return _create_archive("recognizer", {path.name: path.read_bytes() for path in paths})


def _export_events(
    stem: str,
    events: Sequence[Event],
    table_format: TableFormat,
    durations: Durations,
    timestamps: Timestamps | None = None,
) -> Download:
    if table_format != "audacity":
        text = format_events(events, table_format, durations, timestamps)
        return Download(stem + SUFFIXES[table_format], text)
    file_events: dict[str, list[Event]] = {file: [] for file in durations}
    for event in events:
        file_events[event.file].append(event)
    tracks = {
        path.as_posix(): encode_content(format_events(file_events[file], table_format, durations))
        for file, path in get_track_paths(durations).items()
    }
    return _create_archive(f"{stem}-audacity", tracks)


def _create_archive(stem: str, members: Mapping[str, bytes]) -> Download:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name.encode(errors="replace").decode(), member)
    return Download(f"{stem}.zip", content.getvalue())
