"""Reads a table that lists labelled clips: whole files, or intervals of them."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from audiofew.annotations import UNCERTAIN_LABEL
from audiofew.annotations.cells import Row
from audiofew.annotations.columns import assign_roles, normalize_title, split_words
from audiofew.annotations.label_column import create_label_reader, is_label_title
from audiofew.annotations.labels import get_label_key, unify_labels
from audiofew.annotations.numbers import is_numeric
from audiofew.annotations.recordings import FileLocator
from audiofew.annotations.table import Table
from audiofew.annotations.table_reader import read_table
from audiofew.errors import InputError

TIME_WORDS = {"start", "begin", "onset", "end", "stop", "offset", "from", "to", "t0", "t1", "t2"}
POSITION_WORDS = {"time", "timestamp", "position", "t", "at", "center", "centre"}
DATE_WORDS = {"date", "day", "year", "month", "clock", "utc", "timezone"}


class ListedClip(NamedTuple):
    """One row of a table of clips.

    Attributes:
        path: The file, located relative to the table.
        name: The file as the table lists it, in NFC and with forward slashes.
        label: The class, in one spelling throughout the table.
        start: Seconds from the start of the file.
        end: Seconds from the start of the file, or `None` for its end.
        source: The recording that the clip was cut from, or "".
        fold: Counted from 1, or 0 if the table has no folds.
        channel: Counted from 1, or `None`.
        low: The lower frequency bound in Hz.
        high: The upper frequency bound in Hz.
        line: The row's line number.
    """

    path: Path
    name: str
    label: str
    start: float
    end: float | None
    source: str
    fold: int
    channel: int | None
    low: float | None
    high: float | None
    line: int


def read_clip_table(
    path: Path | str, label_column: str | None = None, columns: Mapping[str, str] | None = None
) -> list[ListedClip]:
    """Return the distinct clips that a table lists, in its order.

    The arguments are those of `read_events`. Errors mention `columns` unless it is `None`.
    """
    path = Path(path)

    def is_header(cells: Sequence[str]) -> bool:
        titles = set(map(normalize_title, cells))
        file_title = (columns or {}).get("file")
        has_file = (
            normalize_title(file_title) in titles if file_title else "file" in assign_roles(cells)
        )
        return has_file and (len(cells) > 1 if label_column else any(map(is_label_title, cells)))

    table = read_table(path, is_header, "path and label", columns)
    if not table.rows:
        raise InputError(f"{path} has no rows below its header.")
    _check_time_columns(table)
    table.check_file_times()
    read_labels = create_label_reader(table, label_column, is_required=True)
    locator = FileLocator(path.parent)
    clips: dict[object, ListedClip] = {}

    def add_clips(row: Row) -> None:
        for label in read_labels(row):
            if label == UNCERTAIN_LABEL and label not in row.cells:  # an unidentified row
                continue
            clip = _convert_row(table, row, label, locator)
            key = os.path.realpath(clip.path), clip.start, clip.end, clip.channel
            earlier = clips.setdefault(key, clip)
            if get_label_key(earlier.label) != get_label_key(label):
                conflict = (
                    f"{clip.path.name} is {label}, but {earlier.label} on line {earlier.line}"
                )
                raise table.create_error(row, conflict)

    table.convert_rows(add_clips)
    labels = unify_labels(clip.label for clip in clips.values())
    return [clip._replace(label=labels[clip.label]) for clip in clips.values()]


def _convert_row(table: Table, row: Row, label: str, locator: FileLocator) -> ListedClip:
    if not (name := table.get_file(row)):
        raise table.create_error(row, "the path is empty")
    start, end = table.get_interval(row)
    if start is None and end is not None and table.get_text(row, "start"):
        raise table.create_error(row, f"the start {table.get_text(row, 'start')} is not a number")
    start = start or 0.0
    if start < 0 or (end is not None and end <= start):
        raise table.create_error(row, f"it runs from {start:g} s to {end} s")
    fold = table.get_number(row, "fold") or 0
    if table.get_column("fold") and (fold < 1 or fold % 1):
        raise table.create_error(row, "folds are whole numbers from 1")
    source = table.get_text(row, "source")
    details = table.get_channel(row), *table.get_band(row), row.line
    path, name = locator.locate(name), unicodedata.normalize("NFC", name)
    return ListedClip(path, name, label, start, end, source, int(fold), *details)


def _check_time_columns(table: Table) -> None:
    """Refuse a column that seems to hold times but has no role. Ignoring it selects other audio."""
    has_start = table.get_column("start")
    if has_start and (table.get_column("end") or table.get_column("duration")):
        return
    role = "end" if has_start else "start"
    for position, cells in table.list_unassigned_columns().items():
        title = table.titles[position]
        words = set(split_words(title))
        is_time_of_day = all(re.fullmatch(r"\d\d?:\d\d(:\d\d)?|\d{6,}", cell) for cell in cells)
        is_time = words & TIME_WORDS or (words & POSITION_WORDS and not is_time_of_day)
        if is_time and not words & DATE_WORDS and any(map(is_numeric, cells)):
            problem = f"the column {title} seems to hold times, but its title or unit is unknown"
            raise table.create_header_error(problem, role)
    end_column = table.get_column("end")
    if not has_start and end_column and normalize_title(end_column.title).startswith("offset"):
        raise table.create_header_error(f"{end_column.title} could be the start or the end", role)
