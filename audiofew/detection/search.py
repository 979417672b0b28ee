"""Searches whole files and arrays."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from audiofew.annotations import Event
from audiofew.audio.blocks import regroup_blocks
from audiofew.audio.reader import Clip
from audiofew.audio.stream import AudioStream
from audiofew.detection.bouts import join_bouts
from audiofew.detection.detector import MIN_THRESHOLD, Detector, check_settings
from audiofew.detection.model import DetectionModel
from audiofew.embedding.base import Embedder
from audiofew.errors import InputError
from audiofew.recognition.inputs import AudioInput
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.progress import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)


class DetectionResult(NamedTuple):
    """The outcome of searching one recording.

    Attributes:
        seconds: How much of it was searched.
        events: All that reach the threshold of the search, by default the lowest.
        is_truncated: Whether the file ends before its stated length.
        skipped_labels: The classes that its sample rate is too low for.
        error: Why it could not be searched, or empty.
    """

    file: str
    seconds: float
    events: list[Event]
    warning: str = ""
    is_truncated: bool = False
    skipped_labels: tuple[str, ...] = ()
    error: str = ""

    def select_events(self, threshold: float, min_gap: float = 0.0) -> list[Event]:
        """Return the events of at least the probability `threshold`, joined into bouts."""
        return join_bouts((e for e in self.events if e.probability >= threshold), min_gap)


def search_recording(
    model: DetectionModel,
    embedder: Embedder | None,
    recording: AudioInput,
    channel: int | None = None,
    progress: ProgressCallback = ignore_progress,
    threshold: float = MIN_THRESHOLD,
) -> DetectionResult:
    """Search a file of any length in constant memory, or an array."""
    if recording.error:
        raise InputError(recording.error)
    stream = None
    if isinstance(recording.audio, Clip):
        stream = AudioStream(recording.audio.path, channel)
        sample_rate = stream.sample_rate
        blocks: Iterable[np.ndarray] = stream.read_blocks(progress=progress, keep_offset=True)
    else:
        waveform, sample_rate = recording.read(channel)
        blocks = [waveform]
    detector = Detector(model, sample_rate, embedder, threshold, name=recording.name)
    events = [
        event._replace(channel=channel)
        for event in _run_detector(detector, regroup_blocks(blocks, detector.step_size))
    ]
    warnings = [stream.warning] if stream and stream.warning else []
    if detector.skipped_labels:
        labels = ", ".join(detector.skipped_labels)
        warnings.append(f"its sample rate of {sample_rate:,} Hz is too low to search for {labels}")
    return DetectionResult(
        recording.name,
        detector.seconds,
        events,
        "; ".join(warnings),
        bool(stream and stream.is_truncated),
        tuple(detector.skipped_labels),
    )


def _run_detector(detector: Detector, blocks: Iterable[np.ndarray]) -> Iterator[Event]:
    """Pass the last block to `flush`, so that a short recording takes a single update."""
    previous = None
    for block in blocks:
        if previous is not None:
            yield from detector.process(previous)
        previous = block
    yield from detector.flush(previous)


def detect_events(
    model: DetectionModel,
    embedder: Embedder | None,
    recordings: Iterable[AudioInput],
    *,
    threshold: float = 0.5,
    min_gap: float = 0.0,
    channel: int | None = None,
) -> list[Event]:
    """Return the events of all `recordings`, which are searched in parallel.

    Raises:
        InputError: A recording is unusable, or a setting is invalid.
    """
    check_settings(threshold, min_gap)
    events = []
    for result in map_in_threads(
        lambda r: search_recording(model, embedder, r, channel, threshold=threshold), recordings
    ):
        if result.warning:
            logger.warning(f"{result.file}: {result.warning}")
        events += result.select_events(threshold, min_gap)
    return events
