"""The one table reader: finds the header in delimited text, a spreadsheet or JSON."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from audiofew.annotations.cells import (
    DELIMITERS,
    SPREADSHEET_SUFFIXES,
    Row,
    parse_json_rows,
    read_sheets,
    split_line,
    split_rows,
)
from audiofew.annotations.columns import (
    assign_roles,
    get_unit_scale,
    normalize_title,
    split_words,
)
from audiofew.annotations.headerless import parse_headerless_rows
from audiofew.annotations.numbers import is_numeric
from audiofew.annotations.table import Table
from audiofew.errors import InputError
from audiofew.utils.text import read_text

MAX_LINES_ABOVE_HEADER = 50
MAX_HEADER_LENGTH = 200_000

type HeaderTest = Callable[[Sequence[str]], bool]


def read_table(
    path: Path,
    is_header: HeaderTest,
    expected_columns: str,
    choices: Mapping[str, str] | None = None,
    allow_headerless: bool = False,
) -> Table:
    """Read a delimited text file, a spreadsheet or JSON.

    Args:
        path: The file.
        is_header: Tests whether a row's cells are the header.
        expected_columns: Describes what `is_header` looks for, in the error if no row passes.
        choices: See `Table`.
        allow_headerless: Whether to accept an Audacity label track, or an empty file.
    """
    delimiter = ""
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        sheets = read_sheets(path)
    elif path.suffix.lower() in (".json", ".jsonl"):
        sheets = {"": parse_json_rows(path, read_text(path))}
    else:
        lines = read_text(path).split("\n")
        header_index, delimiter = _find_text_header(lines, is_header)
        column_count = len(split_line(lines[header_index], delimiter))
        sheets = {"": list(split_rows(path, lines, header_index, delimiter, column_count))}

    tables = {}
    for name, sheet in sheets.items():
        for index, row in enumerate(sheet[:MAX_LINES_ABOVE_HEADER]):
            if _has_titles(row.cells) and is_header(row.cells):
                titles, rows = _merge_unit_row(row.cells, sheet[index + 1 :])
                tables[name] = Table(path, titles, rows, delimiter, choices)
                break
    filled_tables = {name: table for name, table in tables.items() if table.rows}
    if len(filled_tables) > 1:
        names = " and ".join(filled_tables)
        raise InputError(f"{path}: the sheets {names} each hold a table. Hide all but one.")
    if tables:
        return next(iter((filled_tables or tables).values()))

    rows = max(sheets.values(), key=len, default=[])
    if allow_headerless and (parsed := parse_headerless_rows(path, rows, delimiter)):
        return Table(path, *parsed, delimiter, choices)
    top_rows = [[*filter(None, row.cells)] for row in rows[:MAX_LINES_ABOVE_HEADER]]
    if not (header := max(top_rows, key=len, default=[])):
        raise InputError(f"{path} is empty.")
    remedy = "Rename the columns" + ("" if choices is None else ", or name them with `columns`")
    raise InputError(
        f"{path} has no header line with the columns {expected_columns}, but: "
        f"{', '.join(header)[:300]}. {remedy}.",
        parameter="columns",
    )


def _has_titles(cells: Sequence[str]) -> bool:
    return sum(any(map(str.isalpha, cell)) for cell in cells) > 1


def _find_text_header(lines: Sequence[str], is_header: HeaderTest) -> tuple[int, str]:
    """Return the header's line index, or 0 if there is none, and the delimiter."""
    for delimiters in DELIMITERS[:-1], DELIMITERS[-1:]:  # spaces last: a title line has words too
        for index, delimiter in itertools.product(_index_top_lines(lines), delimiters):
            cells = split_line(lines[index][:MAX_HEADER_LENGTH], delimiter)
            if _has_titles(cells) and is_header(cells):
                return index, delimiter
    return 0, _guess_delimiter(lines)


def _merge_unit_row(titles: list[str], rows: list[Row]) -> tuple[list[str], list[Row]]:
    """If the first row holds units, such as `s` or `(kHz)`, append them to the titles."""
    if not rows or any(map(is_numeric, rows[0].cells)):
        return titles, rows
    merged_titles = list(titles)
    for position, (title, cell) in enumerate(zip(titles, rows[0].cells, strict=False)):
        roles = assign_roles([title])
        if any(get_unit_scale(normalize_title(cell), role) for role in roles):
            has_unit = normalize_title(cell) in split_words(title)
            merged_titles[position] = title if has_unit else f"{title} ({cell})"
            rows = [Row(rows[0].line, []), *rows[1:]]
    return merged_titles, rows


def _index_top_lines(lines: Sequence[str]) -> list[int]:
    indices = (index for index, line in enumerate(lines) if line.strip())
    return list(itertools.islice(indices, MAX_LINES_ABOVE_HEADER))


def _guess_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter of a table whose header is absent or unknown."""
    top_lines = [lines[index][:MAX_HEADER_LENGTH] for index in _index_top_lines(lines)]
    for line, delimiter in itertools.product(top_lines, "\t;|, "):
        cells = split_line(line, delimiter)[:3]
        if sum(map(is_numeric, cells)) >= (2 if delimiter in ", " else 1) and len(cells) > 1:
            return delimiter
    return max(",\t;|", key="".join(top_lines).count)
