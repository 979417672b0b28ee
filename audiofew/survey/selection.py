"""Chooses the events whose review would improve a detector most.

Searching everything after each refit would take too long. So a first search says where candidates
are, and each refitted detector searches a bounded number of windows: most of them around the best
undecided candidates, and the others at random, where the first detector may have missed events.
"""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.annotations import Event
from audiofew.annotations.scoring import group_by_label
from audiofew.audio.reader import Clip, read_clip
from audiofew.detection.detector import Detector
from audiofew.detection.frames import BLOCK_FRAMES, FLOOR_HISTORY_BLOCKS, FRAMES_PER_EVENT
from audiofew.detection.model import ClassModel, DetectionModel
from audiofew.detection.search import DetectionResult
from audiofew.embedding.base import Embedder
from audiofew.errors import InputError
from audiofew.utils.concurrency import map_in_threads

LEADING_FRAMES = BLOCK_FRAMES * FLOOR_HISTORY_BLOCKS  # before a window, for the noise floor
TRAILING_FRAMES = 6 * FRAMES_PER_EVENT

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SelectionConfig:
    """The settings of choosing a page.

    Attributes:
        max_frame_count: The frames that are searched for one page, which bounds its time.
        window_frames: The length of a window, in frames of its class.
        min_window_count: Per class, even if that exceeds `max_frame_count`.
        random_fraction: Of the windows.
    """

    max_frame_count: int = 16_000
    window_frames: int = 400
    min_window_count: int = 4
    random_fraction: float = 0.25


class _Window(NamedTuple):
    """Consecutive windows of one recording, in seconds."""

    recording: DetectionResult
    start: float
    end: float


def rescore_candidates(
    model: DetectionModel,
    embedder: Embedder | None,
    results: Sequence[DetectionResult],
    undecided: Sequence[Event],
    channel: int | None,
    seed: int,
    config: SelectionConfig,
) -> list[Event]:
    """Return all candidates of `model` in some windows of the recordings, however improbable.

    Args:
        results: An earlier search of the recordings.
        undecided: Its events that have no decision, which attract the windows.
    """
    generator = np.random.default_rng(seed)
    window_frames = LEADING_FRAMES + config.window_frames + TRAILING_FRAMES
    window_count = config.max_frame_count // (window_frames * len(model.classes))
    window_count = max(config.min_window_count, window_count)
    usable = [result for result in results if result.seconds and not result.error]
    tasks = []
    for class_model in model.classes:
        label = class_model.label
        events = sort_by_information(event for event in undecided if event.label == label)
        seconds = config.window_frames * class_model.resolution.frame_seconds
        event_count = round((1 - config.random_fraction) * window_count)
        windows = _choose_windows(usable, events, seconds, event_count, window_count, generator)
        tasks += [(class_model, window) for window in windows]
    found = map_in_threads(lambda task: _search_window(*task, embedder, channel), tasks)
    return list(itertools.chain.from_iterable(found))


def sort_by_information(events: Iterable[Event]) -> list[Event]:
    """Put first the events whose probability is nearest one half."""
    return sorted(events, key=lambda event: (abs(event.probability - 0.5), event.file, event.start))


def select_page(candidates: Iterable[Event], count: int) -> list[Event]:
    """Return `count` events, taken from each class in turn, none of which overlap another."""
    classes = group_by_label(sort_by_information(candidates))
    page: list[Event] = []
    for event in filter(None, itertools.chain(*itertools.zip_longest(*classes.values()))):
        if len(page) < count and not any(is_overlapping(event, other) for other in page):
            page.append(event)
    return page


def is_overlapping(first: Event, second: Event) -> bool:
    """Return whether two events share at least half of the shorter one."""
    intersection = min(first.end, second.end) - max(first.start, second.start)
    shorter = min(first.end - first.start, second.end - second.start)
    return first.file == second.file and intersection >= shorter / 2


def _choose_windows(
    recordings: Sequence[DetectionResult],
    events: Sequence[Event],
    seconds: float,
    event_window_count: int,
    window_count: int,
    generator: np.random.Generator,
) -> Iterator[_Window]:
    """Number the windows of all recordings consecutively, choose some, and join adjacent ones."""
    offsets = np.cumsum([0, *(math.ceil(recording.seconds / seconds) for recording in recordings)])
    file_offsets = {recording.file: offsets[i] for i, recording in enumerate(recordings)}
    event_numbers = dict.fromkeys(file_offsets[e.file] + int(e.start / seconds) for e in events)
    random_numbers = generator.choice(offsets[-1], min(window_count, offsets[-1]), replace=False)
    numbers = list(dict.fromkeys([*list(event_numbers)[:event_window_count], *random_numbers]))
    numbers = sorted(numbers[:window_count])
    indices = (offsets.searchsorted(numbers, side="right") - 1).tolist()
    runs = defaultdict(list)
    for rank, (number, index) in enumerate(zip(numbers, indices, strict=True)):
        runs[index, number - rank].append(int(number - offsets[index]))
    for (index, _), run in runs.items():
        yield _Window(recordings[index], run[0] * seconds, (run[-1] + 1) * seconds)


def _search_window(
    model: ClassModel, window: _Window, embedder: Embedder | None, channel: int | None
) -> list[Event]:
    file, frame_seconds = window.recording.file, model.resolution.frame_seconds
    start = max(0.0, window.start - LEADING_FRAMES * frame_seconds)
    end = min(window.recording.seconds, window.end + TRAILING_FRAMES * frame_seconds)
    try:
        clip = read_clip(Clip(Path(file), start, end), channel)
    except InputError as error:
        logger.warning(str(error))
        return []
    if clip.sample_rate < model.min_sample_rate:
        return []
    detector = Detector(DetectionModel([model], []), clip.sample_rate, embedder, name=file)
    detector.threshold = 0.0  # a detector of few examples underrates many events of its class
    events = [
        event._replace(
            start=round(start + event.start, 6), end=round(start + event.end, 6), channel=channel
        )
        for event in detector.flush(clip.waveform)
    ]
    return [event for event in events if window.start <= event.start < window.end]
