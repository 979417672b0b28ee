"""Gives titles to tables that have no header: Audacity label tracks and their relatives."""

import re
from collections.abc import Sequence
from pathlib import Path

from audiofew.annotations.cells import Row
from audiofew.annotations.numbers import is_numeric
from audiofew.errors import InputError

TITLES = ["file", "start", "end", "label", "probability", "low", "high"]
FILE_NAME = re.compile(r".\.[A-Za-z]\w{1,3}$")
BIRDNET_LABEL_PREFIX = re.compile(r"^[^,]+, ")  # BirdNET writes "scientific name, common name"


def parse_headerless_rows(
    path: Path, rows: Sequence[Row], delimiter: str
) -> tuple[list[str], list[Row]] | None:
    """Return `TITLES` and rows in their order, or `None` if the table has an unknown header.

    A row is `[file] start end [label [confidence]]`. A row that begins with a backslash holds the
    frequency bounds of the row before it.
    """
    rows = [row for row in rows if any(row.cells) and not row.cells[0].startswith(("#", "```"))]
    data_indices = (i for i, row in enumerate(rows) if any(map(is_numeric, row.cells[:2])))
    first_index = next(data_indices, len(rows))
    has_header = any(sum(map(bool, row.cells)) > 1 for row in rows[:first_index])
    if has_header or (rows and first_index == len(rows)):
        return None
    parsed_rows: list[Row] = []
    for row in rows[first_index:]:
        if row.cells[0] == "\\" and parsed_rows:
            parsed_rows[-1].cells[-2:] = [*row.cells[1:], "", ""][:2]
        else:
            parsed_rows.append(_parse_row(path, row, delimiter))
    has_confidence = any(row.cells[TITLES.index("probability")] for row in parsed_rows)
    if has_confidence and all(is_numeric(row.cells[TITLES.index("label")]) for row in parsed_rows):
        raise _create_column_error(path, parsed_rows[0])
    return TITLES, parsed_rows


def _parse_row(path: Path, row: Row, delimiter: str) -> Row:
    cells = list(row.cells)
    file = cells.pop(0) if FILE_NAME.search(cells[0]) and not is_numeric(cells[0]) else ""
    start, end, *rest = [*cells, "", ""]
    words = [cell for cell in rest if cell]
    confidence = ""
    if len(words) > 1 and delimiter != " ":  # between spaces, a number is part of the label
        if any(map(is_numeric, words[:-1])):
            raise _create_column_error(path, row)
        if is_numeric(words[-1]):
            confidence = words.pop()
    label = " ".join(words)
    if confidence and ".birdnet." in path.name.casefold():
        label = BIRDNET_LABEL_PREFIX.sub("", label)
    return Row(row.line, [file, start, end, label, confidence, "", ""])


def _create_column_error(path: Path, row: Row) -> InputError:
    return InputError(
        f"{path}, line {row.line}: the table has no header, and its columns are not start, end, "
        "label and confidence. Add a header that names the start and the end."
    )
