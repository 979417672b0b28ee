"""The results of a search: their selection, their table and their clips."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from audiofew.annotations.labels import encode_file_name
from audiofew.audio.reader import Clip, read_clip, read_duration
from audiofew.detection.clips import MAX_STEM_LENGTH, check_clip_directory, write_wav
from audiofew.errors import InputError, raise_failures
from audiofew.utils.tables import format_csv

COLUMNS = "file", "start", "end", "score"
DEFAULT_PADDING = 1.0  # seconds


class Interval(Protocol):
    """A stretch of a recording, such as a `Hit` or an `Event`."""

    @property
    def file(self) -> str: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


class Hit(NamedTuple):
    """A stretch of an indexed recording, in seconds.

    Attributes:
        file: An absolute path.
        score: Higher is better, and at most 1. It compares the hits of one search.
        label: The class, in a search by a recognizer.
        is_event: Whether the times are those of a detected event, rather than of a whole window.
    """

    file: str
    start: float
    end: float
    score: float
    label: str = ""
    is_event: bool = False


def select_hits(
    candidates: Iterable[Hit],
    count: int,
    max_per_file: int | None = None,
    excluded: Iterable[Interval] = (),
) -> list[Hit]:
    """Return the best candidates that overlap neither a better one nor any of `excluded`."""
    occupied = defaultdict[str, list[Interval]](list)
    for interval in excluded:
        occupied[interval.file].append(interval)
    hits: list[Hit] = []
    file_counts = defaultdict[str, int](int)
    for hit in sorted(candidates, key=lambda hit: (-hit.score, hit.file, hit.start)):
        if len(hits) == count:
            break
        if file_counts[hit.file] != max_per_file and not overlaps_any(hit, occupied[hit.file]):
            hits.append(hit)
            occupied[hit.file].append(hit)
            file_counts[hit.file] += 1
    return hits


def overlaps_any(hit: Hit, others: Iterable[Interval]) -> bool:
    return any(other.start < hit.end and hit.start < other.end for other in others)


def format_hits(hits: Sequence[Hit]) -> str:
    """Return the CSV of `hits`."""
    return format_csv([hit._asdict() for hit in hits], COLUMNS)


def check_padding(padding: float) -> None:
    if not 0 <= padding <= 600:
        raise InputError(f"padding={padding:g} is invalid: it must be from 0 to 600 s.", "padding")


def write_hit_clips(
    hits: Sequence[Hit],
    directory: Path,
    padding: float = DEFAULT_PADDING,
    channel: int | None = None,
) -> list[Path]:
    """Write each hit with `padding` seconds on either side, named by its rank.

    Raises:
        InputError: `directory` is not empty; or, after the others were written, a hit is unreadable.
    """
    check_padding(padding)
    check_clip_directory(directory)
    paths, errors = [], []
    for rank, hit in enumerate(hits, start=1):
        path = Path(hit.file)
        try:
            end = min(hit.end + padding, read_duration(path))
            decoded = read_clip(Clip(path, max(0, hit.start - padding), end), channel)
        except InputError as error:
            errors.append(str(error))
            continue
        stem = encode_file_name(path.stem[:MAX_STEM_LENGTH])
        name = f"{rank:0{len(str(len(hits)))}}_s{hit.score:.2f}_{stem}_{hit.start:.2f}s.wav"
        paths.append(
            directory / encode_file_name(hit.label) / name if hit.label else directory / name
        )
        write_wav(paths[-1], decoded.waveform, decoded.sample_rate)
    raise_failures([*errors, *[None] * len(paths)])
    return paths
