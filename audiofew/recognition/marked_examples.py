"""Lists the examples that a clip table or annotations mark in recordings."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from audiofew.annotations import Event
from audiofew.annotations.clips import read_clip_table
from audiofew.annotations.labels import (
    is_uncertain,
)
from audiofew.annotations.recordings import match_recordings
from audiofew.audio.reader import END_TOLERANCE, Clip
from audiofew.errors import InputError, format_list
from audiofew.recognition.inputs import Audio, AudioInput, list_inputs
from audiofew.recognition.listed_example import ListedExample, get_durations, get_short_names


def list_clip_table(
    table: Path, label_column: str | None, columns: Mapping[str, str] | None
) -> list[ListedExample]:
    rows = read_clip_table(table, label_column, columns)
    inputs = {row.path: AudioInput(str(row.path), Clip(row.path)) for row in rows}
    class_inputs = defaultdict(list)
    for row in rows:
        class_inputs[row.label].append(inputs[row.path])
    names = {label: get_short_names(items) for label, items in class_inputs.items()}
    durations = get_durations([inputs[row.path] for row in rows if row.start or row.end])
    listed = []
    for row in rows:
        recording = inputs[row.path]
        seconds = durations.get(recording.name, 0.0)
        example = ListedExample(
            names[row.label][recording.name],
            row.label,
            recording,
            interval=(row.start, row.end or seconds) if row.start or row.end else None,
            is_mark=bool(row.start or row.end),
            recording_seconds=seconds,
            channel=row.channel,
            low=row.low,
            high=row.high,
            source=row.source,
            stated_source=row.source,
        )
        listed.append(example)
    _check_intervals(listed, [row.line for row in rows], str(table))
    return listed


def list_events(
    recordings: Audio,
    sample_rate: int | None,
    events: Sequence[Event],
    rejected: Sequence[Event],
    table: str,
) -> list[ListedExample]:
    """List the intervals that `events` and `rejected` mark in `recordings`. Errors refer to `table`."""
    file_names = {event.file for event in (*events, *rejected)}
    inputs = _match_inputs(recordings, sample_rate, file_names, table)
    events = [event for event in events if event.file in inputs]
    marks: list[tuple[str | None, Event]] = [
        (e.label, e) for e in events if not is_uncertain(e.label)
    ]
    marks += [(None, event) for event in rejected if event.file in inputs]
    if not marks:
        raise InputError(f"{table} marks no example in the recordings.")
    uncertain = defaultdict(list)
    for event in events:
        if is_uncertain(event.label):
            uncertain[inputs[event.file].name].append((float(event.start), float(event.end)))
    marked_inputs = [inputs[file] for file in {event.file for _, event in marks}]
    names, durations = get_short_names(marked_inputs), get_durations(marked_inputs)
    listed = []
    for label, event in marks:
        recording = inputs[event.file]
        example = ListedExample(
            names[recording.name],
            label,
            recording,
            interval=(float(event.start), float(event.end)),
            is_mark=True,
            recording_seconds=durations[recording.name],
            channel=event.channel,
            low=event.low and float(event.low),
            high=event.high and float(event.high),
            source=recording.name,
            uncertain=uncertain[recording.name],
        )
        listed.append(example)
    _check_intervals(listed, [event.line for _, event in marks], table)
    return listed


def _match_inputs(
    recordings: Audio, sample_rate: int | None, file_names: set[str], table: str
) -> dict[str, AudioInput]:
    """Map the file names in a table to `recordings`. Given one recording, ignore the other names."""
    inputs = {item.name: item for item in list_inputs(recordings, sample_rate)}
    if len(inputs) == len(file_names) == 1:  # the recording may have been renamed
        return dict(zip(file_names, inputs.values(), strict=True))
    matches = match_recordings(sorted(file_names - {""}), list(inputs))
    is_directory = isinstance(recordings, str | os.PathLike) and os.path.isdir(recordings)
    if (unmatched := sorted(file_names - matches.keys())) and (is_directory or len(inputs) > 1):
        names = format_list(name or "(the table names no file)" for name in unmatched)
        raise InputError(f"{table} refers to files that are not among the recordings:{names}")
    return {name: inputs[match] for name, match in matches.items()}


def _check_intervals(examples: Sequence[ListedExample], lines: Sequence[int], table: str) -> None:
    problems = []
    for example, line in zip(examples, lines, strict=True):
        if example.interval is None:
            continue
        (start, end), seconds = example.interval, example.recording_seconds
        if not 0 <= start < min(end, seconds) or end > seconds + END_TOLERANCE:
            location = f"{table}, line {line}" if line else table
            problems.append(
                f"{location}: it runs from {start:g} to {end:g} s, and {example.name} ends at "
                f"{seconds:.2f} s."
            )
    if problems:
        raise InputError(
            f"{len(problems):,} annotation(s) lie outside the audio:{format_list(problems, 20)}"
        )
