"""Reads when a recording started, from its metadata or its name.

The modification time is never used: copying a file changes it.
"""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from audiofew.audio.containers.byte_range import read_at
from audiofew.audio.containers.chunks import CHUNK_FORMATS, iterate_chunks
from audiofew.errors import InputError

logger = logging.getLogger(__name__)

MAX_METADATA_SIZE = 2**16
BWF_TIME_RANGE = slice(320, 338)  # OriginationDate and OriginationTime in the `bext` chunk
VALID_YEARS = range(1981, 2100)  # an unset clock starts in 1970 or 1980
MAX_DISAGREEMENT_SECONDS = 60
MAX_ZONE_SECONDS = 14 * 3600
ZONE_STEP_SECONDS = 900  # all UTC offsets are multiples of it

_YEAR = r"(?<!\d)(?P<year>(?:19|20)\d\d)"
_SHORT_DATE = r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_DATE = _YEAR + r"(?P<month>\d\d)(?P<day>\d\d)"
_TIME = r"(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
_SEPARATED_DATE = _YEAR + r"[-_.](?P<month>\d\d)[-_.](?P<day>\d\d)"
_SEPARATED_TIME = r"(?P<hour>\d\d)[-_.:h ]?(?P<minute>\d\d)[-_.:m ]?(?P<second>\d\d)"
_SEPARATOR = r"(?:-birdnet-(?:RTSP_\d+-)?| at |[-_ ]+)"  # BirdNET-Pi, phones, others
_FRACTION = r"(?:[._](?P<fraction>\d{6}|\d{3}))?(?!\d)"
_ZONE = r"(?P<zone>Z(?![A-Za-z])|[+-]\d\d:?\d\d(?!\d))?"
# Without a T or parentheses, a suffix such as -0700 could as well be an end time or an index.
_MARKED_ZONE = (
    r"(?:[_ ]?\(?(?P<zone>Z(?![A-Za-z])|UTC(?:[+-][\d:]+)?|\+\d{4}(?!\d)|(?<=\()-\d{4}))?"
)

NAME_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        rf"{_DATE}T{_TIME}{_FRACTION}{_ZONE}",  # ISO 8601, as Frontier Labs writes it
        rf"{_SEPARATED_DATE}T{_SEPARATED_TIME}{_FRACTION}{_ZONE}",
        rf"{_DATE}[-_$ ]?{_SEPARATED_TIME}{_FRACTION}{_MARKED_ZONE}",  # AudioMoth, Song Meter, Swift
        rf"{_SEPARATED_DATE}{_SEPARATOR}{_SEPARATED_TIME}{_FRACTION}{_MARKED_ZONE}",
        rf"^\d+\.{_SHORT_DATE}{_TIME}(?!\d)",  # SoundTrap
        rf"^{_SHORT_DATE}[-_]{_TIME}(?!\d)",  # Zoom
    )
]
HEXADECIMAL_NAME = re.compile(r"(?=.*[A-F])(?:5[89A-F]|6[0-9A-F])[0-9A-F]{6}")  # early AudioMoth
AUDIOMOTH_COMMENT = re.compile(
    r"Recorded at (?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:\.(?P<fraction>\d+))? "
    r"(?P<day>\d\d)/(?P<month>\d\d)/(?P<year>\d{4})(?: \((?P<zone>UTC[-+\d:]*)\))?"
)
GUANO_TIMESTAMP = re.compile(
    rf"^\s*Timestamp\s*:\s*{_SEPARATED_DATE}[T ]{_SEPARATED_TIME}(?:\.(?P<fraction>\d+))? ?"
    r"(?P<zone>Z|[+-][\d:]+)?",
    re.MULTILINE,
)
BWF_TIMESTAMP = re.compile(
    rf"{_YEAR}\D(?P<month>\d\d)\D(?P<day>\d\d)(?P<hour>\d\d)\D(?P<minute>\d\d)\D(?P<second>\d\d)"
)
UTC_OFFSET = re.compile(r"(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?")


class StartTime(NamedTuple):
    time: datetime
    """The reading of the recorder's clock. It is naive if its time zone is unknown."""
    source: Literal["guano", "audiomoth", "bwf", "name"]


def read_start_time(path: Path, time_zone: str | tzinfo | None = None) -> StartTime | None:
    """Return the recording's start, from GUANO, an AudioMoth comment, BWF or its name, in that order.

    Args:
        path: The recording.
        time_zone: The zone of the recorder's clock, for timestamps that state none. See
            `parse_time_zone`. A stated UTC offset is kept.

    Returns:
        None if no source holds a valid time.
    """
    zone = parse_time_zone(time_zone) if isinstance(time_zone, str) else time_zone
    try:
        start = next(_iterate_metadata_times(path), None)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    name_time = parse_name_time(path.name)
    if start is None:
        if name_time is None:
            return None
        start = StartTime(name_time, "name")
    elif name_time is not None and not _is_same_time(start.time, name_time):
        message = "%s: its name says %s, but its metadata says %s, which is used."
        logger.warning(message, path, name_time, start.time)
    return start if start.time.tzinfo else start._replace(time=start.time.replace(tzinfo=zone))


def parse_name_time(name: str) -> datetime | None:
    """Return the first timestamp in a file name, or None."""
    stem = Path(name).stem
    if HEXADECIMAL_NAME.fullmatch(stem):
        return datetime.fromtimestamp(int(stem, 16), UTC)
    for pattern in NAME_PATTERNS:
        for match in pattern.finditer(name):
            if time := _convert_match(match):
                return time
    return None


def parse_time_zone(text: str) -> tzinfo:
    """Parse an IANA name such as Europe/Berlin, UTC, or an offset such as +02:00 or UTC-5."""
    text = text.strip()
    if text.upper() in ("UTC", "GMT", "Z"):
        return UTC
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if match := UTC_OFFSET.fullmatch(text.upper()):
            offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
            return timezone(-offset if match["sign"] == "-" else offset)
        return ZoneInfo(text)
    raise InputError(
        f"time_zone={text} is invalid: expected a name such as Europe/Berlin, or a UTC offset such "
        "as UTC+02:00.",
        parameter="time_zone",
    )


def add_seconds(time: datetime, seconds: float) -> datetime:
    """Return the time after `seconds` have elapsed, also across a change of daylight saving time."""
    elapsed = timedelta(seconds=seconds)
    return (
        (time.astimezone(UTC) + elapsed).astimezone(time.tzinfo) if time.tzinfo else time + elapsed
    )


def _iterate_metadata_times(path: Path) -> Iterator[StartTime]:
    with path.open("rb") as file:
        header = file.read(MAX_METADATA_SIZE)
        chunks: dict[bytes, bytes] = {}
        if chunk_format := CHUNK_FORMATS.get(header[:4]):
            start, end = chunk_format.file_header_size, path.stat().st_size
            for chunk in iterate_chunks(file, start, end, chunk_format):
                if chunk.identifier in (b"guan", b"LIST", b"bext"):
                    payload = read_at(file, chunk.start, min(chunk.size, MAX_METADATA_SIZE))
                    chunks[chunk.identifier] = chunks.get(chunk.identifier, b"") + payload
    if time := _search(GUANO_TIMESTAMP, chunks.get(b"guan", b"")):
        yield StartTime(time, "guano")
    # Converters copy the comment into the tags at the start of a FLAC, Ogg or MP3 file.
    if time := _search(AUDIOMOTH_COMMENT, chunks.get(b"LIST", b"") + header):
        yield StartTime(time, "audiomoth")
    if time := _search(BWF_TIMESTAMP, chunks.get(b"bext", b"")[BWF_TIME_RANGE]):
        yield StartTime(time, "bwf")


def _search(pattern: re.Pattern[str], content: bytes) -> datetime | None:
    match = pattern.search(content.decode("latin-1"))
    return _convert_match(match) if match else None


def _convert_match(match: re.Match[str]) -> datetime | None:
    fields = match.groupdict()
    year = int(fields["year"]) + (2000 if len(fields["year"]) == 2 else 0)
    month, day, hour, minute, second = (
        int(fields[name]) for name in ("month", "day", "hour", "minute", "second")
    )
    microsecond = int((fields.get("fraction") or "").ljust(6, "0")[:6])
    try:
        zone = parse_time_zone(fields["zone"]) if fields.get("zone") else None
        time = datetime(year, month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None
    return time if year in VALID_YEARS else None


def _is_same_time(first: datetime, second: datetime) -> bool:
    """Return whether two clock readings could be one instant in different time zones."""
    seconds = abs((first.replace(tzinfo=None) - second.replace(tzinfo=None)).total_seconds())
    remainder = math.remainder(seconds, ZONE_STEP_SECONDS)
    return seconds - remainder <= MAX_ZONE_SECONDS and abs(remainder) <= MAX_DISAGREEMENT_SECONDS
