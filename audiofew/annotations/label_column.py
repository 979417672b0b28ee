"""Finds the labels of a table's rows."""

import re
from collections.abc import Callable, Sequence

from audiofew.annotations import DEFAULT_LABEL, UNCERTAIN_LABEL
from audiofew.annotations.cells import DITTO_MARK, Row
from audiofew.annotations.columns import find_title, normalize_title
from audiofew.annotations.labels import get_label_key
from audiofew.annotations.numbers import is_missing, is_numeric
from audiofew.annotations.table import Table
from audiofew.errors import InputError

LABEL_TITLES = [
    {"label"},
    {"eventlabel", "annotation", "species", "class", "classname", "commonname", "speciescode"}
    | {"category", "calltype", "soundtype", "type", "labels", "speciesname"},
    {"scientificname", "manualid", "autoid", "top1match"},
]
"""Groups of normalised titles in order of preference."""

KALEIDOSCOPE_TITLES = "manualid", "autoid", "top1match"
OTHER_TITLES = re.compile(r"view|(sel|rec)?(notes?|comments?|remarks?)|(begin|end|delta).*|indir")
SCORE = re.compile(r"0([.,]\d+)?|1([.,]0+)?|[\d.]+e-\d+")
DCASE_MARKS = {"POS", "NEG", "UNK", UNCERTAIN_LABEL}

type LabelReader = Callable[[Row], list[str]]


def is_label_title(title: str) -> bool:
    return any(normalize_title(title) in group for group in LABEL_TITLES)


def create_label_reader(
    table: Table, label_column: str | None = None, is_required: bool = False
) -> LabelReader:
    """Return a function that gives a row's labels: one, or any number in a DCASE table.

    Unless `is_required`, an untitled column of text may be the label, and a table without labels
    has `DEFAULT_LABEL` throughout.
    """
    if label_column:
        position = find_title(table.path, "label", label_column, table.titles)
        columns = {position: [row.cells[position] for row in table.rows]}
    else:
        columns = table.list_unassigned_columns()
        if is_required:
            columns = {i: cells for i, cells in columns.items() if is_label_title(table.titles[i])}
    filled_columns = {position: cells for position, cells in columns.items() if any(cells)}
    columns = filled_columns or (columns if is_required else {})
    if marked := [i for i, cells in columns.items() if _has_dcase_marks(table.titles[i], cells)]:
        return lambda row: _read_dcase_labels(table, row, marked)
    if table.is_kaleidoscope and not label_column:
        positions = [table.positions[t] for t in KALEIDOSCOPE_TITLES if t in table.positions]
        if positions:
            return lambda row: [_read_kaleidoscope_label(row, positions)]
    if not label_column:
        columns = _select_candidates(table, columns)
    if not columns:
        _check_no_score_columns(table)
        return lambda row: [DEFAULT_LABEL]
    # Columns that partition the rows alike, such as a species' name and its code, are one choice.
    if len({_index_first_occurrences(cells) for cells in columns.values()}) > 1:
        titles = " and ".join(table.titles[position] for position in columns)
        raise InputError(
            f"{table.path}: {titles} could each be the label. Name one with `label_column`, or "
            "give it the title label.",
            parameter="label_column",
        )
    position = next(iter(columns))
    return lambda row: [_read_label(table, row, position, is_required)]


def _check_no_score_columns(table: Table) -> None:
    """Refuse a table with one column of scores per class, whose rows are windows and not events."""
    titles = [
        table.titles[position]
        for position, cells in table.list_unassigned_columns().items()
        if table.titles[position] and all(map(SCORE.fullmatch, cells))
    ]
    if len(titles) > 1 and len(table.rows) > 1 and not table.get_column("selection"):
        raise InputError(
            f"{table.path} has no labels, and {', '.join(titles[:5])} seem to be scores by class. "
            "Convert it to one row per event, with a column called label."
        )


def _read_label(table: Table, row: Row, position: int, is_required: bool) -> str:
    if not (label := row.cells[position]):
        remedy = "" if is_required else ". Write ? to leave the row out"
        raise table.create_error(row, f"the label is empty{remedy}")
    if label == DITTO_MARK:
        raise table.create_error(row, "the label is a ditto mark. Write the label in full")
    return label


def _read_kaleidoscope_label(row: Row, positions: Sequence[int]) -> str:
    """Return the manual identification, or else the automatic one."""
    label = next(filter(None, (row.cells[position] for position in positions)), "")
    return UNCERTAIN_LABEL if normalize_title(label) in ("", "noid") else label


def _has_dcase_marks(title: str, cells: Sequence[str]) -> bool:
    values = {cell.upper() for cell in set(cells)} - {""}
    if "POS" in values:
        return True
    is_unrelated = is_label_title(title) or OTHER_TITLES.fullmatch(normalize_title(title))
    return bool(values - {UNCERTAIN_LABEL}) and values <= DCASE_MARKS and not is_unrelated


def _read_dcase_labels(table: Table, row: Row, positions: Sequence[int]) -> list[str]:
    labels = []
    for position in positions:
        title, mark = table.titles[position], get_label_key(row.cells[position]).upper() or "NEG"
        if mark not in DCASE_MARKS:
            raise table.create_error(row, f"{title} is {row.cells[position]}, not POS, NEG or UNK")
        if mark != "NEG":
            labels.append(title if mark == "POS" else UNCERTAIN_LABEL)
    return labels


def _select_candidates(table: Table, columns: dict[int, list[str]]) -> dict[int, list[str]]:
    """Return the columns with the best label titles, or else all other columns of text."""
    titles = {position: normalize_title(table.titles[position]) for position in columns}
    for group in LABEL_TITLES:
        if titled_columns := {i: cells for i, cells in columns.items() if titles[i] in group}:
            return titled_columns
    return {
        position: cells
        for position, cells in columns.items()
        if not OTHER_TITLES.fullmatch(titles[position])
        and not all(is_missing(cell) or is_numeric(cell) for cell in cells)
    }


def _index_first_occurrences(cells: Sequence[str]) -> tuple[int, ...]:
    indices: dict[str, int] = {}
    return tuple(indices.setdefault(cell, index) for index, cell in enumerate(cells))
