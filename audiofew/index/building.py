"""Brings an index up to date with the recordings on the disk."""

import functools
import logging
import os
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from audiofew.audio.stream import AudioStream
from audiofew.embedding.loading import EncoderSource
from audiofew.errors import InputError
from audiofew.index import encoders, store
from audiofew.index.store import IndexedFile
from audiofew.index.windows import Rows, WindowEmbedder
from audiofew.index.writer import IndexWriter, check_new_directory, create_database
from audiofew.recognition.inputs import check_sample_rate, list_inputs
from audiofew.utils.concurrency import get_worker_count, map_in_threads
from audiofew.utils.filesystem import lock_path, remove_path
from audiofew.utils.hashing import hash_file
from audiofew.utils.progress import report_progress
from audiofew.utils.slurm import SlurmConfig, map_shards
from audiofew.utils.tensor_file import write_tensor_file

type Paths = Path | str | Iterable[Path | str]

SHARDS_NAME = ".shards"
SLURM_LOGS_NAME = ".slurm"

logger = logging.getLogger(__name__)


@dataclass
class IndexUpdate:
    """What an update did. The lists hold absolute paths.

    Attributes:
        embedded: The new and the changed files.
        reused: The moved, copied and touched files, whose content was in the index already.
        errors: For each unusable file, a message that names it.
    """

    embedded: list[str] = field(default_factory=list)
    reused: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)


def update_index(
    paths: Paths,
    directory: Path | str,
    *,
    encoder: EncoderSource | None = None,
    commercial: bool = False,
    band: Sequence[float] | None = None,
    channel: int | None = None,
    slurm: SlurmConfig | None = None,
) -> IndexUpdate:
    """Create the index in `directory`, or update it. Concurrent updates wait for each other.

    Finished files are committed as the work proceeds, so calling this again resumes it. A progress
    callback cancels it by raising.

    Args:
        paths: Recordings, or directories of them. What the index holds from other paths is kept.
        encoder: By default the existing index's, or the bundled one. Likewise `band` and `channel`.
        commercial: Use only encoders whose licences allow it. A new index's default is then "auto".
        slurm: Embeds the files on a cluster.

    Raises:
        InputError: A setting differs from the index's. An unusable file is only in the result.
    """
    directory = Path(directory).expanduser()
    path_list = [paths] if isinstance(paths, str | Path) else paths
    roots = [Path(os.path.abspath(Path(path).expanduser())) for path in path_list]
    inputs = list_inputs(roots)
    database_path = directory / store.DATABASE_NAME
    new_settings = None
    if not database_path.exists():
        check_new_directory(directory)
        new_settings = encoders.create_config(encoder, band, channel, commercial)
        if not any(os.path.exists(item.name) for item in inputs):
            raise InputError(f"There is no file or directory {', '.join(map(str, roots))}.")
        directory.mkdir(parents=True, exist_ok=True)
    with lock_path(database_path):
        if new_settings and not database_path.exists():
            config, embedder = new_settings
            write_tensor_file(directory / store.ENCODER_NAME, *embedder.to_state())
            create_database(directory, config)
        else:
            config = store.read_snapshot(directory).config
            embedder = encoders.check_settings(
                directory, config, encoder, band, channel, commercial
            )
        writer = IndexWriter(directory)
        _merge_shards(writer)
        update = IndexUpdate(errors={item.name: item.error for item in inputs if item.error})
        pending_paths: list[str] = []
        for path in (item.name for item in inputs if not item.error):
            is_unchanged = path in writer.files and store.is_unchanged(writer.files[path])
            (update.unchanged if is_unchanged else pending_paths).append(path)
        if slurm:
            _embed_on_slurm(writer, pending_paths, slurm, update)
        else:
            window_embedder = encoders.create_window_embedder(embedder, config)
            FileIndexer(writer, window_embedder, directory).index_files(pending_paths, update)
        update.removed = _list_obsolete_paths(writer, roots, update)
        writer.remove_files(update.removed)
        writer.optimize()
    return update


class FileIndexer:
    """Adds files to `writer`, reusing the rows of equal content in the index `source_directory`."""

    def __init__(
        self, writer: IndexWriter, embedder: WindowEmbedder, source_directory: Path
    ) -> None:
        self._writer, self._embedder = writer, embedder
        self._source = store.read_snapshot(source_directory)
        self._files_by_hash = {file.sha256: file for file in self._source.files}
        self._is_stopped = threading.Event()
        self._lock = threading.Lock()

    def index_files(self, paths: Sequence[str], update: IndexUpdate) -> None:
        if not paths:
            return
        # With fewer files than cores, the blocks of each file are embedded in parallel instead.
        map_blocks = map if len(paths) >= get_worker_count() else _map_with_short_queue
        fractions: dict[str, float] = {}
        completed = 0.0

        with report_progress(f"Indexing {len(paths):,} recording(s)") as set_progress:

            def set_file_progress(path: str, fraction: float) -> None:
                nonlocal completed
                if self._is_stopped.is_set():
                    raise CancelledError
                with self._lock:
                    completed += fraction - fractions.get(path, 0)
                    fractions[path] = fraction
                    set_progress(min(1, completed / len(paths)))

            def read_file(path: str) -> tuple[IndexedFile, Rows] | str:
                try:
                    return self._read_file(
                        path, functools.partial(set_file_progress, path), map_blocks
                    )
                except InputError as error:
                    return str(error)
                except OSError as error:
                    return f"{path}: cannot be read ({error.strerror})"

            results = map_in_threads(read_file, paths, prefetch=2, on_exit=self._is_stopped.set)
            try:
                with closing(results):  # type: ignore[type-var]
                    for path, result in zip(paths, results, strict=False):
                        self._record_result(path, result, update)
                        set_file_progress(path, 1)
            finally:
                self._writer.commit()

    def _read_file(
        self, path: str, progress: Callable[[float], None], map_blocks: Callable
    ) -> tuple[IndexedFile, Rows]:
        file_state = store.get_file_state(path)  # before reading, so that a later change shows
        stream = AudioStream(Path(path), self._writer.config.channel)
        check_sample_rate(stream.sample_rate, path)
        sha256 = hash_file(Path(path))
        if known := self._files_by_hash.get(sha256):
            rows = self._source.rows.select(known.row_slice)
            return known._replace(path=path, file_state=file_state), rows
        chunks = stream.read_blocks(progress=progress, keep_offset=True)
        rows = self._embedder.embed_stream(chunks, stream.sample_rate, map_blocks)
        if store.get_file_state(path) != file_state:
            sha256 = ""  # it is still being written, so the rows may not be those of the hash
        properties = stream.seconds, stream.sample_rate, stream.warning
        return IndexedFile(path, file_state, sha256, *properties, 0, len(rows.windows)), rows

    def _record_result(
        self, path: str, result: tuple[IndexedFile, Rows] | str, update: IndexUpdate
    ) -> None:
        if isinstance(result, str):
            update.errors[path] = result
            return
        file, rows = result
        if file.warning:
            logger.warning(f"{path}: {file.warning}")
        self._writer.add_file(file, rows)
        (update.reused if file.sha256 in self._files_by_hash else update.embedded).append(path)


_map_with_short_queue = functools.partial(map_in_threads, prefetch=1)


def _list_obsolete_paths(writer: IndexWriter, roots: list[Path], update: IndexUpdate) -> list[str]:
    """List the files that were deleted, moved or corrupted, but not those on a disk that is offline."""
    listed_paths = {*update.embedded, *update.reused, *update.unchanged}
    listed_hashes = {writer.files[path].sha256 for path in listed_paths}
    failed_directories = {Path(path) for path in update.errors}

    @functools.cache
    def is_online(directory: Path) -> bool:
        """A missing directory may be on an unmounted disk, unless a searched root contains it."""
        lineage = {directory, *directory.parents}
        if not failed_directories.isdisjoint(lineage):
            return False
        return not lineage.isdisjoint(roots) or any(directory.glob("*"))

    def is_obsolete(file: IndexedFile) -> bool:
        if os.path.exists(file.path):
            return file.path in update.errors and not store.is_unchanged(file)
        return file.sha256 in listed_hashes or is_online(Path(file.path).parent)

    return sorted(p for p, f in writer.files.items() if p not in listed_paths and is_obsolete(f))


def _embed_on_slurm(
    writer: IndexWriter, paths: Sequence[str], slurm: SlurmConfig, update: IndexUpdate
) -> None:
    index_shard = functools.partial(_index_shard, Path(writer.state.directory))
    results = map_shards(index_shard, paths, slurm, writer.directory / SLURM_LOGS_NAME)
    with report_progress(f"Indexing {len(paths):,} recording(s) on Slurm") as set_progress:
        finished_count = 0
        for shard, result in results:
            if isinstance(result, InputError):
                update.errors |= {path: f"{path}: {result}" for path in shard}
            else:
                update.embedded += result.embedded
                update.reused += result.reused
                update.errors |= result.errors
            finished_count += len(shard)
            set_progress(finished_count / len(paths))
    for path in _merge_shards(writer):
        if update.errors.pop(path, None):  # its task failed only after committing it
            update.embedded.append(path)
    update.embedded.sort()
    update.reused.sort()


def _index_shard(directory: Path, paths: list[str]) -> IndexUpdate:
    """Index `paths` into a new shard of the index in `directory`. This runs in a Slurm task."""
    config = store.read_snapshot(directory).config
    embedder = encoders.create_window_embedder(encoders.load_stored_embedder(directory), config)
    shard_directory = directory / SHARDS_NAME / uuid.uuid4().hex
    shard_directory.mkdir(parents=True)
    create_database(shard_directory, config)
    update = IndexUpdate()
    FileIndexer(IndexWriter(shard_directory), embedder, directory).index_files(paths, update)
    return update


def _merge_shards(writer: IndexWriter) -> list[str]:
    """Import what the shards have committed, also those of an interrupted run. Return the paths."""
    shards_directory = writer.directory / SHARDS_NAME
    entries: dict[str, tuple[IndexedFile, Rows]] = {}
    for database_path in shards_directory.glob(f"*/{store.DATABASE_NAME}"):
        shard = store.read_snapshot(database_path.parent)
        entries |= {file.path: (file, shard.rows.select(file.row_slice)) for file in shard.files}
    for path in sorted(entries):
        writer.add_file(*entries[path])
    writer.commit()
    remove_path(shards_directory)
    return sorted(entries)
