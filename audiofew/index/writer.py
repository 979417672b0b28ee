"""Changes an index. Rows reach the disk before the transaction that refers to them."""

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from audiofew.errors import InputError
from audiofew.index import nearest, store
from audiofew.index.store import IndexConfig, IndexedFile, IndexState
from audiofew.index.windows import WINDOW_DTYPE, Rows
from audiofew.utils.filesystem import replace_atomically

# Short files are committed together, because a commit waits for the disk.
COMMIT_INTERVAL, COMMIT_ROW_COUNT = 1.0, 256
MAX_REMOVED_SHARE = 0.25  # of the rows, above which they are compacted
ROWS_PER_WRITE = 4096
CENTER_SAMPLE_SIZE = 10_000


def check_new_directory(directory: Path) -> None:
    """Raise an `InputError` unless `directory` is absent, or empty but for an unfinished index."""
    names = {path.name for path in directory.glob("[!.]*")} - {store.ENCODER_NAME}
    if directory.is_file() or names:
        raise InputError(
            f"{directory} holds files, but no index. Choose a new or empty directory for the index."
        )


def create_database(directory: Path, config: IndexConfig) -> None:
    texts = [json.dumps(v._asdict()) for v in (config, IndexState(os.path.abspath(directory)))]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(store.SCHEMA)
        connection.execute("INSERT INTO header VALUES (?, ?)", texts)
        connection.commit()
        with replace_atomically(directory / store.DATABASE_NAME) as temporary_path:
            temporary_path.write_bytes(connection.serialize())


class IndexWriter:
    """The only writer of an index. The caller holds its lock.

    Attributes:
        files: The committed files by path.
    """

    def __init__(self, directory: Path, commit_row_count: int = COMMIT_ROW_COUNT) -> None:
        self._commit_row_count = commit_row_count
        snapshot = store.read_snapshot(directory)
        self.directory, self.config, self.state = directory, snapshot.config, snapshot.state
        self.files = {file.path: file for file in snapshot.files}
        self._pending: list[tuple[IndexedFile, Rows]] = []
        self._pending_row_count = 0
        self._commit_time = time.monotonic()
        if self.state.directory != (location := os.path.abspath(directory)):
            self._commit_changes(self.state._replace(directory=location), snapshot.files, None)

    def map_rows(self) -> Rows:
        return store.map_rows(self.directory, self.config, self.state)

    def add_file(self, file: IndexedFile, rows: Rows) -> None:
        """Add or replace a file with the next commit. Its row range is assigned then."""
        self._pending.append((file, rows))
        self._pending_row_count += len(rows.windows)
        is_due = time.monotonic() - self._commit_time > COMMIT_INTERVAL
        if is_due or self._pending_row_count >= self._commit_row_count:
            self.commit()

    def commit(self) -> None:
        pending, self._pending, self._pending_row_count = self._pending, [], 0
        if pending:
            self._commit_changes(*self._append_files(self.state, pending))
        self._commit_time = time.monotonic()

    def remove_files(self, paths: Sequence[str]) -> None:
        if paths:
            self._commit_changes(self.state, [], paths)

    def optimize(self) -> None:
        """Reclaim the rows of removed files, and bring the binary codes up to date."""
        try:
            live_count = sum(file.row_count for file in self.files.values())
            if live_count < (1 - MAX_REMOVED_SHARE) * self.state.row_count:
                self._compact_rows()
            if self.state.row_count > max(nearest.MAX_EXACT_ROW_COUNT, self.state.code_count):
                self._extend_codes()
        finally:
            self._remove_unused_files()

    def _append_files(
        self, state: IndexState, items: Iterable[tuple[IndexedFile, Rows]]
    ) -> tuple[IndexState, list[IndexedFile]]:
        windows_path, vectors_path = store.get_row_paths(self.directory, state.generation)
        files, row_count = [], state.row_count
        with (
            _open_for_append(windows_path, row_count * WINDOW_DTYPE.itemsize) as windows_file,
            _open_for_append(vectors_path, row_count * self.config.dimension) as vectors_file,
        ):
            for file, rows in items:
                windows_file.write(rows.windows.tobytes())
                vectors_file.write(rows.vectors.tobytes())
                files.append(file._replace(first_row=row_count, row_count=len(rows.windows)))
                row_count += len(rows.windows)
        return state._replace(row_count=row_count), files

    def _compact_rows(self) -> None:
        rows, revision = self.map_rows(), self.state.revision
        empty_state = IndexState(self.state.directory, revision, generation=revision + 1)
        items = ((file, rows.select(file.row_slice)) for file in sorted(self.files.values()))
        self._commit_changes(*self._append_files(empty_state, items))

    def _extend_codes(self) -> None:
        rows, state = self.map_rows(), self.state
        if state.row_count > 2 * state.center_row_count:
            sample = rows.select(slice(None, None, 1 + state.row_count // CENTER_SAMPLE_SIZE))
            state = state._replace(
                code_generation=state.revision + 1,
                code_count=0,
                center=tuple(sample.dequantize().mean(axis=0).tolist()),
                center_row_count=state.row_count,
            )
        path = store.get_code_path(self.directory, state.code_generation)
        code_size = store.get_code_size(self.config.dimension)
        center = np.array(state.center, np.float32)
        with _open_for_append(path, state.code_count * code_size) as file:
            for first in range(state.code_count, state.row_count, ROWS_PER_WRITE):
                vectors = rows.select(slice(first, first + ROWS_PER_WRITE)).dequantize()
                file.write(nearest.encode_signs(vectors, center).tobytes())
        self._commit_changes(state._replace(code_count=state.row_count), [])

    def _commit_changes(
        self, state: IndexState, files: list[IndexedFile], removed_paths: Sequence[str] | None = ()
    ) -> None:
        """Commit one transaction. If `removed_paths` is None, `files` replace all others."""
        state = state._replace(revision=self.state.revision + 1)
        with store.open_transaction(self.directory) as connection:
            connection.execute("UPDATE header SET state = ?", [json.dumps(state._asdict())])
            if removed_paths is None:
                connection.execute("DELETE FROM files")
            keys = [[os.fsencode(path)] for path in removed_paths or ()]
            connection.executemany("DELETE FROM files WHERE path = ?", keys)
            records = [(os.fsencode(file.path), *file[1:]) for file in files]
            connection.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", records)
        self.state = state
        for path in removed_paths or ():
            self.files.pop(path, None)
        self.files |= {file.path: file for file in files}

    def _remove_unused_files(self) -> None:
        state = store.read_snapshot(self.directory).state
        used_paths = {
            *store.get_row_paths(self.directory, state.generation),
            store.get_code_path(self.directory, state.code_generation),
        }
        for prefix in ("windows", "vectors", "codes"):
            for path in set(self.directory.glob(f"{prefix}-*.bin")) - used_paths:
                with suppress(OSError):  # Windows refuses while a reader has it mapped
                    path.unlink()


@contextmanager
def _open_for_append(path: Path, committed_size: int) -> Iterator[BinaryIO]:
    """Overwrite whatever an interrupted writer left after `committed_size`, and sync the file."""
    try:
        path.touch()
        with path.open("r+b") as file:
            file.seek(committed_size)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
