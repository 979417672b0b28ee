"""Creates and edits boxes, and turns uploaded tables and clips into them."""

import itertools
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from audiofew.annotations import UNCERTAIN_LABEL
from audiofew.annotations.labels import (
    encode_file_name,
    get_label_key,
    is_uncertain,
    normalize_label,
)
from audiofew.annotations.reading import TABLE_NAME_ENDING, read_events
from audiofew.annotations.recordings import match_recordings, normalize_path
from audiofew.audio.reader import END_TOLERANCE, read_duration
from audiofew.audio.search import is_audio
from audiofew.errors import InputError
from audiofew.recognition.collection import UNKNOWN
from audiofew.utils.filesystem import write_atomically
from audiofew.web.library import Entry, Library, NotFoundError
from audiofew.web.records import Box, Region
from audiofew.web.store import ProjectStore

MAX_STEM_LENGTH = 50
MAX_CLIP_SECONDS = 60  # a longer upload is a recording, in which the user marks the sounds


class TableImport(NamedTuple):
    """The new boxes, and the table's recordings that the library does not have."""

    box_ids: list[str]
    duplicate_count: int
    unmatched_files: list[str]


class BoxEditor:
    def __init__(self, library: Library, store: ProjectStore) -> None:
        self._library, self._store = library, store

    def list_boxes(self) -> list[Box]:
        """Return the boxes whose recordings are present."""
        return [box for box in self._store.read_boxes() if box.recording in self._library]

    def add_boxes(self, boxes: Sequence[Box]) -> None:
        self._store.write_boxes([self.normalize_region(box) for box in boxes])

    def change_boxes(self, box_ids: Sequence[str], changes: Mapping[str, Any]) -> None:
        """Set only the fields in `changes`, so that another tab's edit of the others survives."""
        with self._store.lock:
            boxes = self._store.find_boxes(box_ids)
            if len(boxes) < len(set(box_ids)):
                raise NotFoundError("The box does not exist.")
            self.add_boxes([Box.model_validate(box.model_dump() | dict(changes)) for box in boxes])

    def normalize_region[Item: Region](self, region: Item) -> Item:
        """Validate `region`, clip it to its recording, and normalise its label."""
        seconds, sample_rate = self._library.read_format(region.recording)
        name = self._library.get_entry(region.recording).name
        if not region.start < min(region.end, seconds) or region.end > seconds + END_TOLERANCE:
            raise InputError(
                f"start={region.start:g} and end={region.end:g} are invalid: they must rise, and lie "
                f"within the {seconds:.3f} s of {name}."
            )
        high = region.high and min(region.high, sample_rate / 2)
        if (region.low or 0) >= (sample_rate / 2 if high is None else high):
            raise InputError(
                f"low={region.low or 0:g} is invalid: it must be below the upper bound, and below "
                f"{sample_rate / 2:,.0f} Hz, the Nyquist frequency of {name}."
            )
        label = normalize_class_name(region.label) if isinstance(region, Box) else region.label
        return region.model_copy(
            update={"end": min(region.end, seconds), "high": high, "label": label}
        )

    def import_table(
        self, name: str, content: bytes, open_recording: str | None, label_column: str | None
    ) -> TableImport:
        """Add a table's events. One that names no file is of the recording with the table's own
        name, or else of `open_recording`."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, _sanitize_file_name(name))
            path.write_bytes(content)
            try:
                events = read_events(path, label_column)
            except InputError as error:
                raise InputError(str(error).replace(str(path), name), error.parameters) from None
        entries = self._match_entries({event.file for event in events}, name, open_recording)
        boxes = [
            Box(id=uuid.uuid4().hex, recording=entries[event.file].id, **event._asdict())
            for event in events
            if event.file in entries
        ]
        with self._store.lock:
            existing = set(map(_get_box_key, self._store.read_boxes()))
            added = [
                b for b in map(self.normalize_region, boxes) if _get_box_key(b) not in existing
            ]
            self._store.write_boxes(added)
        unmatched = sorted({event.file or name for event in events if event.file not in entries})
        return TableImport([box.id for box in added], len(boxes) - len(added), unmatched)

    def add_upload(self, name: str, content: bytes, label: str) -> Entry:
        """Store an audio file. With a `label`, a short one is an example as a whole."""
        if not is_audio(file_name := _sanitize_file_name(name)):
            raise InputError(f"{name} does not have the extension of an audio file.")
        label = label and normalize_class_name(label)
        with self._store.lock:
            path = _find_unused_path(self._library.upload_directory / file_name)
            write_atomically(path, content)
        try:
            if not (seconds := read_duration(path)):
                raise InputError(f"{path}: empty (it holds no samples)")
        except InputError as error:
            path.unlink()
            raise InputError(str(error).replace(str(path), name)) from None
        entry = next(entry for entry in self._library.scan() if entry.file == str(path))
        box = Box(id=uuid.uuid4().hex, recording=entry.id, start=0, end=seconds, label=label)
        self.add_boxes([box] if label and seconds <= MAX_CLIP_SECONDS else [])
        return entry

    def _match_entries(
        self, files: set[str], table_name: str, open_recording: str | None
    ) -> dict[str, Entry]:
        entries = {entry.file: entry for entry in self._library.entries}
        names = {file: file or TABLE_NAME_ENDING.sub("", Path(table_name).stem) for file in files}
        matches = match_recordings(sorted(names.values()), entries)
        matched = {file: entries[matches[name]] for file, name in names.items() if name in matches}
        if "" in files and "" not in matched and open_recording:
            matched[""] = self._library.get_entry(open_recording)
        return matched


def normalize_class_name(label: str) -> str:
    if get_label_key(label) in ("", UNKNOWN):
        raise InputError(
            f"“{label}” cannot be a label. Name the sound, or use ? if you are unsure."
        )
    return UNCERTAIN_LABEL if is_uncertain(label) else normalize_label(label)


def _get_box_key(box: Box) -> tuple[str, float, float, str]:
    return box.recording, round(box.start, 5), round(box.end, 5), get_label_key(box.label)


def _sanitize_file_name(name: str) -> str:
    path = PurePosixPath(normalize_path(name))
    return encode_file_name(path.stem[:MAX_STEM_LENGTH] + path.suffix[:10]) or "upload"


def _find_unused_path(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem} ({number})") for number in itertools.count(2))
    return next(
        candidate for candidate in itertools.chain([path], numbered) if not candidate.exists()
    )
