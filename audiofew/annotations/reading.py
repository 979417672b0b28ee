"""Reads events from a table, or from a directory of tables."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.cells import SPREADSHEET_SUFFIXES, Row
from audiofew.annotations.columns import MissingColumnError, assign_roles, normalize_title
from audiofew.annotations.label_column import create_label_reader
from audiofew.annotations.labels import is_uncertain, unify_labels
from audiofew.annotations.numbers import is_numeric
from audiofew.annotations.recordings import normalize_path
from audiofew.annotations.table import AUDIO_FILE_NAME, RowError, Table
from audiofew.annotations.table_reader import read_table
from audiofew.errors import InputError

TABLE_SUFFIXES = ".csv", ".tsv", ".txt", *SPREADSHEET_SUFFIXES
AUXILIARY_FILE_NAME = re.compile(
    r"(?i)(birdnet.*params|idsummary|gps)\.csv|(readme|licen[cs]e|(error_?)?log|species_list)\.txt"
)
"""What BirdNET, Kaleidoscope and people keep beside their tables."""

TABLE_NAME_ENDING = re.compile(
    r"(?i)(\.table\.\d+)?\.selections$|\.birdnet\.(results|selection\.table)(\.\w+)?$"
)

logger = logging.getLogger(__name__)


def read_events(
    path: Path | str, label_column: str | None = None, columns: Mapping[str, str] | None = None
) -> list[Event]:
    """Read the events of a table, or of all tables below a directory.

    Args:
        path: The table or the directory. In a directory, a table that does not name its recording
            is of the recording with the table's own name.
        label_column: The title of the labels' column, if it is ambiguous.
        columns: Titles by role, such as `{"start": "t1 (ms)"}`, if they are ambiguous or unknown.

    Returns:
        The distinct events by file and time, with one spelling per label. Rows marked `?` or `UNK`
        have the label `?`.

    Raises:
        InputError: The header is not understood, or a row is invalid.
    """
    path = Path(path)
    if path.is_dir():
        events = [
            event._replace(file=_qualify_file(event.file, table_path))
            for table_path in _find_tables(path)
            for event in _read_table_events(table_path, label_column, columns or {})
        ]
    else:
        events = _read_table_events(path, label_column, columns or {})
    return _merge_duplicates(events)


def _find_tables(directory: Path) -> list[Path]:
    def raise_error(error: OSError) -> None:
        raise error

    paths = []
    for parent, directory_names, names in os.walk(directory, onerror=raise_error):
        directory_names[:] = [n for n in directory_names if not n.startswith((".", "__MACOSX"))]
        paths += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(TABLE_SUFFIXES)
            and not name.startswith((".", "~$"))
            and not AUXILIARY_FILE_NAME.fullmatch(name)
        ]
    if not paths:
        raise InputError(f"There are no annotation tables in {directory}.")
    return sorted(paths)


def _qualify_file(file: str, table_path: Path) -> str:
    """Put a bare file name in its table's directory, so that equal names of two sites differ."""
    if "/" in file:
        return file
    if not file:
        stem = TABLE_NAME_ENDING.sub("", table_path.stem)
        file = stem if AUDIO_FILE_NAME.search(stem) else f"{stem}.wav"
    return normalize_path(table_path.absolute().parent / file)


def _read_table_events(
    path: Path, label_column: str | None, columns: Mapping[str, str]
) -> list[Event]:
    chosen_titles = {role: normalize_title(title) for role, title in columns.items()}

    def is_header(cells: Sequence[str]) -> bool:
        titles = set(map(normalize_title, cells))
        roles = {*assign_roles(cells), *(r for r, t in chosen_titles.items() if t in titles)}
        return "start" in roles and bool({"end", "duration"} & roles)

    table = read_table(path, is_header, "start and end", columns, allow_headerless=True)
    _drop_non_events(table)
    if not table.rows:
        return []
    table.check_file_times()
    read_labels = create_label_reader(table, label_column)
    has_files = any(map(table.get_file, table.rows))
    normalize_file = cache(normalize_path)

    def convert_row(row: Row) -> list[Event]:
        start, end = table.get_interval(row)
        if start is None or end is None:
            role = "start" if start is None else "end" if table.get_column("end") else "duration"
            cell = table.get_text(row, role)
            problem = f"{cell} is not a number" if cell else "is empty"
            raise table.create_error(row, f"the {role} {problem}")
        if end <= start:
            raise table.create_error(row, f"it ends at {end:g} s, but starts at {start:g} s")
        if start < 0:
            raise table.create_error(row, f"it starts before the audio, at {start:g} s")
        file = normalize_file(table.get_file(row))
        if has_files and not file:
            raise table.create_error(row, "the file is empty")
        probability = table.get_number(row, "probability")
        probability = 1.0 if probability is None else probability
        details = probability, *table.get_band(row), table.get_channel(row), row.line
        return [Event(file, start, end, label, *details) for label in read_labels(row)]

    return _merge_channels(table, table.convert_rows(convert_row))


def _drop_non_events(table: Table) -> None:
    """Remove point labels, notes, and the rows that stand for a recording without events."""
    code_position = table.positions.get("speciescode")
    rows, point_lines, note_lines = [], [], []
    for row in table.rows:
        filled_cells = [cell for cell in row.cells if cell]
        if code_position is not None and row.cells[code_position] == "nocall":  # BirdNET
            continue
        if filled_cells == row.cells[:1] and not is_numeric(filled_cells[0]):
            note_lines.append(row.line)
        elif _is_point(table, row):
            point_lines.append(row.line)
        else:
            rows.append(row)
    table.rows = rows
    for kind, lines in {"point label(s)": point_lines, "row(s) without times": note_lines}.items():
        if lines:
            line_list = ", ".join(map(str, lines[:10])) + ", ..." * (len(lines) > 10)
            logger.warning(f"{table.path}: skipped {len(lines):,} {kind}, on line {line_list}.")


def _is_point(table: Table, row: Row) -> bool:
    try:
        start, end = table.get_interval(row)
    except RowError:  # it is reported with the other invalid rows
        return False
    return start is not None and start == end


def _merge_channels(table: Table, row_events: Sequence[list[Event]]) -> list[Event]:
    """Flatten the events. A Raven selection that has a row in several channels is of their mix."""
    selections: dict[object, list[Event]] = {}
    for row, events in zip(table.rows, row_events, strict=True):
        for event in events:
            selection = table.get_text(row, "selection") or row.line
            selections.setdefault((selection, *event[:4]), []).append(event)
    merged_events = []
    for events in selections.values():
        is_mix = len({event.channel for event in events}) > 1
        merged_events += [event._replace(channel=None) for event in events] if is_mix else events
    return merged_events


def _merge_duplicates(events: Iterable[Event]) -> list[Event]:
    """Unify the labels' spellings, and keep the most probable of identical events."""
    events = list(events)
    spellings = unify_labels(event.label for event in events)
    labels = {old: UNCERTAIN_LABEL if is_uncertain(old) else new for old, new in spellings.items()}
    distinct_events: dict[tuple[str, float, float, str, int], Event] = {}
    for event in events:
        label = labels[event.label]
        key = event.file, event.start, event.end, label, event.channel or 0
        if key not in distinct_events or event.probability > distinct_events[key].probability:
            distinct_events[key] = event if label == event.label else event._replace(label=label)
    return [distinct_events[key] for key in sorted(distinct_events)]


def read_event_pair(
    reference_path: Path | str,
    detections_path: Path | str,
    label_column: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> tuple[list[Event], list[Event]]:
    """Read a reference and detections. A chosen title applies to each side that has that column.

    Raises:
        InputError: As `read_events`, or neither side has a chosen column.
    """
    sides = []
    missing_roles: set[str] = set()
    for path in reference_path, detections_path:
        choices = {**(columns or {}), **({"label": label_column} if label_column else {})}
        while True:
            other_choices = {role: title for role, title in choices.items() if role != "label"}
            try:
                sides.append(read_events(path, choices.get("label"), other_choices))
                break
            except MissingColumnError as error:
                if error.role in missing_roles:
                    raise
                missing_roles.add(error.role)
                del choices[error.role]
    return sides[0], sides[1]
