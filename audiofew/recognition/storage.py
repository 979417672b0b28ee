"""Keeps a recognizer file and its examples file consistent on disk.

The recognizer refers to its examples by a key, and any `*.examples.safetensors` beside it with that
key serves. A save writes the new examples under a pending name, replaces the recognizer, and then
renames the examples. So at every moment the recognizer on disk has its examples.
"""

import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from audiofew.errors import InputError
from audiofew.utils.filesystem import replace_atomically, write_atomically
from audiofew.utils.tensor_file import open_tensor_file

EXAMPLES_SUFFIX = ".examples.safetensors"

logger = logging.getLogger(__name__)


class FileVersion(NamedTuple):
    """Identifies one file's content well enough to detect that another process replaced it."""

    path: Path
    inode: int
    size: int
    modified_ns: int

    @classmethod
    def read(cls, path: Path) -> Self | None:
        if not path.is_file():
            return None
        status = path.stat()
        return cls(path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns)


def get_examples_path(recognizer_path: Path) -> Path:
    """Return the examples file's name, which is beside the target of any symlink."""
    target = recognizer_path.resolve() if recognizer_path.is_symlink() else recognizer_path
    return target.with_name(target.name.removesuffix(".safetensors") + EXAMPLES_SUFFIX)


def find_examples_file(recognizer_path: Path, key: str) -> Path | None:
    """Return the examples file with `key`, even if the recognizer has been renamed or copied."""
    expected_path = get_examples_path(recognizer_path)
    candidates = [expected_path, _get_pending_path(expected_path)]
    candidates += sorted(expected_path.parent.glob(f"*{EXAMPLES_SUFFIX}"))
    return next((path for path in candidates if _read_key(path) == key), None)


def check_replaceable(path: Path, known_version: FileVersion | None) -> None:
    """Raise an `InputError` unless `path` is absent or is still `known_version`."""
    version = FileVersion.read(path)
    if version is None or version == known_version:
        return
    if known_version and version.path == known_version.path:
        raise InputError(
            f"{path} has changed since it was loaded. Load it again and repeat the update, or set "
            "`overwrite` to discard the other change.",
            parameter="overwrite",
        )
    raise InputError(f"{path} exists. Choose another name, or set `overwrite`.", "overwrite")


def write_recognizer_files(path: Path, recognizer_data: bytes, examples_data: bytes | None) -> None:
    """Write both files, or only the recognizer. The caller holds the lock on `path`."""
    if examples_data is None:
        write_atomically(path, recognizer_data)
        return
    examples_path = get_examples_path(path)
    pending_path = _get_pending_path(examples_path)
    _finish_interrupted_save(path)
    is_claimed = _copy_for_other_recognizers(path, examples_path) or path.exists()
    permission_source = next((p for p in (examples_path, path) if p.exists()), None)
    try:
        with replace_atomically(pending_path) as temporary_path:
            if permission_source:
                temporary_path.touch(mode=0o600)
            temporary_path.write_bytes(examples_data)
            if permission_source:
                with suppress(OSError):  # FAT has no permissions
                    shutil.copymode(permission_source, temporary_path)
        if (
            not is_claimed
            and examples_path.exists()
            and examples_path.read_bytes() != examples_data
        ):
            _rename_orphan(examples_path)
        write_atomically(path, recognizer_data)
    finally:
        _finish_interrupted_save(path)


def _get_pending_path(examples_path: Path) -> Path:
    target = Path(os.path.realpath(examples_path))
    return target.with_name(f"{target.name.removesuffix(EXAMPLES_SUFFIX)}.pending{EXAMPLES_SUFFIX}")


def _finish_interrupted_save(path: Path) -> None:
    """Move a pending examples file into place if the recognizer refers to it, or else delete it."""
    examples_path = get_examples_path(path)
    pending_path = _get_pending_path(examples_path)
    if not pending_path.exists():
        return
    if (key := _read_key(path)) and key == _read_key(pending_path):
        pending_path.replace(os.path.realpath(examples_path))
    else:
        pending_path.unlink()


def _copy_for_other_recognizers(path: Path, examples_path: Path) -> bool:
    """Give each copy of the recognizer beside it its own examples file. Return whether any has one."""
    if (key := _read_key(examples_path)) is None:
        return False
    copies = [
        other
        for other in examples_path.parent.glob("[!.]*.safetensors*")
        if not other.name.endswith(EXAMPLES_SUFFIX)
        and other.resolve() != path.resolve()
        and _read_key(other) == key
    ]
    for destination in map(get_examples_path, copies):
        if not destination.exists():
            with replace_atomically(destination) as temporary_path:
                temporary_path.touch(mode=0o600)
                shutil.copy(examples_path, temporary_path)
    return bool(copies)


def _rename_orphan(examples_path: Path) -> None:
    """Keep an examples file whose recognizer is absent, since that may only have been moved."""
    stem, index = examples_path.name.removesuffix(EXAMPLES_SUFFIX), 1
    while (new_path := examples_path.with_name(f"{stem}.old{index}{EXAMPLES_SUFFIX}")).exists():
        index += 1
    examples_path.rename(new_path)
    logger.warning(f"{examples_path} belonged to another recognizer, and is now {new_path}.")


def _read_key(path: Path) -> str | None:
    """Return the examples key in either kind of file, or None if there is none."""
    with suppress(InputError, OSError), open_tensor_file(path, header_only=True) as (header, _):
        if "example_file" in header:
            return header["example_file"]["key"]
        return header["recognizer"]["examples_key"]
    return None
