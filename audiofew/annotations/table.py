"""A table whose cells are accessed by role, in seconds and Hz."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from audiofew.annotations.cells import (
    Row,
)
from audiofew.annotations.columns import (
    UNITS,
    Column,
    assign_roles,
    normalize_title,
    select_column,
)
from audiofew.annotations.numbers import NumberParser, is_missing, is_numeric
from audiofew.errors import InputError, format_list
from audiofew.utils.tables import unescape_cell

AUDIO_FILE_NAME = re.compile(r"(?i)\.(wave?|flac|mp[34]|og[ga]|opus|m4a|aac|aif[fc]?|w4v|mov)$")
CHANNEL_NAMES = {"l": 1, "left": 1, "r": 2, "right": 2} | dict.fromkeys(
    ["mono", "stereo", "mix", "both", "all"]
)
SUMMARY_CELL = re.compile(r"(?i)(grand |sub)?totals?:?|sum:?")
RULE = re.compile(r"[-=:+\s]*|```\w*")


class RowError(InputError):
    """One row of a table is invalid."""


class Table:
    """The rows below a header, and the column of each role in `columns.TITLES`.

    Args:
        path: The table's file, for messages.
        titles: The header's cells.
        rows: The rows below the header. Blank rows, comments and repeated headers are dropped.
        delimiter: The delimiter of a text table.
        choices: The titles that the caller chose, by role; `None` if the caller offers no choice.
    """

    def __init__(
        self,
        path: Path,
        titles: Sequence[str],
        rows: Iterable[Row],
        delimiter: str = "",
        choices: Mapping[str, str] | None = None,
    ) -> None:
        self.path = path
        self.titles = [unescape_cell(title) for title in titles]
        self.positions = {normalize_title(title): i for i, title in enumerate(self.titles)}
        self.is_kaleidoscope = "infile" in self.positions
        self._choices = choices
        self._candidates = assign_roles(self.titles)
        for role, title in (choices or {}).items():
            self._assign_column(role, select_column(path, role, title, self.titles))
        self.rows = list(self._clean_rows(rows, titles, delimiter))
        self._refine_roles()
        numeric_positions = [c.position for role in UNITS for c in self._candidates.get(role, [])]
        numeric_cells = (row.cells[i] for row in self.rows for i in numeric_positions)
        self._number_parser = NumberParser(numeric_cells, delimiter)
        self._first_channel = 0 if self.is_kaleidoscope or "0" in self._list_cells("channel") else 1

    def _assign_column(self, role: str, column: Column) -> None:
        """Give `column` this role, and no other."""
        for other_role, columns in list(self._candidates.items()):
            self._candidates[other_role] = [c for c in columns if c.position != column.position]
        self._candidates[role] = [column]

    def _clean_rows(
        self, rows: Iterable[Row], titles: Sequence[str], delimiter: str
    ) -> Iterator[Row]:
        width = len(titles)
        header = [*titles]
        for row in rows:
            first_cell = next(filter(None, row.cells), "")
            is_comment = first_cell.startswith("#") and (
                first_cell.startswith("# ") or not any(row.cells[1:])
            )
            if is_comment or all(map(RULE.fullmatch, row.cells)):
                continue
            if any(row.cells[width:]):
                problem = f"it has more cells than the header. Quote text with a {delimiter!r}"
                raise self.create_error(row, problem)
            cells = [*map(unescape_cell, row.cells[:width]), *[""] * (width - len(row.cells))]
            cells[0] = cells[0].lstrip(
                "\ufeff"
            )  # concatenated files repeat the mark and the header
            is_summary = SUMMARY_CELL.fullmatch(first_cell) and not all(cells)
            if cells != header and not is_summary:
                yield Row(row.line, cells)

    def _refine_roles(self) -> None:
        """Correct the roles that the titles suggest, by the cells."""
        chosen_roles = self._choices or {}
        for role in {"probability", "low", "high"}.difference(chosen_roles):
            is_statistic = self.is_kaleidoscope and role != "probability"  # Fmin is no bound
            if is_statistic or not any(map(is_numeric, self._list_cells(role))):
                self._candidates.pop(role, None)
        if "file" in chosen_roles:
            return
        audio_columns = [
            Column(position, title)
            for position, title in enumerate(self.titles)
            if self.rows and AUDIO_FILE_NAME.search(self.rows[0].cells[position])
        ]
        file_columns = self._candidates.get("file", [])
        if not file_columns:
            recording_columns = [
                column
                for column in self._candidates.get("source", [])
                if normalize_title(column.title) == "recording"
            ]
            self._candidates["file"] = audio_columns or recording_columns
        elif audio_file_columns := [column for column in file_columns if column in audio_columns]:
            self._candidates["file"] = audio_file_columns
        elif len(audio_columns) == 1 and "path" in normalize_title(file_columns[0].title):
            self._candidates |= {"directory": file_columns, "file": audio_columns}

    def _list_cells(self, role: str) -> Iterator[str]:
        columns = self._candidates.get(role, [])
        return (row.cells[column.position] for column in columns for row in self.rows)

    def get_column(self, role: str) -> Column | None:
        """Return the column that has `role`. Raise an `InputError` if several differing ones do."""
        columns = self._candidates.get(role)
        if not columns:
            return None
        if len(columns) > 1:
            if len({tuple(row.cells[c.position] for row in self.rows) for c in columns}) > 1:
                titles = " and ".join(column.title for column in columns)
                raise self.create_header_error(f"{titles} could each be the {role}", role)
            del columns[1:]
        return columns[0]

    def list_unassigned_columns(self) -> dict[int, list[str]]:
        """Return the cells of each column without a role, by position."""
        assigned = {c.position for columns in self._candidates.values() for c in columns}
        return {
            position: [row.cells[position] for row in self.rows]
            for position in range(len(self.titles))
            if position not in assigned
        }

    def get_text(self, row: Row, role: str) -> str:
        column = self.get_column(role)
        return row.cells[column.position] if column else ""

    def get_number(self, row: Row, role: str) -> float | None:
        """Return a cell in seconds, in Hz or as a fraction, or `None` if it has no value."""
        column = self.get_column(role)
        if not column or is_missing(cell := row.cells[column.position]):
            return None
        try:
            return self._number_parser.parse_quantity(cell, column.scale, UNITS.get(role, {}))
        except ValueError as error:
            raise self.create_error(row, f"the {role} {cell} {error}") from None

    def get_file(self, row: Row) -> str:
        """Return the recording's path with forward slashes, joined to its directory's cells."""
        name = self.get_text(row, "file").replace("\\", "/")
        if not name or "/" in name:
            return name
        root = row.cells[self.positions["indir"]] if "indir" in self.positions else ""
        parts = [root, self.get_text(row, "directory"), name]
        return "/".join(filter(None, parts)).replace("\\", "/")

    def get_channel(self, row: Row) -> int | None:
        """Return the channel, counted from 1."""
        cell = self.get_text(row, "channel").casefold()
        if is_missing(cell) or cell in CHANNEL_NAMES:
            return CHANNEL_NAMES.get(cell)
        if not (match := re.fullmatch(r"(?:ch\w*? ?)?(\d{1,4})(?:[.,]0*)?", cell)):
            raise self.create_error(row, f"the channel {cell} is not a channel number")
        return int(match[1]) + 1 - self._first_channel or None

    def get_interval(self, row: Row) -> tuple[float | None, float | None]:
        """Return the start and the end in seconds from the start of the row's recording."""
        start, end = self.get_number(row, "start"), self.get_number(row, "end")
        if start is None:
            return None, end
        if end is None and (duration := self.get_number(row, "duration")) is not None:
            end = round(start + duration, 9)
        file_offset = self.get_number(row, "file_offset")
        if file_offset is not None and end is not None:  # Raven's times accumulate across files
            return file_offset, round(file_offset + end - start, 9)
        return start, end

    def get_band(self, row: Row) -> tuple[float | None, float | None]:
        """Return the frequency bounds in Hz. Raven writes 0 and Audacity -1 for no bound."""
        bounds = self.get_number(row, "low"), self.get_number(row, "high")
        low, high = (bound if bound and bound > 0 else None for bound in bounds)
        if low and high and high <= low:
            raise self.create_error(row, f"its band is from {low:g} Hz to {high:g} Hz")
        return low, high

    def check_file_times(self) -> None:
        """Refuse a Raven table whose times may accumulate across files, with no File Offset."""
        column = self.get_column("file")
        if not column or not normalize_title(column.title).startswith("begin"):
            return
        if self.get_column("file_offset") or "start" in (self._choices or {}):
            return
        starts: dict[str, list[float]] = {}
        for row in self.rows:
            starts.setdefault(self.get_file(row), []).append(self.get_number(row, "start") or 0)
        ranges = sorted((min(times), max(times)) for times in starts.values())
        if len(ranges) > 1 and all(a[1] < b[0] for a, b in itertools.pairwise(ranges)):
            raise self.create_header_error(
                f"it has {column.title} but no File Offset (s), so its times may accumulate across "
                "files. Add that measurement in Raven. If they are times within each file, confirm "
                "the start column",
                "start",
            )

    def convert_rows[Item](self, convert: Callable[[Row], Item]) -> list[Item]:
        """Apply `convert` to each row, and raise one `InputError` that lists all invalid rows."""
        items, errors = [], []
        for row in self.rows:
            try:
                items.append(convert(row))
            except RowError as error:
                errors.append(error)
        if errors:
            raise InputError(f"{len(errors):,} row(s) are invalid:{format_list(errors, 20)}")
        return items

    def create_error(self, row: Row, problem: str) -> RowError:
        return RowError(f"{self.path}, line {row.line}: {problem}.")

    def create_header_error(self, problem: str, role: str) -> InputError:
        if self._choices is None:
            return InputError(f"{self.path}: {problem}. Give one column the title {role}.")
        message = f"{self.path}: {problem}. Name it with `columns` {role}=TITLE."
        return InputError(message, parameter="columns")
