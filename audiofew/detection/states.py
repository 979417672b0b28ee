"""Divides recordings into states that exclude each other, such as a machine's idle and running.

The classifier labels overlapping windows, and the Viterbi algorithm removes isolated changes. So it
needs no silence between the states, and serves classes from text too.
"""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from audiofew.annotations import Event
from audiofew.audio.reader import Clip
from audiofew.audio.stream import AudioStream
from audiofew.detection.detector import check_settings
from audiofew.detection.search import DetectionResult
from audiofew.errors import InputError, raise_failures
from audiofew.recognition.inputs import AudioInput, SampleRateError, check_sample_rate
from audiofew.recognition.prediction import Predictor
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.progress import track_progress

MIN_WINDOW_SECONDS, MAX_WINDOW_SECONDS = 0.5, 5.0
HOPS_PER_WINDOW, WINDOWS_PER_BATCH = 4, 8
# A brief state needs three windows that are certain of it, to exceed the cost of its two changes.
MIN_PROBABILITY, CHANGE_COST = 0.05, 4.0

logger = logging.getLogger(__name__)


def detect_states(
    predictor: Predictor,
    recordings: Sequence[AudioInput],
    threshold: float,
    min_gap: float,
    channel: int | None,
) -> list[Event]:
    """Return the states whose mean probability reaches `threshold`. An unusable file is an error."""
    check_settings(threshold, min_gap)
    if min_gap:  # a joined state would overlap the one between its parts
        raise InputError("`min_gap` cannot be combined with `exclusive`.", ["min_gap", "exclusive"])
    results = segment_recordings(predictor, recordings, channel)
    raise_failures([result.error for result in results])
    for result in results:
        if result.warning:
            logger.warning(f"{result.file}: {result.warning}")
    return [event for result in results for event in result.select_events(threshold)]


def segment_recordings(
    predictor: Predictor, recordings: Sequence[AudioInput], channel: int | None = None
) -> list[DetectionResult]:
    """Return each recording's states as events that do not overlap. Unknown stretches have none."""
    results = []
    for recording in track_progress(recordings, "Segmenting", len(recordings)):
        try:
            results.append(_segment_recording(predictor, recording, channel))
        except InputError as error:
            prefix = f"{recording.name}: " if isinstance(error, SampleRateError) else ""
            results.append(DetectionResult(recording.name, 0.0, [], error=f"{prefix}{error}"))
    return results


def _segment_recording(
    predictor: Predictor, recording: AudioInput, channel: int | None
) -> DetectionResult:
    stream = None
    if isinstance(recording.audio, Clip) and not recording.error:
        stream = AudioStream(recording.audio.path, channel)
        sample_rate = stream.sample_rate
        check_sample_rate(sample_rate, recording.name)
        blocks: Iterable[np.ndarray] = stream.read_blocks()
    else:
        waveform, sample_rate = recording.read(channel)
        blocks = [waveform]
    window_seconds = min(max(predictor.typical_seconds, MIN_WINDOW_SECONDS), MAX_WINDOW_SECONDS)
    hop_size = round(window_seconds * sample_rate / HOPS_PER_WINDOW)

    def classify_batch(
        batch: Sequence[tuple[int, np.ndarray]],
    ) -> list[tuple[int, int, np.ndarray]]:
        rows = predictor.compute_probabilities([window for _, window in batch], sample_rate)
        return [(start, start + len(w), row) for (start, w), row in zip(batch, rows, strict=True)]

    batches = itertools.batched(_iterate_windows(blocks, hop_size), WINDOWS_PER_BATCH, strict=False)
    windows = [row for rows in map_in_threads(classify_batch, batches, prefetch=2) for row in rows]
    if not windows:
        raise InputError(f"{recording.name}: it has no samples")
    starts, stops, probabilities = map(np.array, zip(*windows, strict=True))
    centers = (starts + stops) / 2
    edges = np.concatenate([[0], (centers[1:] + centers[:-1]) / 2, stops[-1:]]) / sample_rate
    events = [
        Event(
            recording.name, start, end, predictor.class_names[state], probability, channel=channel
        )
        for start, end, state, probability in _list_runs(probabilities, edges.round(6))
        if state < len(predictor.class_names)
    ]
    warning, is_truncated = (stream.warning or "", stream.is_truncated) if stream else ("", False)
    return DetectionResult(recording.name, float(edges[-1]), events, warning, is_truncated)


def _iterate_windows(
    blocks: Iterable[np.ndarray], hop_size: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each window's first index and samples. The last is up to one hop shorter."""
    window_size = HOPS_PER_WINDOW * hop_size
    pending, start = np.empty(0, np.float32), 0
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) > window_size:
            yield start, pending[:window_size]
            pending, start = pending[hop_size:], start + hop_size
    if len(pending):
        yield start, pending


def _list_runs(
    probabilities: np.ndarray, edges: np.ndarray
) -> Iterator[tuple[float, float, int, float]]:
    """Yield the start, the end, the state and the mean probability of each run of one state."""
    states = decode_states(probabilities)
    changes = np.flatnonzero(np.diff(states)) + 1
    for first, stop in itertools.pairwise([0, *changes.tolist(), len(states)]):
        probability = round(float(probabilities[first:stop, states[first]].mean()), 4)
        yield float(edges[first]), float(edges[stop]), int(states[first]), probability


def decode_states(probabilities: np.ndarray) -> np.ndarray:
    """Return the likeliest state of each of (windows, states), given the cost of a change."""
    log_likelihoods = np.log(np.maximum(probabilities, MIN_PROBABILITY))
    previous_states = np.empty(probabilities.shape, np.int32)
    all_states, totals = np.arange(probabilities.shape[1]), np.zeros(probabilities.shape[1])
    for index, row in enumerate(log_likelihoods):
        changed_total = totals.max() - CHANGE_COST
        previous_states[index] = np.where(totals >= changed_total, all_states, totals.argmax())
        totals = np.maximum(totals, changed_total) + row
    states = np.empty(len(probabilities), np.int32)
    state = totals.argmax()
    for index in reversed(range(len(states))):
        states[index], state = state, previous_states[index, state]
    return states
