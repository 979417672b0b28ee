"""The manifest: the list of labelled clips that every dataset provides."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from audiofew.audio.reader import Clip
from audiofew.audio.search import match_stems
from audiofew.errors import InputError


class Row(NamedTuple):
    """One labelled clip. The field order is part of a dataset's fingerprint."""

    path: Path
    label: str
    source: str
    """The recording that it was cut from. Freesound ids read `freesound:ID` in every dataset."""
    fold: int = 0
    start: float = 0.0
    end: float | None = None

    @property
    def clip(self) -> Clip:
        return Clip(self.path, self.start, self.end)


Manifest = list[Row]


def build_manifest(paths: Iterable[Path], *columns: Iterable[Any]) -> Manifest:
    """Build rows from their columns. A file may have been converted: it is matched by its stem."""
    return [Row(*row) for row in zip(match_stems(list(paths)), *columns, strict=True)]


def normalize_class_name(name: str) -> str:
    """Return `name` in lower case without punctuation, to match classes across datasets."""
    return "".join(filter(str.isalnum, name.casefold()))


def read_metadata(path: Path, columns: Sequence[str | int], **options: Any) -> pd.DataFrame:
    """Read the named columns of a dataset's official table, as text."""
    try:
        table = pd.read_csv(path, dtype=str, usecols=list(columns), **options).dropna(how="all")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not the dataset's official table: {error}") from None
    if table.empty or table.isna().any(axis=None):
        raise InputError(f"{path} is incomplete: it has no rows, or rows with empty cells.")
    return table
