"""The recordings that the server may read. A request names one by its ID, never by a path."""

import functools
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from audiofew.audio.reader import read_duration, read_header
from audiofew.audio.search import has_audio_content, is_audio, is_searched_directory
from audiofew.audio.timestamps import parse_name_time
from audiofew.errors import InputError
from audiofew.utils.hashing import get_file_state

UPLOAD_PREFIX = ".uploads/"  # hidden directories are not listed, so no recording's name has it
UPLOAD_SITE = "Uploaded examples"


class NotFoundError(InputError):
    """A request names something that the project does not have."""


class Entry(NamedTuple):
    """A recording, as far as its path describes it.

    Attributes:
        id: Its percent-encoded path below the root, which survives a move of the root.
        file: Its absolute path.
    """

    id: str
    file: str
    site: str
    name: str
    start_time: datetime | None

    @property
    def is_upload(self) -> bool:
        return self.id.startswith(UPLOAD_PREFIX)


class AudioFormat(NamedTuple):
    seconds: float
    sample_rate: int


class Library:
    """Lists the audio files below `root` and `upload_directory`, without opening them.

    Attributes:
        problems: A message for each directory or link that the last scan left out.
    """

    def __init__(self, root: Path, upload_directory: Path) -> None:
        self.root, self.upload_directory = root, upload_directory
        self.problems: list[str] = []
        self._entries: dict[str, Entry] = {}
        self._entries_by_file: dict[str, Entry] = {}
        self.scan()

    def scan(self) -> list[Entry]:
        """List the directories again, and return the entries by site and time."""
        problems: list[str] = []
        files = [*self._walk(self.root, problems), *self._walk(self.upload_directory, problems)]
        entries = [self._entries_by_file.get(file) or self._create_entry(file) for file in files]
        entries.sort(
            key=lambda e: (
                e.is_upload,
                _pad_numbers(e.site),
                str(e.start_time),
                _pad_numbers(e.name),
            )
        )
        self._entries = {entry.id: entry for entry in entries}
        self._entries_by_file = {entry.file: entry for entry in entries}
        self.problems = problems
        return entries

    def __contains__(self, recording_id: str) -> bool:
        return recording_id in self._entries

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())

    def list_survey_files(self) -> list[str]:
        """Scan, and return the recordings to search: all but the uploaded examples."""
        if files := [entry.file for entry in self.scan() if not entry.is_upload]:
            return sorted(files, key=Path)
        raise InputError(f"There are no recordings in {self.root}.")

    def get_entry(self, recording_id: str) -> Entry:
        entry = self._entries.get(recording_id)
        if entry is None or not self._is_inside(entry.file):  # it may have become a link
            raise NotFoundError(f"There is no recording {recording_id} in {self.root}.")
        return entry

    def find_entry(self, file: str) -> Entry | None:
        return self._entries_by_file.get(file)

    def read_format(self, recording_id: str) -> AudioFormat:
        return _read_format(get_file_state(Path(self.get_entry(recording_id).file)))

    def _is_inside(self, file: str) -> bool:
        target = Path(os.path.realpath(file))
        return target.is_relative_to(self.root) or target.is_relative_to(self.upload_directory)

    def _walk(self, directory: Path, problems: list[str]) -> Iterator[str]:
        try:
            items = list(os.scandir(directory))
        except OSError as error:
            problems.append(f"{directory}: cannot be read ({error.strerror})")
            return
        for item in items:
            if item.name.startswith("."):
                continue
            if item.is_symlink() and not self._is_inside(item.path):
                problems.append(f"{item.path}: a link that leaves {self.root} is not followed")
            elif item.is_dir(follow_symlinks=False):
                is_project = Path(item.path) == self.upload_directory.parent
                if is_searched_directory(item.name) and not is_project:
                    yield from self._walk(Path(item.path), problems)
            elif item.is_file() and (is_audio(item.name) or _has_signature(item.path)):
                yield item.path

    def _create_entry(self, file: str) -> Entry:
        directory, name = os.path.split(file)
        if directory == str(self.upload_directory):
            prefix, site = UPLOAD_PREFIX, UPLOAD_SITE
        else:
            relative = directory.removeprefix(str(self.root)).replace(os.sep, "/").strip("/")
            prefix, site = relative and f"{relative}/", relative or self.root.name
        recording_id = quote(os.fsencode(prefix + name))
        return Entry(recording_id, file, site, name, parse_name_time(name))


def _pad_numbers(name: str) -> str:
    """Return a key by which site2 sorts before site10."""
    return re.sub(r"\d+", lambda match: match[0].zfill(12), name)


def _has_signature(file: str) -> bool:
    try:
        return has_audio_content(Path(file))
    except OSError:
        return False


@functools.lru_cache(4096)
def _read_format(file_state: tuple[str, *tuple[int, ...]]) -> AudioFormat:
    path = Path(file_state[0])
    if not (seconds := read_duration(path)):
        raise InputError(f"{path}: empty (it holds no samples)")
    return AudioFormat(seconds, read_header(path).sample_rate)
