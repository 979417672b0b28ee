"""The data and cache directories, file locks, and atomic creation of files and directories."""

import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

MAX_NAME_BYTES = 200  # leaves room for an affix within the usual limit of 255
STANDARD_DESCRIPTORS = {"/dev/stdout": 1, "/dev/stderr": 2}


def get_data_directory() -> Path:
    """Return the directory of datasets: `$AUDIOFEW_DATA`, or the platform's default."""
    return Path(os.getenv("AUDIOFEW_DATA") or platformdirs.user_data_dir("audiofew")).expanduser()


def get_cache_directory() -> Path:
    """Return the directory of recomputable data: `$AUDIOFEW_CACHE`, or the platform's default."""
    return Path(os.getenv("AUDIOFEW_CACHE") or platformdirs.user_cache_dir("audiofew")).expanduser()


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or a file descriptor, such as /dev/stdout."""
    if _parse_descriptor(path) is not None:
        return True
    return os.path.exists(path) and not (path.is_file() or path.is_dir())


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path` across processes, for a read-modify-write cycle.

    The lock file is beside the target of any symlink, and is deleted on release. The lock is not
    reentrant, but `path` may be written with `write_atomically` while it is held.
    """
    from filelock import FileLock  # imports asyncio, which read-only commands do not need

    lock_file = _get_hidden_sibling(Path(os.path.realpath(path)), ".lock")
    with FileLock(lock_file):
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()  # a waiting `FileLock` detects this, and opens a new file


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path whose content replaces that of `path` if the block succeeds.

    A symlink is followed, and the mode and owner of an existing file are kept. A stream receives
    the content instead. The temporary name depends only on `path`, so that the next write removes
    what a killed process left.
    """
    if is_stream(path):
        with tempfile.TemporaryDirectory() as directory:
            temporary_path = Path(directory, path.name)
            yield temporary_path
            with temporary_path.open("rb") as source, _open_stream(path) as destination:
                shutil.copyfileobj(source, destination)
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = _get_hidden_sibling(target, f".partial{target.suffix[:20]}")
    try:
        with lock_path(temporary_path), _remove_before_and_after(temporary_path):
            if target.exists():
                temporary_path.touch(mode=0o600)  # the target may be private
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            _copy_permissions(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        if error.errno and ".partial" in str(error.filename or temporary_path):
            error.filename = str(path)
        raise


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write a whole file through `replace_atomically`. Text is encoded as UTF-8."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(encode_content(content))


def encode_content(content: str | bytes) -> bytes:
    """Encode text as UTF-8. File names that are not UTF-8 keep their original bytes."""
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def build_directory(
    path: Path,
    build: Callable[[Path], None],
    is_complete: Callable[[Path], bool] = Path.is_dir,
) -> None:
    """Create the directory `path` once, atomically, even if several processes call this.

    Args:
        path: The directory. It is deleted and rebuilt if it exists but is not complete.
        build: Fills the empty temporary directory that it receives, which then becomes `path`.
        is_complete: Returns whether `path` needs no build.
    """
    if is_complete(path):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = _get_hidden_sibling(path, ".partial")
    with lock_path(path), _remove_before_and_after(temporary_directory):
        if is_complete(path):
            return
        temporary_directory.mkdir()
        build(temporary_directory)
        if not is_complete(path):  # the user may have filled it meanwhile
            remove_path(path)
            temporary_directory.rename(path)


def remove_path(path: Path) -> None:
    """Delete a file or a directory tree, as far as it exists and permissions allow."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def _remove_before_and_after(path: Path) -> Iterator[None]:
    remove_path(path)
    try:
        yield
    finally:
        remove_path(path)


def _get_hidden_sibling(path: Path, suffix: str) -> Path:
    name = os.fsencode(path.name)
    stem = path.name if len(name) <= MAX_NAME_BYTES else hashlib.sha256(name).hexdigest()
    return path.with_name(f".{stem}{suffix}")


def _copy_permissions(source: Path, destination: Path) -> None:
    with suppress(OSError):  # `source` may be absent, and FAT has no permissions
        status = source.stat()
        if hasattr(os, "chown"):
            with suppress(PermissionError):
                os.chown(destination, -1, status.st_gid)
                os.chown(destination, status.st_uid, -1)
        destination.chmod(stat.S_IMODE(status.st_mode))


def _parse_descriptor(path: Path) -> int | None:
    name = os.path.abspath(path)
    match = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", name)
    return int(match[1]) if match else STANDARD_DESCRIPTORS.get(name)


def _open_stream(path: Path) -> BinaryIO:
    descriptor = _parse_descriptor(path)
    if descriptor is None:
        return path.open("wb")
    # Reopening by name would truncate a file to which the shell redirected the descriptor.
    sys.stdout.flush()
    return open(descriptor, "wb", closefd=False)
