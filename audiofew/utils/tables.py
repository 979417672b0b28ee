"""Formats tables as CSV, JSON and aligned text."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

FORMULA_PREFIXES = "=", "+", "-", "@", "\t", "\r"
DECIMAL_PLACES = 6


def format_csv(
    records: Sequence[Mapping[str, Any]], columns: Sequence[str] = (), separator: str = ","
) -> str:
    """Format `records` under the header `columns`, which defaults to the first record's keys."""
    columns = columns or list(next(iter(records), ()))
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    writer.writerows([map(escape_cell, columns)] if columns else [])
    writer.writerows([escape_cell(record[column]) for column in columns] for record in records)
    return buffer.getvalue()


def format_json(records: Sequence[Mapping[str, Any]]) -> str:
    return json.dumps(records, indent=1, ensure_ascii=False) + "\n"


def escape_cell(value: Any) -> Any:
    """Round a float, and prefix an apostrophe to text that a spreadsheet would evaluate."""
    if isinstance(value, float):
        return round(value, DECIMAL_PLACES)
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_PREFIXES) else value


def unescape_cell(cell: str) -> str:
    """Invert `escape_cell`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_PREFIXES) else cell


def align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return one line per row, with each column padded to its width in a terminal."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded_rows = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        for row in rows
    )
    return ["  ".join(row).rstrip() for row in padded_rows]
