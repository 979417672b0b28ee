"""Writes the files that a user names, without replacing the user's own work.

A receipt records the hash of each output, in the cache and in an extended attribute of the file.
Either suffices: the cache may be read-only, and not every file system has extended attributes.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from audiofew.errors import InputError
from audiofew.utils.cache import read_cached_json, write_cached_json
from audiofew.utils.filesystem import encode_content, is_stream, replace_atomically
from audiofew.utils.hashing import hash_file, hash_json

RECEIPT_ATTRIBUTE = "user.audiofew.sha256"


def check_output(path: Path | None, overwrite: bool = False, suffix: str = "") -> None:
    """Raise an `InputError` if `write_output` would refuse `path`. Call it before long work."""
    if path is None or is_stream(path):
        return
    if os.path.isdir(path) or (suffix and path.suffix.lower() != suffix):
        raise InputError(f"{path} should be the name of a {suffix or 'new'} file.")
    target = Path(os.path.realpath(path))
    ancestor = next(parent for parent in target.parents if os.path.exists(parent))
    if not (ancestor.is_dir() and os.access(ancestor, os.W_OK | os.X_OK)):
        raise InputError(f"{path} cannot be written: {ancestor} is not a writable directory.")
    if not overwrite and not is_replaceable(path):
        raise InputError(
            f"{path} exists, and is not an unchanged output of audiofew. Choose another name, or "
            "set `overwrite`.",
            parameter="overwrite",
        )


def write_output(path: Path, content: str | bytes, overwrite: bool = False) -> None:
    """Write atomically. Without `overwrite`, replace only an unchanged output of this function."""
    check_output(path, overwrite=True)
    content = encode_content(content)
    content_hash = hashlib.sha256(content).hexdigest()
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
        with suppress(OSError, AttributeError):  # only Linux has `setxattr`
            os.setxattr(temporary_path, RECEIPT_ATTRIBUTE, content_hash.encode())
        if not (path.is_file() and not is_stream(path) and hash_file(path) == content_hash):
            check_output(path, overwrite)
        write_cached_json("outputs", _get_receipt_key(path, content_hash), True)


def is_replaceable(path: Path) -> bool:
    """Return whether `path` is absent, empty, or an unchanged output of `write_output`."""
    if not path.exists() or not path.stat().st_size:
        return True
    content_hash = hash_file(path)
    with suppress(OSError, AttributeError):
        if os.getxattr(path, RECEIPT_ATTRIBUTE) == content_hash.encode():
            return True
    return bool(read_cached_json("outputs", _get_receipt_key(path, content_hash)))


def _get_receipt_key(path: Path, content_hash: str) -> str:
    return hash_json([os.path.realpath(path), content_hash])
