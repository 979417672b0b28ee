"""The few-shot protocol on the real, annotated recordings under `$AUDIOFEW_DATA/detection`.

A set is a directory with `audio/`, `events.csv` and `about.json`, whose `labels` are the targets. A
task's support is consecutive events of one label from the start of a file, as a user would mark
them. The audio up to the last of them is not scored; all other audio of the set is the query. Each
label has up to three tasks, which start in different files whatever the number of examples.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew import Recognizer
from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.reading import read_events
from audiofew.annotations.scoring import DEFAULT_IOU, EventCounts, match_events
from audiofew.audio.reader import Clip, read_native_audio
from audiofew.audio.search import find_audio
from audiofew.detection.intervals import compute_iou
from audiofew.utils.filesystem import get_data_directory

MIN_SCORED_SECONDS = 0.04  # shorter events are padded to this before matching
MAX_TASKS_PER_LABEL, MIN_EXPECTED_COUNT = 3, 5
TRUE, FALSE, IGNORED = 1, 0, -1

type Matcher = Callable[[list[Event], list[Event]], np.ndarray]


class Task(NamedTuple):
    """One label of one set. Events name their files by their full paths."""

    directory: Path
    label: str
    support: list[Event]
    annotated_until: dict[str, float]
    expected: list[Event]
    uncertain: list[Event]

    @property
    def files(self) -> list[Path]:
        return find_audio(self.directory / "audio")

    def unmark_fifth(self) -> "Task":
        """Leave every fifth support event unmarked, starting with the third. Scoring is the same."""
        return self._replace(support=[e for i, e in enumerate(self.support) if i % 5 != 2])

    def enroll(self, from_clips: bool = False) -> Recognizer:
        """Enroll from the marked recordings, or from clips that are cut exactly at the marks."""
        if from_clips:
            clips = [read_native_audio(Clip(Path(e.file), e.start, e.end)) for e in self.support]
            return Recognizer.enroll({self.label: clips})
        uncertain = [event for event in self.uncertain if event.file in self.annotated_until]
        return Recognizer.enroll(self.directory / "audio", annotations=self.support + uncertain)

    def count_events(self, detections: Sequence[Event]) -> EventCounts:
        """Match as many detections as possible, one to one. This is the protocol's score."""
        grades = self._grade(detections, lambda *sides: match_events(*sides, DEFAULT_IOU)).tolist()
        found_count = grades.count(TRUE)
        return EventCounts(found_count, grades.count(FALSE), len(self.expected) - found_count)

    def grade_detections(self, detections: Sequence[Event]) -> np.ndarray:
        """Return `TRUE`, `FALSE` or `IGNORED` for each. More probable detections are matched first."""
        return self._grade(detections, _match_by_probability)

    def _grade(self, detections: Sequence[Event], match: Matcher) -> np.ndarray:
        grades = np.full(len(detections), IGNORED)
        for file in {event.file for event in detections}:
            indices = [
                index
                for index, event in enumerate(detections)
                if event.file == file and _get_center(event) > self.annotated_until.get(file, -1)
            ]
            expected = [_pad_event(event) for event in self.expected if event.file == file]
            uncertain = [event for event in self.uncertain if event.file == file]
            matches = match(expected, [_pad_event(detections[index]) for index in indices])
            for index, is_matched in zip(indices, matches, strict=True):
                center = _get_center(detections[index])
                if is_matched or not any(e.start <= center <= e.end for e in uncertain):
                    grades[index] = TRUE if is_matched else FALSE
        return grades


def _match_by_probability(expected: list[Event], detections: list[Event]) -> np.ndarray:
    ious = compute_iou(
        *(np.reshape([e[1:3] for e in side], (-1, 2)) for side in (detections, expected))
    )
    is_matched = np.zeros(len(detections), bool)
    for index in np.argsort([-event.probability for event in detections], kind="stable"):
        if ious[index].max(initial=0) >= DEFAULT_IOU:
            is_matched[index] = True
            ious[:, ious[index].argmax()] = 0
    return is_matched


def list_sets() -> list[Path]:
    """List the sets that have targets."""
    directories = sorted((get_data_directory() / "detection").iterdir())
    return [directory for directory in directories if _read_labels(directory)]


def list_tasks(directory: Path, shot_count: int) -> Iterator[Task]:
    events = [
        event._replace(file=str(directory / "audio" / event.file))
        for event in read_events(directory / "events.csv")
    ]
    uncertain = [event for event in events if event.label == UNCERTAIN_LABEL]
    for label in _read_labels(directory):
        members = sorted((e for e in events if e.label == label), key=lambda e: (e.file, e.start))
        files = [event.file for event in members]
        file_starts = sorted({files.index(file) for file in files})
        draws = range(MAX_TASKS_PER_LABEL)
        for start in sorted({file_starts[i * len(file_starts) // len(draws)] for i in draws}):
            support = [members[(start + offset) % len(members)] for offset in range(shot_count)]
            annotated_until: dict[str, float] = {}
            for event in support:
                annotated_until[event.file] = max(event.end, annotated_until.get(event.file, 0))
            expected = [e for e in members if _get_center(e) > annotated_until.get(e.file, -1)]
            if len(expected) >= MIN_EXPECTED_COUNT:
                yield Task(directory, label, support, annotated_until, expected, uncertain)


def list_unrelated_files(directory: Path, esc50_step: int = 1) -> list[Path]:
    """List audio without the classes of a set: other sets, ambiences, and every n-th ESC-50 clip."""
    root = get_data_directory()
    sets = [other for other in sorted((root / "detection").iterdir()) if other != directory]
    files = [path for other in [*sets, root / "scenes"] for path in find_audio(other)]
    clips = find_audio(root / "ESC-50/audio")
    if directory.name == "breath":  # ESC-50's targets 23 and 28 are breathing and snoring
        clips = [path for path in clips if not path.stem.endswith(("-23", "-28"))]
    return files + clips[::esc50_step]


def _read_labels(directory: Path) -> list[str]:
    return json.loads((directory / "about.json").read_text())["labels"]


def _get_center(event: Event) -> float:
    return (event.start + event.end) / 2


def _pad_event(event: Event) -> Event:
    half_length = max(event.end - event.start, MIN_SCORED_SECONDS) / 2
    return event._replace(
        start=_get_center(event) - half_length, end=_get_center(event) + half_length
    )
