"""Content hashes of values and files."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from audiofew.utils.cache import read_cached_json, write_cached_json


def hash_json(value: Any) -> str:
    """Return a short hash of a JSON-serializable value. Other objects are hashed by `str`."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    """Return the hexadecimal digest of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def get_file_state(path: Path) -> tuple[str, int, int, int, int]:
    """Return a cache key that changes whenever the file is modified or replaced."""
    status = path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    return str(path.absolute()), status.st_size, *times, status.st_ino


def fingerprint_files(paths: Iterable[Path]) -> str:
    """Hash the files' contents. The result is cached until one of the files changes."""
    unique_paths = list(dict.fromkeys(path.absolute() for path in paths))
    key = hash_json([get_file_state(path) for path in unique_paths])
    fingerprint = read_cached_json("fingerprints", key)
    if fingerprint is None:
        fingerprint = hash_json([hash_file(path) for path in unique_paths])
        write_cached_json("fingerprints", key, fingerprint)
    return fingerprint
