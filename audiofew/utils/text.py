"""Decodes the text files that users write: tables, configs and sweep files."""

import math
from pathlib import Path

from audiofew.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""In order of preference. A few accented labels cannot tell 8-bit code pages from each other."""

MAX_TEXT_BYTES = 200_000_000


def check_file_size(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> None:
    """Raise an `InputError` unless `path` is a file of at most `max_bytes`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 10**6:g} MB.")


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return the text of `path`, without a byte order mark and with `\\n` as the line ending."""
    from charset_normalizer import from_bytes

    check_file_size(path, max_bytes)
    matches = from_bytes(
        path.read_bytes(), cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not text in a supported encoding. Save it as UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
