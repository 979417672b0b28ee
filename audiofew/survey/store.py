"""Stores review decisions in an append-only SQLite table."""

import math
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from audiofew.annotations import Event
from audiofew.annotations.labels import get_label_key, is_uncertain, normalize_label
from audiofew.errors import InputError
from audiofew.recognition.collection import UNKNOWN
from audiofew.survey.decisions import Decision, Verdict, select_current

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"afdc")
LOCK_TIMEOUT_SECONDS = 60
SCHEMA = """
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    source TEXT NOT NULL,
    verdict TEXT NOT NULL,
    new_label TEXT NOT NULL,
    relative_path BLOB NOT NULL,
    absolute_path BLOB NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    label TEXT NOT NULL,
    probability REAL NOT NULL,
    low REAL,
    high REAL,
    channel INTEGER
) STRICT
"""
INSERT = f"INSERT INTO decisions VALUES (NULL{', ?' * 13})"


class DecisionStore:
    """A file of decisions and their history. It is created if it does not exist.

    A decision is on disk when its call returns. Any number of threads and processes may share the
    file. It can be moved together with the recordings, or without them.

    Args:
        root: The directory that moves with the recordings. By default it is the file's own.

    Raises:
        InputError: `path` is another kind of file, is damaged, or has a newer format.
    """

    def __init__(self, path: Path | str, root: Path | str | None = None) -> None:
        self.path = Path(os.path.realpath(Path(path).expanduser()))
        self.root = self.path.parent if root is None else Path(os.path.abspath(root))
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._connect() as connection:
            if _is_empty(connection):
                connection.execute("BEGIN IMMEDIATE")
                if _is_empty(connection):  # another process may have created it meanwhile
                    connection.execute(SCHEMA)
                    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    connection.execute(f"PRAGMA user_version = {FORMAT}")
                connection.execute("COMMIT")
            self._check_format(connection)

    def accept(self, event: Event) -> None:
        self.add([Decision(event, Verdict.ACCEPT)])

    def reject(self, event: Event) -> None:
        self.add([Decision(event, Verdict.REJECT)])

    def relabel(self, event: Event, new_label: str) -> None:
        self.add([Decision(event, Verdict.RELABEL, new_label)])

    def undo(self, event: Event) -> None:
        """Make `event` undecided again. Its decisions stay in the history."""
        self.add([Decision(event, Verdict.UNDO)])

    def add(self, decisions: Iterable[Decision]) -> None:
        """Store all of `decisions`, or none. Each replaces the current one about its event."""
        now = datetime.now(UTC)
        rows = [self._create_row(normalize_decision(decision), now) for decision in decisions]
        if not rows:
            return
        with self._connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.executemany(INSERT, rows)
            connection.execute("COMMIT")

    def read_decisions(self) -> list[Decision]:
        """Return the current decision about each event. Events have absolute paths."""
        return select_current(self.read_history())

    def read_history(self) -> list[Decision]:
        """Return every decision that was ever stored, from the oldest to the newest."""
        with self._connect() as connection:
            rows = connection.execute("SELECT * FROM decisions ORDER BY id").fetchall()
        locate_file = cache(self._locate_file)
        history = []
        for _, time, source, verdict, new_label, relative_path, absolute_path, *fields in rows:
            event = Event(locate_file(relative_path, absolute_path), *fields)
            stored_time = datetime.fromisoformat(time)
            history.append(Decision(event, Verdict(verdict), new_label, source, stored_time))
        return history

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        """Use the default rollback journal: unlike WAL, it leaves one file and suits network drives."""
        try:
            connection = sqlite3.connect(self.path, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True)
            with closing(connection):
                connection.execute("PRAGMA synchronous = EXTRA")
                yield connection
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} cannot be used for decisions: {error}.") from None

    def _check_format(self, connection: sqlite3.Connection) -> None:
        (application_id,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application_id != APPLICATION_ID:
            raise InputError(f"{self.path} is a database, but not one of review decisions.")
        if version != FORMAT:
            raise InputError(
                f"{self.path} has format {version}, but this version reads format {FORMAT}. Upgrade "
                "audiofew."
            )

    def _create_row(self, decision: Decision, time: datetime) -> tuple[object, ...]:
        event = decision.event
        absolute_path = os.path.abspath(event.file)
        paths = get_portable_path(event.file, self.root), absolute_path
        low, high = (None if bound is None else float(bound) for bound in (event.low, event.high))
        return (
            *(time.isoformat(), decision.source, decision.verdict.value, decision.new_label),
            *map(os.fsencode, paths),
            *(float(event.start), float(event.end), event.label, float(event.probability)),
            *(low, high, int(event.channel) if event.channel else None),
        )

    def _locate_file(self, relative_path: bytes, absolute_path: bytes) -> str:
        moved_path = os.path.normpath(self.root / os.fsdecode(relative_path))
        return moved_path if os.path.exists(moved_path) else os.fsdecode(absolute_path)


def get_portable_path(file: str, directory: Path) -> str:
    """Return `file` relative to `directory` with forward slashes, or absolute on another drive."""
    try:
        return Path(os.path.relpath(file, directory)).as_posix()
    except ValueError:
        return Path(file).absolute().as_posix()


def normalize_decision(decision: Decision) -> Decision:
    """Validate a decision. A relabeling as the same class accepts, and one as `?` is unsure."""
    event, new_label = decision.event, normalize_label(decision.new_label)
    if decision.verdict not in Verdict:
        choices = ", ".join(Verdict)
        raise InputError(f"verdict={decision.verdict} is not one of {choices}.", "verdict")
    is_interval_valid = 0 <= event.start < event.end < math.inf
    if not (event.file and event.label and is_interval_valid and math.isfinite(event.probability)):
        raise InputError(f"{event} needs a file, a label, a probability, and 0 <= start < end.")
    verdict = Verdict(decision.verdict)
    if verdict != Verdict.RELABEL:
        return decision._replace(verdict=verdict, new_label="")
    if get_label_key(new_label) in ("", UNKNOWN):
        raise InputError(
            f"new_label={new_label!r} cannot be a class. Name one, or reject the event.",
            "new_label",
        )
    if is_uncertain(new_label):
        return decision._replace(verdict=Verdict.UNSURE, new_label="")
    if get_label_key(new_label) == get_label_key(event.label):
        return decision._replace(verdict=Verdict.ACCEPT, new_label="")
    return decision._replace(verdict=verdict, new_label=new_label)


def _is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None
