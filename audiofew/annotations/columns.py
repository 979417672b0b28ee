"""The column titles and units that other tools use, and the role that each column has."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from audiofew.annotations.numbers import FRACTION_PER_UNIT, HERTZ_PER_UNIT, SECONDS_PER_UNIT
from audiofew.errors import InputError

TITLES = {
    "file": [
        "beginpath",
        "path filepath fullpath relativepath audiopath wavpath notatedpath",
        "file",
        "filename audiofilename beginfile audiofile audio soundfiles soundfile infile sourcefile",
        "wavfile audioname recordingname recordingid fileid",
    ],
    "directory": ["folder directory dir"],
    "start": [
        "start",
        "begintime starttime begin onset onsettime timestart eventstart eventonset startoffset",
        "from tstart tmin xmin mint t0",
    ],
    "end": [
        "end",
        "endtime stop stoptime offset offsettime timeend eventend eventoffset endoffset finish",
        "to tend tmax xmax maxt",
    ],
    "duration": ["duration deltatime", "length dur"],
    "file_offset": ["fileoffset"],
    "low": [
        "low lowfreq lowfrequency bottomfreq lowerfreq lowerfrequency freqlow",
        "minfreq minfrequency freqmin fmin flow minf",
    ],
    "high": [
        "high highfreq highfrequency topfreq upperfreq upperfrequency freqhigh",
        "maxfrequency freqmax fmax fhigh maxf",  # not Raven's Max Freq, which is the peak's
    ],
    "probability": ["probability", "confidence prob conf confidencescore", "score"],
    "channel": ["channel"],
    "selection": ["selection"],
    "source": ["source", "recording"],
    "fold": ["fold"],
}
"""For each role, groups of normalised titles in order of preference."""

UNITS: dict[str, Mapping[str, float]] = {
    **dict.fromkeys(["start", "end", "duration", "file_offset"], SECONDS_PER_UNIT),
    **dict.fromkeys(["low", "high"], HERTZ_PER_UNIT),
    "probability": FRACTION_PER_UNIT,
}
SELECTABLE_ROLES = "file", "start", "end", "duration", "low", "high", "probability", "channel"
CLOCK_UNITS = {"hhmm": 3600.0, "hmm": 3600.0}
CLOCK_UNIT = re.compile(r"hms|minsec|h{0,2}m{1,2}s{1,6}(ms|f*|0*)")
DEFAULT_SCALES = {"bottomfreq": 1e3, "topfreq": 1e3}  # warbleR's bounds are in kHz


class Column(NamedTuple):
    """A column's position and title, and the factor that converts it to seconds or Hz."""

    position: int
    title: str
    scale: float = 1.0


class MissingColumnError(InputError):
    """The table lacks the column that the caller chose for `role`."""

    def __init__(self, path: Path, role: str, title: str, titles: Sequence[str]) -> None:
        choice = f"label_column={title}" if role == "label" else f"`columns` {role}={title}"
        super().__init__(
            f"{choice} is not a column of {path}, which has: {', '.join(filter(None, titles))}.",
            parameter=["label_column", "columns"],
        )
        self.role = role


def normalize_title(title: str) -> str:
    """Reduce a title to its lower-case letters, digits and percent signs."""
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", title).casefold())


def find_title(path: Path, role: str, title: str, titles: Sequence[str]) -> int:
    """Return the position of the column that the caller chose for `role`."""
    for normalize in str, normalize_title:
        normalized_titles = [normalize(other) for other in titles]
        if normalize(title) in normalized_titles:
            return normalized_titles.index(normalize(title))
    raise MissingColumnError(path, role, title, titles)


def get_unit_scale(unit: str, role: str) -> float | None:
    """Return the scale of the normalised `unit`, or `None` if `role` has no such unit."""
    units = UNITS.get(role, {})
    unit = unit.removeprefix("in")
    if unit in units or units is not SECONDS_PER_UNIT:
        return units.get(unit)
    return 1.0 if CLOCK_UNIT.fullmatch(unit) else CLOCK_UNITS.get(unit)


def rank_columns(titles: Sequence[str], role: str) -> list[Column]:
    """Return the columns whose titles suit `role` best: none, one, or several that tie."""
    normalized_titles = [normalize_title(title) for title in titles]
    for group in TITLES[role]:
        columns = [
            Column(position, titles[position], scale)
            for position, title in enumerate(normalized_titles)
            if (scale := _match_title(title, group.split(), role))
        ]
        if columns:
            return [column for column in columns if column.scale == 1] or columns
    return []


def _match_title(title: str, stems: Sequence[str], role: str) -> float | None:
    for stem in stems:
        if title == stem:
            return DEFAULT_SCALES.get(stem, 1.0)
        if title.startswith(stem) and (scale := get_unit_scale(title[len(stem) :], role)):
            return scale
    return None


def assign_roles(titles: Sequence[str]) -> dict[str, list[Column]]:
    """Return the best candidates for each role that has any."""
    candidates = {role: rank_columns(titles, role) for role in TITLES}
    if not candidates["start"] and candidates["duration"]:
        # An offset is the end beside an onset, but the start beside a duration, as in Kaleidoscope.
        offsets = [c for c in candidates["end"] if normalize_title(c.title).startswith("offset")]
        candidates["start"] = offsets or candidates["file_offset"]
        candidates["end"] = [column for column in candidates["end"] if column not in offsets]
    return {role: columns for role, columns in candidates.items() if columns}


def select_column(path: Path, role: str, title: str, titles: Sequence[str]) -> Column:
    """Return the column called `title`, in the unit that ends its title."""
    if role not in SELECTABLE_ROLES:
        raise InputError(
            f"`columns` has the key {role!r}. Use one of {', '.join(SELECTABLE_ROLES)}.", "columns"
        )
    position = find_title(path, role, title, titles)
    title = titles[position]
    if known_columns := rank_columns([title], role):
        return known_columns[0]._replace(position=position)
    last_word = "".join(split_words(title)[-1:])
    if last_word in ("sample", "samples", "frame", "frames"):
        raise InputError(f"{path}: the column {title} counts {last_word}. Convert it to seconds.")
    return Column(position, title, get_unit_scale(last_word, role) or 1.0)


def split_words(title: str) -> list[str]:
    """Split a title at punctuation and at camel case, into lower-case words."""
    spaced_title = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title)
    return re.findall(r"[^\W_]+|%", spaced_title.casefold())
