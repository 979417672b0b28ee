"""Review without a graphical interface: pages of clips, each with a table for the decisions."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from audiofew.annotations import Event
from audiofew.annotations.cells import SPREADSHEET_SUFFIXES, Row
from audiofew.annotations.columns import normalize_title
from audiofew.annotations.labels import encode_file_name
from audiofew.annotations.table import Table
from audiofew.annotations.table_reader import read_table
from audiofew.audio.reader import Clip, read_duration, read_native_audio
from audiofew.detection.clips import (
    MAX_CLIP_SECONDS,
    MAX_STEM_LENGTH,
    get_padded_interval,
    write_wav,
)
from audiofew.errors import InputError
from audiofew.survey.decisions import Decision, Verdict, get_event_key, match_decisions
from audiofew.survey.store import DecisionStore, get_portable_path, normalize_decision
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.filesystem import lock_path, write_atomically
from audiofew.utils.tables import format_csv

STORE_NAME = "decisions.sqlite"
COLUMNS = "clip", "label", "decision", "new_label", "file", "start", "end", "channel"
REQUIRED_TITLES = {"label", "decision", "file", "start", "end"}
TABLE_SUFFIXES = ".csv", *SPREADSHEET_SUFFIXES
VERDICTS = {
    **dict.fromkeys(["y", "yes", "1", "true", "accept", "correct", "right"], Verdict.ACCEPT),
    **dict.fromkeys(["n", "no", "0", "false", "reject", "incorrect", "wrong"], Verdict.REJECT),
    **dict.fromkeys(["?", "unsure", "unk"], Verdict.UNSURE),
    "relabel": Verdict.RELABEL,
    "": Verdict.UNDO,
}

logger = logging.getLogger(__name__)


class Page(NamedTuple):
    table: Path
    events: list[Event]
    undecided: list[Event]

    @classmethod
    def create(cls, table: Path, events: list[Event], decisions: Sequence[Decision]) -> Self:
        matches = zip(events, match_decisions(events, decisions), strict=True)
        return cls(table, events, [event for event, decision in matches if decision is None])


class ReviewDirectory:
    """A decision store, and pages such as `sample1.csv` with their clips in `sample1/`.

    A page is never rewritten. It omits the probabilities, which would influence the reviewer.
    """

    def __init__(self, directory: Path) -> None:
        if directory.exists() and not directory.is_dir():
            raise InputError(f"{directory} is a file, but must be a directory.")
        self.directory = directory
        self.store = DecisionStore(directory / STORE_NAME)

    def import_pages(self, prefix: str) -> list[Page]:
        """Store what was entered or changed in the pages with this prefix, and return them."""
        with lock_path(self.store.path):
            pages = {path: self._read_page(path) for path in self._list_tables(prefix)}
            imported = {(d.source, get_event_key(d.event)): d for d in self.store.read_history()}
            changes = []
            for decisions in pages.values():
                for decision in decisions:
                    previous = imported.get((decision.source, get_event_key(decision.event)))
                    answer = (
                        (previous.verdict, previous.new_label) if previous else (Verdict.UNDO, "")
                    )
                    if (decision.verdict, decision.new_label) != answer:
                        changes.append(decision)
            self.store.add(changes)
        if changes:
            logger.info(f"Stored {len(changes):,} new or changed decision(s)")
        current = self.store.read_decisions()
        return [Page.create(path, [d.event for d in rows], current) for path, rows in pages.items()]

    def write_page(self, prefix: str, events: Sequence[Event]) -> Path:
        """Write the next page with this prefix, and return its table."""
        with lock_path(self.store.path):
            # The number of a deleted page is not reused, because the history refers to it.
            names = [path.stem for path in self._list_tables(prefix)]
            names += [Path(decision.source).stem for decision in self.store.read_history()]
            numbers = [_parse_page_number(prefix, name) for name in names]
            name = f"{prefix}{max(numbers, default=0) + 1}"
            width = len(str(len(events)))
            clip_paths = [
                f"{name}/{number:0{width}}_{encode_file_name(event.label)[:MAX_STEM_LENGTH]}.wav"
                for number, event in enumerate(events, start=1)
            ]
            records = list(map_in_threads(self._write_item, zip(clip_paths, events, strict=True)))
            path = self.directory / f"{name}.csv"
            write_atomically(path, format_csv(records, COLUMNS))
        return path

    def _list_tables(self, prefix: str) -> list[Path]:
        paths = [
            path
            for path in self.directory.iterdir()
            if path.suffix.lower() in TABLE_SUFFIXES and _parse_page_number(prefix, path.stem)
        ]
        return sorted(paths, key=lambda path: (_parse_page_number(prefix, path.stem), path))

    def _write_item(self, item: tuple[str, Event]) -> dict[str, object]:
        clip_path, event = item
        try:
            _write_clip(self.directory / clip_path, event)
        except InputError as error:
            logger.warning(f"{clip_path} was not written: {error}")
        file = get_portable_path(event.file, self.store.path.parent)
        cells = clip_path, event.label, "", "", file, event.start, event.end, event.channel
        return dict(zip(COLUMNS, cells, strict=True))

    def _read_page(self, path: Path) -> list[Decision]:
        def is_header(cells: Sequence[str]) -> bool:
            return REQUIRED_TITLES.issubset(map(normalize_title, cells))

        table = read_table(path, is_header, ", ".join(sorted(REQUIRED_TITLES)))
        return table.convert_rows(lambda row: self._parse_row(table, row))

    def _parse_row(self, table: Table, row: Row) -> Decision:
        cells = {title: row.cells[position] for title, position in table.positions.items()}
        verdict, new_label = VERDICTS.get(cells["decision"].casefold()), cells.get("newlabel", "")
        if verdict is None:
            problem = (
                f"the decision {cells['decision']} is not y, n or ?. A class goes in new_label"
            )
            raise table.create_error(row, problem)
        if new_label and verdict != Verdict.UNSURE:
            verdict = Verdict.RELABEL
        start, end = table.get_interval(row)
        if start is None or end is None or not cells["file"]:
            raise table.create_error(row, "it lacks its file, start or end")
        file = os.path.normpath(self.store.path.parent / cells["file"])
        event = Event(file, start, end, cells["label"], channel=table.get_channel(row))
        try:
            return normalize_decision(Decision(event, verdict, new_label, table.path.name))
        except InputError as error:
            raise table.create_error(row, str(error).removesuffix(".")) from None


def _parse_page_number(prefix: str, name: str) -> int:
    """Return the number in a page's name, or 0 for another name."""
    match = re.fullmatch(rf"{re.escape(prefix)}(\d+)", name)
    return int(match[1]) if match else 0


def _write_clip(clip_path: Path, event: Event) -> None:
    path, (start, end) = Path(event.file), get_padded_interval(event)
    end = min(end, start + MAX_CLIP_SECONDS)
    try:
        waveform, sample_rate = read_native_audio(Clip(path, start, end), event.channel)
    except InputError:  # the padding may exceed the file, whose duration can be costly to read
        clip = Clip(path, start, min(end, read_duration(path)))
        waveform, sample_rate = read_native_audio(clip, event.channel)
    write_wav(clip_path, waveform, sample_rate)
