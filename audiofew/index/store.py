"""The files of an index, and consistent snapshots of them for readers.

The database is the only authority. The row files are only appended to, and a reader maps just the
rows that the database has committed, so it needs no lock. Compaction writes files of a new name.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.errors import InputError
from audiofew.index.views import VIEW_RATIO
from audiofew.index.windows import WINDOW_DTYPE, Rows

FORMAT = 1
DATABASE_NAME = "index.sqlite"
ENCODER_NAME = "index-encoder.safetensors"
BUSY_TIMEOUT = 60  # seconds
CODE_ALIGNMENT = 256  # bits
SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    CREATE TABLE header (config TEXT NOT NULL, state TEXT NOT NULL);
    CREATE TABLE files (
        path BLOB PRIMARY KEY, file_state TEXT, sha256 TEXT, seconds REAL, sample_rate INTEGER,
        warning TEXT, first_row INTEGER, row_count INTEGER
    );
"""


class IndexConfig(NamedTuple):
    """What is fixed when an index is created.

    Attributes:
        encoder: The name that the encoder was given by.
        band: The requested frequency bounds in Hz, or None for every frequency.
        channel: Counted from 1, or None for the mix.
        hop_seconds: Between the windows of view 0, which are twice as long.
    """

    encoder: str
    band: tuple[float, float] | None
    channel: int | None
    dimension: int
    hop_seconds: float


class IndexState(NamedTuple):
    """What each commit replaces.

    Attributes:
        directory: Where the index was when it was written.
        generation: The revision in the names of the row files.
        code_generation: The same for the file of binary codes, which covers `code_count` rows.
        center: The mean of the first `center_row_count` rows. A code holds the signs relative to it.
    """

    directory: str
    revision: int = 0
    generation: int = 0
    row_count: int = 0
    code_generation: int = 0
    code_count: int = 0
    center: tuple[float, ...] = ()
    center_row_count: int = 0


class IndexedFile(NamedTuple):
    """A recording in the index.

    Attributes:
        path: An absolute path.
        file_state: Its size and modification times when it was read.
        warning: Says that it is truncated or damaged, or is empty.
    """

    path: str
    file_state: str
    sha256: str
    seconds: float
    sample_rate: int
    warning: str
    first_row: int
    row_count: int

    @property
    def size(self) -> int:
        return int(self.file_state.split()[0])

    @property
    def row_slice(self) -> slice:
        return slice(self.first_row, self.first_row + self.row_count)


class Locations(NamedTuple):
    """For each of some rows, its index into `Snapshot.files`, and its times in seconds."""

    file_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An index at one commit. Later commits do not affect it.

    Attributes:
        files: In the order of their rows.
        rows: Memory-mapped. They include the rows of removed files, until the next compaction.
    """

    config: IndexConfig
    state: IndexState
    files: list[IndexedFile]
    rows: Rows
    codes: np.ndarray

    @cached_property
    def files_by_path(self) -> dict[str, IndexedFile]:
        return {file.path: file for file in self.files}

    @cached_property
    def row_files(self) -> np.ndarray:
        """For each row, its index into `files`, or -1 if its file was removed."""
        indices = np.full(self.state.row_count, -1, np.int32)
        for index, file in enumerate(self.files):
            indices[file.row_slice] = index
        return indices

    @cached_property
    def row_views(self) -> np.ndarray:
        """For each row, its view, or -1 if its file was removed."""
        return np.where(self.row_files < 0, -1, self.rows.windows["view"].astype(np.int8))

    @cached_property
    def path_ranks(self) -> np.ndarray:
        """Each file's position in the order of the paths, which does not depend on the history."""
        order = sorted(range(len(self.files)), key=lambda index: self.files[index].path)
        return np.argsort(np.array(order, int))

    @cached_property
    def _durations(self) -> np.ndarray:
        return np.array([file.seconds for file in self.files])

    def locate_rows(self, rows: np.ndarray) -> Locations:
        windows, file_indices = self.rows.windows[rows], self.row_files[rows]
        hops = self.config.hop_seconds / VIEW_RATIO ** windows["view"].astype(int)
        starts = windows["position"] * hops
        ends = np.minimum(starts + 2 * hops, self._durations[file_indices])
        return Locations(file_indices, starts.round(6), ends.round(6))


def get_file_state(path: Path | str) -> str:
    """Return a value that changes whenever the file's content may have."""
    status = os.stat(path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_unchanged(file: IndexedFile) -> bool:
    try:
        return get_file_state(file.path) == file.file_state
    except OSError:
        return False


def get_row_paths(directory: Path, generation: int) -> tuple[Path, Path]:
    """Return the files of the two fields of `Rows`."""
    return directory / f"windows-{generation}.bin", directory / f"vectors-{generation}.bin"


def get_code_path(directory: Path, generation: int) -> Path:
    return directory / f"codes-{generation}.bin"


def get_code_size(dimension: int) -> int:
    """Return the bytes per binary code."""
    return -(-dimension // CODE_ALIGNMENT) * CODE_ALIGNMENT // 8


@contextmanager
def open_transaction(directory: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection in a transaction, which is committed if the block succeeds."""
    path = directory / DATABASE_NAME
    if not path.is_file():
        raise InputError(f"{directory} is not an index: it has no {DATABASE_NAME}.")
    try:
        connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT, autocommit=False)
        with closing(connection), connection:
            if connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(
                    f"{directory} was written by a newer audiofew. Upgrade to open it."
                )
            yield connection
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be used: {error}.") from None


def read_snapshot(directory: Path, previous: Snapshot | None = None) -> Snapshot:
    """Return the latest commit, which is `previous` if there has been none since."""
    # The transaction delays any commit, and so the removal of old files, until these are mapped.
    with open_transaction(directory) as connection:
        try:
            config_text, state_text = connection.execute("SELECT * FROM header").fetchone()
            config = IndexConfig(**_parse_fields(config_text))
            state = IndexState(**_parse_fields(state_text))
            if previous and (previous.config, previous.state) == (config, state):
                return previous
            records = connection.execute("SELECT * FROM files ORDER BY first_row, row_count, path")
            files = [IndexedFile(os.fsdecode(path), *fields) for path, *fields in records]
            if any(not 0 <= f.first_row <= f.row_slice.stop <= state.row_count for f in files):
                raise ValueError("a file's rows are out of range")
            code_shape = state.code_count, get_code_size(config.dimension)
            codes = _map_array(get_code_path(directory, state.code_generation), "u1", code_shape)
            rows = map_rows(directory, config, state)
        except InputError:
            raise
        except (TypeError, ValueError, AttributeError, FileNotFoundError) as error:
            raise InputError(
                f"The index {directory} is damaged ({error}). Delete it, and index again."
            ) from None
    if state.directory != os.path.abspath(directory):
        files = [_follow_move(file, state.directory, directory) for file in files]
    return Snapshot(config, state, files, rows, codes)


def map_rows(directory: Path, config: IndexConfig, state: IndexState) -> Rows:
    windows_path, vectors_path = get_row_paths(directory, state.generation)
    windows = _map_array(windows_path, WINDOW_DTYPE, (state.row_count,))
    return Rows(windows, _map_array(vectors_path, "i1", (state.row_count, config.dimension)))


def _parse_fields(text: str) -> dict:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in json.loads(text).items()}


def _map_array(path: Path, dtype: np.dtype | str, shape: tuple[int, ...]) -> np.ndarray:
    if not shape[0]:
        return np.empty(shape, dtype)
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))


def _follow_move(file: IndexedFile, old_directory: str, directory: Path) -> IndexedFile:
    """Find a recording that was moved together with the index, as on a disk mounted elsewhere."""
    if os.path.exists(file.path):
        return file
    try:
        moved_path = os.path.abspath(directory / os.path.relpath(file.path, old_directory))
    except ValueError:  # they were on different drives
        return file
    return file._replace(path=moved_path) if os.path.exists(moved_path) else file
