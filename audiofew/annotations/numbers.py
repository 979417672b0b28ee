"""Parses numbers, times and frequencies as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property

SECONDS_PER_UNIT = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "μs", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
}
HERTZ_PER_UNIT = {"hz": 1.0, "hertz": 1.0, "khz": 1e3, "kilohertz": 1e3}
FRACTION_PER_UNIT = {"%": 0.01, "percent": 0.01, "pct": 0.01}
MISSING_VALUES = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "–", "—"}

_PLAIN_NUMBER = re.compile(r"\d{1,15}(?:\.(?:\d{0,2}|\d{4,}))?")  # not 1.234, which is ambiguous
_CLOCK_TIME = re.compile(r"(?:(\d{1,6}):(?=[0-5]?\d:))?(\d{1,6}):([0-5]?\d(?:[.,]\d*)?)")
_QUANTITY = re.compile(r"([-+]?[\d.,][\d.,'’\s]*+(?:e[-+]?\d+)?)\s*([^\W\d]*|%)")
_SPACED_GROUPS = re.compile(r"[-+]?\d{1,3}(?:['’\s]\d{3})+(?:[.,]\d*)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?"),
}
_OTHER_MARK = {",": ".", ".": ","}


def _normalize_cell(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold().replace("−", "-")


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING_VALUES


def is_numeric(cell: str) -> bool:
    """Return whether `cell` looks like a number or a clock time, possibly with a known unit."""
    cell = _normalize_cell(cell)
    if _CLOCK_TIME.fullmatch(cell):
        return True
    match = _QUANTITY.fullmatch(cell)
    units = "", "%", *SECONDS_PER_UNIT, *HERTZ_PER_UNIT
    return match is not None and match[2] in units and any(map(str.isdigit, match[1]))


class NumberParser:
    """Parses the numbers of one table, whose cells together settle what `1,234` means.

    Args:
        cells: All numeric cells of the table. They are read only if one is ambiguous.
        delimiter: The table's delimiter. Spreadsheets write `;` where the comma is the decimal mark.
    """

    def __init__(self, cells: Iterable[str], delimiter: str) -> None:
        self._cells = cells
        self._delimiter = delimiter

    def parse_quantity(self, cell: str, scale: float, units: Mapping[str, float]) -> float:
        """Return the value of `cell` times `scale`, or times the scale of its own unit.

        Raises:
            ValueError: Its message completes a sentence whose subject is the cell.
        """
        if scale == 1 and _PLAIN_NUMBER.fullmatch(cell):
            return float(cell)
        cell = _normalize_cell(cell)
        if units is SECONDS_PER_UNIT and ":" in cell:
            return _parse_clock_time(cell, scale)
        match = _QUANTITY.fullmatch(cell)
        if not match or (match[2] and match[2] not in units):
            raise ValueError("is not a number")
        scale = units[match[2]] if match[2] else scale
        expects_thousands = scale < 0.01 or (units is HERTZ_PER_UNIT and scale == 1)
        value = self._parse_number(match[1].strip(), expects_thousands)
        if not math.isfinite(value * scale):
            raise ValueError("is not a finite number")
        return value if scale == 1 else round(value * scale, 9)

    def _parse_number(self, text: str, expects_thousands: bool) -> float:
        if match := _AMBIGUOUS.fullmatch(text):
            if self._is_group_mark(match[1], expects_thousands):
                text = text.replace(match[1], "")
        elif _SPACED_GROUPS.fullmatch(text):
            text = re.sub(r"['’\s]", "", text)
        elif mark := _find_group_mark(text):
            text = text.replace(mark, "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise ValueError("is not a number") from None

    def _is_group_mark(self, mark: str, expects_thousands: bool) -> bool:
        """Decide whether the one `mark` in a number such as `1,234` separates thousands."""
        decimal_marks, group_marks = self._unambiguous_marks
        if mark in decimal_marks:
            return False
        if mark in group_marks:
            return True
        if _OTHER_MARK[mark] in decimal_marks:
            if expects_thousands or self._delimiter == {",": ",", ".": ";"}[mark]:
                return True
        elif mark == ".":
            return False
        elif expects_thousands and self._delimiter != ";":
            return True
        elif self._delimiter != ",":
            return False
        raise ValueError(
            f"is ambiguous: {mark!r} may be the decimal mark or separate thousands. Use one decimal "
            "mark in the whole table, and no thousands separator"
        )

    @cached_property
    def _unambiguous_marks(self) -> tuple[set[str], set[str]]:
        """The characters that some cell proves to be a decimal mark, and a thousands separator."""
        decimal_marks, group_marks = set(), set()
        for cell in set(self._cells):
            match = _QUANTITY.fullmatch(_normalize_cell(cell))
            if not match or _AMBIGUOUS.fullmatch(text := match[1].strip()):
                continue
            if mark := _find_group_mark(text):
                group_marks.add(mark)
            decimal_marks |= {".", ","}.intersection(text) - {mark}
        return decimal_marks, group_marks


def _find_group_mark(text: str) -> str | None:
    return next((mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(text)), None)


def _parse_clock_time(cell: str, scale: float) -> float:
    """Parse `m:ss` or `h:mm:ss`. In a column of hours, two fields are `h:mm`."""
    if not (match := _CLOCK_TIME.fullmatch(cell)):
        raise ValueError("is not a time in seconds, m:ss or h:mm:ss")
    hours, minutes, seconds = (float(field.replace(",", ".")) for field in match.groups("0"))
    total = 3600 * hours + 60 * minutes + seconds
    return round(60 * total if scale == 3600 and match[1] is None else total, 9)
