"""Searches many files in parallel, continuing after an unusable one and caching each result."""

import functools
import hashlib
import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from audiofew.annotations import Event
from audiofew.detection.model import DetectionModel
from audiofew.detection.search import DetectionResult, search_recording
from audiofew.embedding.base import Embedder
from audiofew.errors import InputError
from audiofew.recognition.inputs import AudioInput
from audiofew.utils.cache import read_cached_json, write_cached_json
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.filesystem import get_cache_directory
from audiofew.utils.hashing import get_file_state, hash_json
from audiofew.utils.progress import report_progress, track_progress
from audiofew.utils.slurm import SlurmConfig, map_shards
from audiofew.utils.tensor_file import serialize_tensor_file
from audiofew.version import __version__

CACHE_NAMESPACE = "detections"
CACHE_FORMAT = 2

logger = logging.getLogger(__name__)


class _CancelledError(Exception):
    """Ends a worker's search once the job has stopped."""


def search_files(
    model: DetectionModel,
    embedder: Embedder | None,
    recordings: Sequence[AudioInput],
    channel: int | None = None,
) -> list[DetectionResult]:
    """Return one result per file. An unusable file gets a result with an `error`.

    Results are cached by the detector's weights and the file's state, so a stopped job resumes, and
    another threshold needs no new search.
    """
    model_hash = hashlib.sha256(serialize_tensor_file(*model.to_state())).hexdigest()
    active_fractions: dict[str, float] = {}
    lock, is_stopped = threading.Lock(), threading.Event()
    finished_count = cached_count = 0

    with report_progress(f"Searching {len(recordings):,} recording(s)") as set_progress:

        def search_file(recording: AudioInput) -> DetectionResult:
            nonlocal finished_count, cached_count

            def set_file_progress(fraction: float) -> None:
                if is_stopped.is_set():
                    raise _CancelledError
                with lock:
                    active_fractions[recording.name] = fraction
                    set_progress(
                        (finished_count + sum(active_fractions.values())) / len(recordings)
                    )

            cached = None
            try:
                state = get_file_state(Path(recording.name))
                key = hash_json([CACHE_FORMAT, __version__, model_hash, channel, state])
                cached = _read_result(key, recording.name)
                result = cached or search_recording(
                    model, embedder, recording, channel, set_file_progress
                )
                if not cached:
                    _write_result(key, result)
            except (InputError, OSError) as error:
                result = DetectionResult(
                    recording.name, 0.0, [], error=recording.error or str(error)
                )
            with lock:
                active_fractions.pop(recording.name, None)
                finished_count += 1
                cached_count += cached is not None
            return result

        results = list(map_in_threads(search_file, recordings, on_exit=is_stopped.set))
    if cached_count:
        logger.info(f"{cached_count:,} of them had been searched before, and were skipped")
    return results


def search_shards(
    model: DetectionModel,
    load_embedder: Callable[[], Embedder | None],
    recordings: Sequence[AudioInput],
    config: SlurmConfig,
    channel: int | None = None,
) -> list[DetectionResult]:
    """Return the results of `search_files`, computed by a Slurm job array.

    Each task calls `load_embedder`, which must be picklable. The files of a failed task get an
    `error`, and the same call then searches only those that it had not finished.
    """
    search_shard = functools.partial(_search_shard, model, load_embedder, channel)
    shards = map_shards(search_shard, recordings, config, get_cache_directory() / "slurm")
    shard_count = min(config.shard_count, len(recordings))
    description = f"Searching {len(recordings):,} recording(s) in {shard_count:,} Slurm task(s)"
    results: dict[str, DetectionResult] = {}
    for shard, outcome in track_progress(shards, description, shard_count):
        if isinstance(outcome, InputError):
            outcome = [
                DetectionResult(r.name, 0.0, [], error=f"{r.name}: {outcome}") for r in shard
            ]
        results |= {result.file: result for result in outcome}
    return [results[recording.name] for recording in recordings]


def _search_shard(
    model: DetectionModel,
    load_embedder: Callable[[], Embedder | None],
    channel: int | None,
    recordings: list[AudioInput],
) -> list[DetectionResult]:
    return search_files(model, load_embedder(), recordings, channel)


def _read_result(key: str, file: str) -> DetectionResult | None:
    if (fields := read_cached_json(CACHE_NAMESPACE, key)) is None:
        return None
    events = [Event(file, *event) for event in fields.pop("events")]
    skipped_labels = tuple(fields.pop("skipped_labels"))
    return DetectionResult(file, events=events, skipped_labels=skipped_labels, **fields)


def _write_result(key: str, result: DetectionResult) -> None:
    fields = result._asdict() | {"events": [event[1:] for event in result.events]}
    del fields["file"]  # the same file may be named by another path next time
    write_cached_json(CACHE_NAMESPACE, key, fields)
