"""Detects the events of all classes in one stream of samples."""

import math
from collections.abc import Iterator

import numpy as np

from audiofew.annotations import Event
from audiofew.audio.blocks import to_float
from audiofew.audio.channels import check_samples
from audiofew.detection.bouts import BoutJoiner
from audiofew.detection.class_search import BUFFERING_SECONDS, Candidate, ClassSearch
from audiofew.detection.embedding_view import EventEmbedder
from audiofew.detection.frames import FrameStream
from audiofew.detection.model import ClassModel, DetectionModel
from audiofew.dsp.buffer import StreamBuffer
from audiofew.embedding.base import Embedder
from audiofew.errors import InputError
from audiofew.recognition.inputs import check_sample_rate

MIN_THRESHOLD = 0.05
PROBABILITY_DIGITS = 4
# Larger blocks are processed in steps, which bounds the memory.
MAX_STEP_SAMPLES, MAX_STEP_FRAMES = 2**21, 2048


def check_settings(threshold: float, min_gap: float) -> None:
    if not MIN_THRESHOLD <= threshold <= 1:
        raise InputError(
            f"threshold={threshold:g} is invalid: it is a probability from {MIN_THRESHOLD} to 1.",
            parameter="threshold",
        )
    if not 0 <= min_gap < math.inf:
        raise InputError(
            f"min_gap={min_gap:g} is invalid: it is a number of seconds, at least 0.",
            parameter="min_gap",
        )


class Detector:
    """Reports each event at most 2 s plus three of its class's typical lengths after it ends.

    The events do not depend on how the samples are divided into blocks, and the memory does not grow
    with the stream's length. A bout is reported `min_gap` plus the longest event's length later.

    Attributes:
        seconds: How much audio has been received.
        skipped_labels: The classes that `sample_rate` is too low for, which are not searched.

    Raises:
        InputError: `sample_rate` is too low for every class, or a setting is invalid.
    """

    def __init__(
        self,
        model: DetectionModel,
        sample_rate: int,
        embedder: Embedder | None,
        threshold: float = 0.5,
        min_gap: float = 0.0,
        name: str = "",
    ) -> None:
        check_settings(threshold, min_gap)
        self.sample_rate, self.threshold, self.name = sample_rate, threshold, name
        classes = self._select_classes(model)
        self.skipped_labels = [m.label for m in model.classes if m not in classes]
        self._samples = StreamBuffer(np.empty(0, np.float32))
        self._embedder = EventEmbedder(embedder, self._samples, sample_rate)
        self._streams = {m.resolution: FrameStream(m.resolution, sample_rate) for m in classes}
        self._searches = [
            ClassSearch(m, self._streams[m.resolution], self._embedder) for m in classes
        ]
        self._joiners = {search: BoutJoiner(min_gap) for search in self._searches}
        finest = min(resolution.frame_seconds for resolution in self._streams)
        self.step_size = min(MAX_STEP_SAMPLES, math.ceil(MAX_STEP_FRAMES * finest * sample_rate))
        self._blocks: list[np.ndarray] = []
        self._sample_count = 0
        self._is_flushed = False

    @property
    def seconds(self) -> float:
        return self._sample_count / self.sample_rate

    def process(self, block: np.ndarray) -> list[Event]:
        """Take the next mono samples, as floats or integers. Return the events that became certain."""
        if self._is_flushed:
            raise InputError("The stream has been flushed. Create a new detector for another one.")
        block = self._convert_block(block)
        events = []
        for first in range(0, len(block), self.step_size):
            self._blocks.append(block[first : first + self.step_size])
            self._sample_count += len(self._blocks[-1])
            if self._sample_count - self._samples.stop >= BUFFERING_SECONDS * self.sample_rate:
                events += self._update(is_final=False)
        if self._blocks:  # the caller may reuse its array
            self._blocks[-1] = self._blocks[-1].copy()
        return events

    def flush(self, block: np.ndarray | None = None) -> list[Event]:
        """End the stream, after `block` if there is one, and return the remaining events."""
        events = []
        if block is not None:
            events = self.process(block[: -self.step_size])
            self._blocks.append(self._convert_block(block[-self.step_size :]))
            self._sample_count += len(self._blocks[-1])
        was_flushed, self._is_flushed = self._is_flushed, True
        return events if was_flushed else events + self._update(is_final=True)

    def _select_classes(self, model: DetectionModel) -> list[ClassModel]:
        name = self.name or "The stream"
        check_sample_rate(self.sample_rate, name)
        classes = [m for m in model.classes if m.min_sample_rate <= self.sample_rate]
        if not classes:
            min_rate = min(class_model.min_sample_rate for class_model in model.classes)
            raise InputError(
                f"{name}: its sample rate of {self.sample_rate:,} Hz is too low for the enrolled "
                f"sounds, which need at least {min_rate:,.0f} Hz"
            )
        return classes

    def _convert_block(self, block: np.ndarray) -> np.ndarray:
        samples = np.asarray(block)
        if samples.ndim == 2 and samples.shape[1] == 1:
            samples = samples[:, 0]
        if samples.ndim != 1 or samples.dtype.kind not in "fiu":
            raise InputError(
                f"block has the shape {samples.shape} and the type {samples.dtype}, but must hold "
                "the samples of one channel."
            )
        samples = to_float(samples)
        if len(samples):
            check_samples(samples, self.name or "The stream")
        return samples

    def _update(self, is_final: bool) -> list[Event]:
        self._samples.rows = np.concatenate([self._samples.rows, *self._blocks])
        self._blocks = []
        for stream in self._streams.values():
            stream.update(self._samples, is_final)
        events = []
        min_probability = self.threshold - 10**-PROBABILITY_DIGITS
        proposals = {search: search.propose(is_final, min_probability) for search in self._searches}
        self._embedder.prefetch((search.model.view, p.times) for search, p in proposals.items())
        for search, joiner in self._joiners.items():
            found = self._create_events(search.model, search.verify(proposals[search]))
            known_until = search.first_undecided_frame * search.model.resolution.frame_seconds
            events += joiner.add(found, math.inf if is_final else known_until)
        self._discard_history()
        return sorted(events, key=lambda event: (event.start, event.end, event.label))

    def _create_events(self, model: ClassModel, candidates: list[Candidate]) -> Iterator[Event]:
        low, high = (min(bound, self.sample_rate / 2) for bound in model.band)
        for candidate in candidates:
            start, end = round(candidate.start, 6), round(min(candidate.end, self.seconds), 6)
            probability = round(candidate.probability, PROBABILITY_DIGITS)
            if probability >= self.threshold and start < end:
                yield Event(self.name, start, end, model.label, probability, low, high)

    def _discard_history(self) -> None:
        first_seconds = math.inf
        for resolution, stream in self._streams.items():
            searches = (s for s in self._searches if s.model.resolution == resolution)
            frame = min(search.first_needed_frame for search in searches)
            stream.discard_before(frame)
            first_seconds = min(first_seconds, frame * resolution.frame_seconds)
        self._samples.discard_before(int(first_seconds * self.sample_rate))
        self._embedder.clear_cache()
