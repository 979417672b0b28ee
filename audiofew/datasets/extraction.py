"""Extracts archives. No member can be written outside the output directory."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from audiofew.errors import InputError
from audiofew.utils.dependencies import require_modules
from audiofew.utils.progress import track_progress

BLOCK_SIZE = 2**16
SPLIT_SIGNATURE = b"PK\x07\x08"  # starts the first volume of a split zip
ARCHIVE_ERRORS = zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError


def check_extractable(file_names: Iterable[str]) -> None:
    """Raise an `InputError` if extracting these archives needs a library that is missing."""
    if any(map(_is_split_volume, file_names)):
        require_modules("Extracting a split zip archive", "stream_unzip")


def extract_archives(archives: Sequence[Path], output_directory: Path) -> None:
    """Extract tar files, zip files, and zip files that are split into .z01, .z02, ... and .zip."""
    check_extractable(path.name for path in archives)
    output_directory.mkdir(parents=True, exist_ok=True)
    volumes = sorted(path for path in archives if _is_split_volume(path.name))
    main_archives = [path for path in archives if path not in volumes]
    for archive in track_progress(main_archives, "Extracting", len(main_archives)):
        try:
            if earlier_volumes := [volume for volume in volumes if volume.stem == archive.stem]:
                _extract_split_zip([*earlier_volumes, archive], output_directory)
            elif archive.suffix == ".zip":
                with zipfile.ZipFile(archive) as zip_file:
                    for name in zip_file.namelist():
                        _resolve_member_path(output_directory, name)
                    zip_file.extractall(output_directory)
            else:
                with tarfile.open(archive, "r|*") as tar_file:  # streaming decompresses only once
                    tar_file.extractall(output_directory, filter="data")
        except (*ARCHIVE_ERRORS, InputError) as error:
            reason = str(error) or type(error).__name__
            raise InputError(f"{archive.name} cannot be extracted ({reason})") from None


def _is_split_volume(file_name: str) -> bool:
    return bool(re.search(r"\.z\d+$", file_name))


def _extract_split_zip(volumes: Sequence[Path], output_directory: Path) -> None:
    """Read the volumes as one stream, since `zipfile` cannot open them."""
    from stream_unzip import UnzipError, stream_unzip

    try:
        for raw_name, _, content in stream_unzip(_read_volumes(volumes)):
            name = raw_name.decode(errors="replace")
            path = _resolve_member_path(output_directory, name)
            if name.endswith("/"):
                list(content)  # each member must be consumed before the next
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(content)
    except UnzipError as error:
        raise zipfile.BadZipFile(type(error).__name__) from None


def _read_volumes(volumes: Sequence[Path]) -> Iterator[bytes]:
    for volume in volumes:
        with volume.open("rb") as file:
            file.seek(len(SPLIT_SIGNATURE) if volume == volumes[0] else 0)
            while block := file.read(BLOCK_SIZE):
                yield block


def _resolve_member_path(output_directory: Path, name: str) -> Path:
    path = (output_directory / name).resolve()
    if not path.is_relative_to(output_directory.resolve()):
        raise InputError(f"{name} is outside the output directory")
    return path
