"""Splits delimited text, spreadsheets and JSON into rows of cells."""

import datetime
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from audiofew.errors import InputError
from audiofew.utils.text import check_file_size

DELIMITERS = "\t", ",", ";", "|", " "
SPREADSHEET_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
MAX_SPREADSHEET_CELLS = 50_000_000
DITTO_MARK = '"'


class Row(NamedTuple):
    line: int
    cells: list[str]


def _compile_quoted_cell(delimiter: str) -> re.Pattern[str]:
    padding = "" if delimiter == " " else " *"
    return re.compile(rf' *"((?:[^"]|"")*+)"{padding}(?=[{delimiter}\n]|\Z)')


_QUOTED_CELLS = {delimiter: _compile_quoted_cell(delimiter) for delimiter in DELIMITERS}
_PLAIN_CELLS = {delimiter: re.compile(rf" *[^{delimiter}\n]*") for delimiter in DELIMITERS}


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the stripped cells of one line."""
    return _split_row(line, 0, delimiter, 1)[0]


def split_rows(
    path: Path, lines: Sequence[str], first_index: int, delimiter: str, column_count: int
) -> Iterator[Row]:
    """Yield the rows of `lines[first_index:]`. A quoted cell may span lines."""
    text = "\n".join(lines[first_index:])
    position = 0
    line_number = first_index + 1
    while position < len(text):
        line = lines[line_number - 1]
        if '"' in line or delimiter == " ":
            cells, end, has_open_quote = _split_row(text, position, delimiter, column_count)
            if has_open_quote and delimiter != "\t":
                raise InputError(f"{path}, line {line_number}: a cell has unbalanced quotes.")
        else:
            cells, end = [cell.strip() for cell in line.split(delimiter)], position + len(line)
        yield Row(line_number, cells)
        line_number += text.count("\n", position, end) + 1
        position = end + 1


def _split_row(
    text: str, position: int, delimiter: str, column_count: int
) -> tuple[list[str], int, bool]:
    """Return a row's cells, its end position, and whether a cell opens a quote and leaves it open.

    Unlike `csv.reader`, this never lets a ditto mark or a stray quote swallow the following rows.
    """
    cells = []
    has_open_quote = False
    while True:
        match = _QUOTED_CELLS[delimiter].match(text, position)
        if match and not _has_literal_quotes(text, match, delimiter, column_count):
            cells.append(match[1].replace('""', '"').strip())
        else:
            match = _PLAIN_CELLS[delimiter].match(text, position)
            assert match  # the pattern matches the empty string
            cell = match[0].strip()
            has_open_quote |= cell != DITTO_MARK and cell[:1] == '"' and cell.count('"') == 1
            cells.append(cell)
        position = match.end()
        if text[position : position + 1] != delimiter:
            return cells, position, has_open_quote
        position += 1


def _has_literal_quotes(text: str, match: re.Match[str], delimiter: str, column_count: int) -> bool:
    """Return whether what looks like a quoted cell is two literal quotes in different cells."""
    if delimiter == "\t":  # Raven does not quote, so a quote there is often literal
        return match[1].startswith("\t") or ("\t" in match[1] and "\n" in match[1])
    if "\n" not in match[1]:
        return False
    if match[1].startswith(("\n", delimiter)) and match[1].rstrip(" ").endswith(delimiter):
        return True  # two ditto marks
    start = text.rfind("\n", 0, match.start()) + 1
    end = text.find("\n", match.end())
    lines = text[start : end if end >= 0 else None].split("\n")
    return all(line.count(delimiter) >= column_count - 1 for line in lines if line)


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """Return the rows of each visible sheet of a workbook. Durations become seconds."""
    import python_calamine as calamine

    check_file_size(path)
    sheets = {}
    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            for metadata in workbook.sheets_metadata:
                if metadata.visible != calamine.SheetVisibleEnum.Visible:
                    continue
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_SPREADSHEET_CELLS:
                    raise InputError(f"{path} has more than {MAX_SPREADSHEET_CELLS:,} cells.")
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                sheets[metadata.name] = _format_rows(rows)
    except calamine.CalamineError as error:
        raise InputError(f"{path} cannot be read as a spreadsheet: {error}") from None
    return sheets


def _format_rows(rows: Sequence[Sequence[object]]) -> list[Row]:
    return [Row(line, [*map(_format_value, row)]) for line, row in enumerate(rows, start=1)]


def parse_json_rows(path: Path, text: str) -> list[Row]:
    """Convert a JSON array of objects, or JSON lines, to a header row and one row per object."""
    try:
        is_array = text.lstrip().startswith("[")
        records = json.loads(text) if is_array else [*map(json.loads, text.strip().split("\n"))]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must hold one JSON object per row.")
    titles = list({title: None for record in records for title in record})
    rows = _format_rows([[record.get(title) for title in titles] for record in records])
    return [Row(0, titles), *rows]


def _format_value(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime.time():
            return value.isoformat()
        case datetime.timedelta():
            return f"{value.total_seconds():f} s"
        case float() if value.is_integer():
            return str(int(value))
    return str(getattr(value, "value", value)).strip()  # a formula error's value is its text
