"""Downloads that resume, retry, are verified, and appear atomically."""

import csv
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import requests
import urllib3

from audiofew.datasets.extraction import check_extractable, extract_archives
from audiofew.errors import InputError, format_list
from audiofew.utils.filesystem import build_directory, remove_path
from audiofew.utils.hashing import hash_file
from audiofew.utils.progress import report_progress

logger = logging.getLogger(__name__)

BLOCK_SIZE = 2**18
TRANSIENT_STATUSES = 408, 429, 500, 502, 503, 504
TRANSFER_ERRORS = requests.RequestException, urllib3.exceptions.HTTPError


class Archive(NamedTuple):
    file_name: str
    url: str
    md5: str = ""


@dataclass(frozen=True)
class RetryPolicy:
    """Limits on consecutive attempts that add no byte. An attempt that adds one resets the count."""

    max_connection_failures: int = 3
    max_server_errors: int = 10
    initial_delay_seconds: float = 0.5
    """Doubles with each attempt. A `Retry-After` header takes precedence."""
    max_delay_seconds: float = 900
    """A longer `Retry-After` ends the download."""
    timeout_seconds: float = 60


DEFAULT_RETRY_POLICY = RetryPolicy()


def read_archive_list(directory_name: str) -> list[Archive]:
    """Return the official archives of the dataset with that default directory."""
    lines = files(__package__).joinpath("archives.tsv").read_text().splitlines()
    rows = csv.reader(lines, delimiter="\t")
    return [Archive(*fields) for dataset, *fields in rows if dataset == directory_name]


def download_dataset(
    archives: Sequence[Archive], root: Path, verify: Callable[[Path], None], root_parameter: str
) -> None:
    """Download and extract `archives`, and make the result `root` once `verify` accepts it."""
    root = root.resolve()
    download_directory = root.with_name(f".{root.name}.download")

    def build(directory: Path) -> None:
        download_directory.mkdir(exist_ok=True)
        paths = [fetch_archive(archive, download_directory) for archive in archives]
        try:
            extract_archives(paths, directory)
            _strip_top_directory(directory)
            verify(directory)
        except InputError as error:
            remove_path(download_directory)
            raise InputError(f"The download of {root.name} was discarded: {error}") from None

    try:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is not a directory.")
        check_extractable([archive.file_name for archive in archives])
        build_directory(root, build, is_complete=lambda path: any(path.glob("*")))
    except TRANSFER_ERRORS as error:
        problem = f"Could not download {root.name} ({_describe(error)}). Run again to continue."
    except OSError as error:
        problem = f"Could not put {root.name} in {root.parent}: {error}."
    except InputError as error:
        problem = str(error)
    else:
        remove_path(download_directory)
        return
    raise InputError(
        f"{problem}\nTo do without a download, extract these so that the dataset's own files lie "
        f"directly in {root}, or name its directory with `{root_parameter}`:"
        + format_list((archive.url for archive in archives), 3),
        parameter=f"data.{root_parameter}",
    )


def fetch_archive(
    archive: Archive, directory: Path, retry_policy: RetryPolicy = DEFAULT_RETRY_POLICY
) -> Path:
    """Download one archive into `directory`, resuming an earlier attempt, and verify its MD5."""
    path = directory / archive.file_name
    if path.exists():
        return path
    partial_path = path.with_name(f"{path.name}.partial")
    _download_with_retries(archive, partial_path, retry_policy)
    if archive.md5 and (md5 := hash_file(partial_path, "md5")) != archive.md5:
        partial_path.unlink()
        raise InputError(
            f"{archive.url} arrived with MD5 {md5}, not {archive.md5}. It was discarded; run again "
            "to download it anew."
        )
    return partial_path.rename(path)


def _download_with_retries(archive: Archive, partial_path: Path, policy: RetryPolicy) -> None:
    max_size = _get_size(partial_path)
    failure_count = 0
    while True:
        try:
            return _download_remainder(archive, partial_path, policy.timeout_seconds)
        except TRANSFER_ERRORS as error:
            # A server that cannot resume starts over, so only a new maximum is progress.
            size = _get_size(partial_path)
            failure_count = 0 if size > max_size else failure_count + 1
            max_size = max(max_size, size)
            delay = _get_retry_delay(error, failure_count, policy)
            if delay is None:
                raise
            logger.info("%s: %s; retrying in %g s", archive.file_name, _describe(error), delay)
            time.sleep(delay)


def _get_retry_delay(error: Exception, failure_count: int, policy: RetryPolicy) -> float | None:
    """Return the seconds to wait before the next attempt, or None if there is to be none."""
    delay = policy.initial_delay_seconds * 2 ** (failure_count - 1) if failure_count else 0.0
    response = getattr(error, "response", None)
    if response is None:
        return delay if failure_count < policy.max_connection_failures else None
    if response.status_code not in TRANSIENT_STATUSES or failure_count >= policy.max_server_errors:
        return None
    with suppress(KeyError, urllib3.exceptions.InvalidHeader):
        delay = urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    return delay if delay <= policy.max_delay_seconds else None


def _download_remainder(archive: Archive, partial_path: Path, timeout: float) -> None:
    offset = _get_size(partial_path)
    headers = {"User-Agent": _get_user_agent(), "Accept-Encoding": "identity"}
    if offset:
        headers["Range"] = f"bytes={offset}-"
    with requests.get(archive.url, headers=headers, stream=True, timeout=timeout) as response:
        if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # the file is complete
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            offset = 0
        remaining_size = response.raw.length_remaining
        total_size = offset + remaining_size if remaining_size else None
        size_note = f" ({total_size / 1e6:,.0f} MB)" if total_size else ""
        with (
            report_progress(f"Downloading {archive.file_name}{size_note}") as set_progress,
            partial_path.open("ab" if offset else "wb") as file,
        ):
            # Unlike `iter_content`, `read1` loses no byte when the connection breaks.
            while block := response.raw.read1(BLOCK_SIZE):
                offset += file.write(block)
                set_progress(offset / total_size if total_size else 0.0)


def _get_user_agent() -> str:
    """Return the product's name and version. Zenodo refuses the default of `requests`."""
    try:
        return f"audiofew/{version('audiofew')}"
    except PackageNotFoundError:  # run from source
        return "audiofew"


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _describe(error: Exception) -> str:
    response = getattr(error, "response", None)
    return type(error).__name__ if response is None else f"HTTP {response.status_code}"


def _strip_top_directory(directory: Path) -> None:
    """If `directory` holds only a subdirectory, replace that by its contents."""
    entries = list(directory.iterdir())
    if len(entries) == 1 and entries[0].is_dir():
        top_directory = entries[0].rename(directory / ".top")
        for entry in list(top_directory.iterdir()):
            entry.rename(directory / entry.name)
        top_directory.rmdir()
