"""The size-limited cache. A missing, damaged or unwritable entry is only a cache miss.

Entries are grouped in namespaces, which are subdirectories of `$AUDIOFEW_CACHE`. A namespace holds
either small values or directories, and evicts its least recently used entries.
"""

import atexit
import functools
import hashlib
import json
import logging
import math
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from audiofew.errors import InputError
from audiofew.utils.filesystem import build_directory, get_cache_directory, remove_path

logger = logging.getLogger(__name__)

DEFAULT_LIMIT_GB = 50
VALUE_LIMIT_FRACTION = 0.02  # of the limit, for each namespace of values
EVICTIONS_PER_LIMIT = 64  # eviction scans per limit's worth of written values
DISK_BLOCK_SIZE = 4096
CHECKSUM_SIZE = 32
MIN_DIRECTORY_AGE_SECONDS = 600  # a directory that was used more recently may be in use
MAX_BUILD_SECONDS = 86_400  # an older temporary directory was left by a killed process
INVENTORY_NAME = ".inventory.json"


def get_cache_limit() -> float:
    """Return the size limit in bytes, from `$AUDIOFEW_CACHE_LIMIT_GB`."""
    configured = os.getenv("AUDIOFEW_CACHE_LIMIT_GB") or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(configured) >= 0:
            return float(configured) * 1e9
    raise InputError(f"AUDIOFEW_CACHE_LIMIT_GB={configured} is invalid: expected a number >= 0.")


def read_cached_bytes(namespace: str, key: str) -> bytes | None:
    """Return the value of `key`, or None if it is missing or damaged."""
    path = get_cache_directory() / namespace / key
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:CHECKSUM_SIZE], stored[CHECKSUM_SIZE:]
    if checksum != _compute_checksum(key, content):
        return None
    _mark_used(path)
    return content


def write_cached_bytes(namespace: str, key: str, content: bytes) -> None:
    """Store a value if the cache is writable. `key` is a file name, such as from `hash_json`."""
    path = get_cache_directory() / namespace / key
    checksum = _compute_checksum(key, content)
    limit = get_cache_limit() * VALUE_LIMIT_FRACTION
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_path(path)
        path.write_bytes(checksum + content)  # an interrupted write fails its checksum
    except OSError as error:
        logger.debug("Could not cache %s: %s", path, error)
        return
    # Scanning with a probability proportional to the size keeps the amortised cost constant.
    uniform_sample = int.from_bytes(checksum[:4]) / 2**32
    if uniform_sample * limit < EVICTIONS_PER_LIMIT * max(len(content), DISK_BLOCK_SIZE):
        _evict_entries(path.parent, limit, min_age_seconds=0)


def read_cached_json(namespace: str, key: str) -> Any:
    """Return the JSON value of `key`, or None if it is missing or damaged."""
    content = read_cached_bytes(namespace, key)
    return None if content is None else json.loads(content)


def write_cached_json(namespace: str, key: str, value: Any) -> None:
    """Store a JSON value if the cache is writable."""
    write_cached_bytes(namespace, key, json.dumps(value).encode())


def get_cached_directory(namespace: str, key: str, build: Callable[[Path], None]) -> Path:
    """Return the directory of `key`. If it is missing or damaged, `build` fills an empty one.

    If the cache is not writable, the directory is temporary and lasts until the process exits.
    """
    path = get_cache_directory() / namespace / key
    if not _matches_inventory(path):

        def build_with_inventory(directory: Path) -> None:
            build(directory)
            (directory / INVENTORY_NAME).write_text(_format_inventory(directory))

        path = get_writable_cache_directory(namespace) / key
        build_directory(path, build_with_inventory, _matches_inventory)
        _mark_used(path)
        _evict_entries(path.parent, get_cache_limit(), MIN_DIRECTORY_AGE_SECONDS)
    _mark_used(path)
    return path


def get_writable_cache_directory(namespace: str = "") -> Path:
    """Return the namespace's directory, or a temporary substitute if it is not writable."""
    directory = get_cache_directory() / namespace
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return _create_substitute_directory(directory)
    return directory


@functools.cache
def _create_substitute_directory(directory: Path) -> Path:
    logger.warning("The cache %s is not writable, so a temporary directory is used.", directory)
    substitute = Path(tempfile.mkdtemp(prefix="audiofew-"))
    atexit.register(remove_path, substitute)
    return substitute


def _compute_checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _format_inventory(directory: Path) -> str:
    """Serialize the name, size and modification time of each file below `directory`."""
    inventory = {}
    for path in directory.rglob("*"):
        if path.name != INVENTORY_NAME and path.is_file():
            status = path.stat()
            inventory[path.relative_to(directory).as_posix()] = status.st_size, status.st_mtime_ns
    return json.dumps(inventory, sort_keys=True)


def _matches_inventory(directory: Path) -> bool:
    try:
        return (directory / INVENTORY_NAME).read_bytes() == _format_inventory(directory).encode()
    except OSError:
        return False


def _mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def _measure_size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    block_count = sum(math.ceil(file.stat().st_size / DISK_BLOCK_SIZE) for file in files)
    return max(1, block_count) * DISK_BLOCK_SIZE


def _evict_entries(directory: Path, limit: float, min_age_seconds: float) -> None:
    """Delete abandoned builds, and the least recently used entries beyond `limit` bytes."""
    entries = []
    for path in directory.glob("*"):
        with suppress(OSError):  # another process may have evicted it
            entries.append((time.time() - path.stat().st_mtime, _measure_size(path), path))
    total_size = 0
    for age_seconds, size, path in sorted(entries):
        if path.suffix == ".partial" and age_seconds > MAX_BUILD_SECONDS:
            remove_path(path)
        elif path.suffix not in (".partial", ".lock"):
            total_size += size
            if total_size > limit and age_seconds >= min_age_seconds:
                remove_path(path)
