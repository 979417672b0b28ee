"""The project's SQLite database. Each call is one transaction, which is on disk when it returns."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from audiofew.errors import InputError
from audiofew.web.library import NotFoundError
from audiofew.web.records import Box, Card, Page, PageKind

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"afwb")
SCHEMA = f"""
CREATE TABLE boxes (id TEXT PRIMARY KEY, recording TEXT NOT NULL, fields TEXT NOT NULL) STRICT;
CREATE INDEX boxes_by_recording ON boxes (recording);
CREATE TABLE pages (kind TEXT, number INTEGER, title TEXT NOT NULL, PRIMARY KEY (kind, number)) STRICT;
CREATE TABLE cards (id INTEGER PRIMARY KEY, kind TEXT, number INTEGER, fields TEXT NOT NULL) STRICT;
CREATE INDEX cards_by_page ON cards (kind, number);
CREATE TABLE thresholds (label TEXT PRIMARY KEY, threshold REAL NOT NULL) STRICT;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""


class ProjectStore:
    """The boxes, pages and thresholds in the file `path`, which is created if it does not exist.

    Attributes:
        revision: Counts the writes, so that a client knows when to reload.
        lock: Hold it around a read-modify-write cycle.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.revision, self.lock = path, 0, threading.RLock()
        with self._connect() as connection:
            if not connection.execute("SELECT 1 FROM sqlite_schema").fetchone():
                connection.executescript(SCHEMA)
            (application_id,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application_id != APPLICATION_ID:
            raise InputError(f"{path} is a database, but not that of a project.")
        if version != FORMAT:
            raise InputError(
                f"{path} has format {version}, but this version reads format {FORMAT}. Upgrade "
                "audiofew."
            )

    def read_boxes(self, recording_id: str | None = None) -> list[Box]:
        """Return the boxes of one recording or of all, by time, without the deleted ones."""
        if recording_id is None:
            rows = self._query("SELECT fields FROM boxes")
        else:
            rows = self._query("SELECT fields FROM boxes WHERE recording = ?", recording_id)
        boxes = (Box.model_validate_json(fields) for (fields,) in rows)
        existing = (box for box in boxes if not box.is_deleted)
        return sorted(existing, key=lambda box: (box.recording, box.start, box.id))

    def find_boxes(self, box_ids: Sequence[str]) -> list[Box]:
        query = "SELECT fields FROM boxes WHERE id IN (SELECT value FROM json_each(?))"
        return [Box.model_validate_json(row[0]) for row in self._query(query, json.dumps(box_ids))]

    def write_boxes(self, boxes: Iterable[Box]) -> None:
        rows = [(box.id, box.recording, box.model_dump_json()) for box in boxes]
        with self._write() as connection:
            connection.executemany("REPLACE INTO boxes VALUES (?, ?, ?)", rows)

    def count_pages(self, kind: PageKind) -> int:
        return self._query("SELECT count(*) FROM pages WHERE kind = ?", kind)[0][0]

    def add_page(self, kind: PageKind, title: str, cards: Iterable[Card]) -> None:
        with self._write() as connection:
            number = self.count_pages(kind) + 1
            rows = [(kind, number, card.model_dump_json(exclude={"id"})) for card in cards]
            connection.execute("INSERT INTO pages VALUES (?, ?, ?)", (kind, number, title))
            connection.executemany("INSERT INTO cards VALUES (NULL, ?, ?, ?)", rows)

    def read_page(self, kind: PageKind, number: int) -> Page:
        condition = "WHERE kind = ? AND number = ?"
        if not (titles := self._query(f"SELECT title FROM pages {condition}", kind, number)):
            raise NotFoundError(f"There is no {kind} page {number}.")
        rows = self._query(f"SELECT id, fields FROM cards {condition} ORDER BY id", kind, number)
        cards = [Card(id=card_id, **json.loads(fields)) for card_id, fields in rows]
        return Page(kind=kind, number=number, title=titles[0][0], cards=cards)

    def read_card(self, card_id: int) -> tuple[PageKind, Card]:
        if not (rows := self._query("SELECT kind, fields FROM cards WHERE id = ?", card_id)):
            raise NotFoundError(f"There is no card {card_id}.")
        ((kind, fields),) = rows
        return kind, Card(id=card_id, **json.loads(fields))

    def write_card(self, card: Card) -> None:
        fields = card.model_dump_json(exclude={"id"})
        with self._write() as connection:
            connection.execute("UPDATE cards SET fields = ? WHERE id = ?", (fields, card.id))

    def read_thresholds(self) -> dict[str, float]:
        return dict(self._query("SELECT label, threshold FROM thresholds"))

    def write_threshold(self, label: str, threshold: float) -> None:
        with self._write() as connection:
            connection.execute("REPLACE INTO thresholds VALUES (?, ?)", (label, threshold))

    def _query(self, statement: str, *parameters: object) -> list[tuple]:
        with self._connect() as connection:
            return connection.execute(statement, parameters).fetchall()

    @contextmanager
    def _write(self) -> Iterator[sqlite3.Connection]:
        with self.lock:
            with self._connect() as connection:
                yield connection
            self.revision += 1

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, autocommit=False)) as connection, connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} cannot be used for a project: {error}.") from None
