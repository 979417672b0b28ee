"""The audio around a class's marks, and the background, as sources of training intervals."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from audiofew.detection.config import FitConfig
from audiofew.detection.examples import LocatedExample
from audiofew.detection.frames import FrameStream
from audiofew.detection.intervals import MAX_LENGTH, MIN_LENGTH, compute_iou, list_intervals
from audiofew.detection.proposer import LengthModel, Proposer
from audiofew.detection.suppression import select_intervals
from audiofew.dsp.band_power import Resolution
from audiofew.dsp.buffer import StreamBuffer
from audiofew.recognition.excerpts import Excerpt

MIN_NEGATIVE_SCORE = -12.0  # a candidate below it is no hard negative
MAX_MINED_COUNT = 10_000  # intervals, besides those that may be unmarked events


class Context:
    """One continuous stretch of a recording, with every candidate interval in it.

    Args:
        excerpt: The audio. Its own mark is ignored.
        marks: (marks, 2), the times of all marks of the class in the recording. None for background.

    Attributes:
        is_negative: For each of `intervals`, whether it is taken not to be an event of the class.
        is_between_marks: Whether it lies where the user has been marking, or in the background.
    """

    def __init__(
        self,
        excerpt: Excerpt,
        marks: np.ndarray | None,
        resolution: Resolution,
        length_model: LengthModel,
        config: FitConfig,
    ) -> None:
        self.excerpt, self.resolution, self._config = excerpt, resolution, config
        self.samples = StreamBuffer(excerpt.waveform)
        self.stream = FrameStream.from_waveform(excerpt.waveform, excerpt.sample_rate, resolution)
        frame_count = self.stream.frames.stop
        self.features = length_model.create_features(self.stream, 0, frame_count + MAX_LENGTH)
        self.intervals = list_intervals(length_model.lengths, 0, frame_count)
        self.is_background = marks is None
        self.is_negative = np.ones(len(self.intervals), bool)
        self.is_between_marks = np.ones(len(self.intervals), bool)
        self._overlaps_event = np.zeros(len(self.intervals), bool)
        if marks is not None:
            marked = self.to_frames(marks)
            self.is_between_marks = (self.intervals[:, 1] > marked.min()) & (
                self.intervals[:, 0] < marked.max()
            )
            self._exclude_events(marked[(marked[:, 1] > 0) & (marked[:, 0] < frame_count)])
        centers = self.intervals.mean(axis=1) * resolution.frame_seconds + excerpt.offset
        for start, end in excerpt.uncertain:
            self.is_negative &= (centers < start) | (centers > end)

    def to_frames(self, times: np.ndarray) -> np.ndarray:
        """Convert (events, 2) seconds of the recording to intervals of a length that is searched."""
        frames = (times - self.excerpt.offset) / self.resolution.frame_seconds
        lengths = np.diff(frames).round().clip(MIN_LENGTH, MAX_LENGTH)
        starts = (frames.mean(axis=1, keepdims=True) - lengths / 2).round()
        starts = np.where((starts < 0) & (frames[:, :1] > -1), 0, starts)
        return np.hstack([starts, starts + lengths]).astype(int)

    def list_overlapping_intervals(self, interval: np.ndarray, min_iou: float) -> np.ndarray:
        """Return `interval`, followed by the candidates that overlap it by at least `min_iou`."""
        is_overlapping = compute_iou(self.intervals, interval[None])[:, 0] >= min_iou
        return np.concatenate([interval[None], self.intervals[is_overlapping]])

    def mine_negatives(self, proposer: Proposer) -> tuple[np.ndarray, np.ndarray]:
        """Exclude likely unmarked events. Return the other separate candidates, with their scores."""
        indices = np.flatnonzero(self.is_negative & ~self._overlaps_event)
        proposed, scores = proposer.propose(
            self.features, self.intervals[indices], MIN_NEGATIVE_SCORE
        )
        if len(scores) > MAX_MINED_COUNT:
            min_score = min(np.sort(scores)[-MAX_MINED_COUNT], self._config.outside_logit)
            proposed, scores = proposed[scores >= min_score], scores[scores >= min_score]
        selected = select_intervals(self.intervals[indices[proposed]], scores)
        indices, scores = indices[proposed[selected]], scores[selected]
        if self.is_background:
            return self.intervals[indices], scores
        config = self._config
        limits = np.where(
            self.is_between_marks[indices], config.unmarked_logit, config.outside_logit
        )
        self._exclude_events(self.intervals[indices[scores > limits]])
        return self.intervals[indices[scores <= limits]], scores[scores <= limits]

    def _exclude_events(self, events: np.ndarray) -> None:
        for event in events:
            ious = compute_iou(self.intervals, event[None])[:, 0]
            self.is_negative &= ious < self._config.negative_iou
            self._overlaps_event |= ious > 0


def merge_excerpts(
    examples: Sequence[LocatedExample],
) -> Iterator[tuple[Excerpt, list[LocatedExample]]]:
    """Join the marked examples' overlapping excerpts. Yield each result with its examples."""
    marked = [example for example in examples if example.excerpt.mark]
    marked.sort(key=lambda example: (example.excerpt.recording, example.excerpt.offset))
    for _, same_recording in groupby(marked, key=lambda example: example.excerpt.recording):
        members: list[LocatedExample] = []
        pieces: list[np.ndarray] = []
        stop = 0
        for example in same_recording:
            excerpt = example.excerpt
            start = round(excerpt.offset * excerpt.sample_rate)
            if members and start > stop:
                yield _join_pieces(members, pieces), members
                members, pieces = [], []
            pieces.append(excerpt.waveform[stop - start if members else 0 :])
            members.append(example)
            stop = max(stop, start + len(excerpt.waveform))
        yield _join_pieces(members, pieces), members


def _join_pieces(members: Sequence[LocatedExample], pieces: list[np.ndarray]) -> Excerpt:
    first = members[0].excerpt
    uncertain = {times for member in members for times in member.excerpt.uncertain}
    return Excerpt(
        first.label,
        np.concatenate(pieces),
        first.sample_rate,
        first.offset,
        recording=first.recording,
        uncertain=tuple(uncertain),
    )
