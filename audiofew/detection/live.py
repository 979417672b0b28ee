"""Detects events in live audio, with wall-clock times."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.annotations import Event
from audiofew.annotations.labels import encode_file_name
from audiofew.audio.microphone import CapturedBlock
from audiofew.detection.clips import get_padded_interval, write_wav
from audiofew.detection.detector import Detector

CLOCK_WINDOW_SECONDS = 10.0
MAX_CLOCK_STEP_SECONDS = 0.25  # a larger step is a loss of samples, not drift or jitter
HISTORY_SECONDS = 120.0  # of audio, from which clips are cut
MAX_SILENT_SECONDS = 10.0

logger = logging.getLogger(__name__)


class LiveEvent(NamedTuple):
    """A detected event.

    Attributes:
        event: Its times are seconds since listening began, including any gaps.
        timestamp: Its start by the computer's clock, in the local time zone.
        clip: The file that its audio was saved to, if any.
    """

    event: Event
    timestamp: datetime
    clip: Path | None


class _Segment:
    """A run of contiguous samples, with its own detector.

    Attributes:
        origin: The `time.monotonic()` of the first sample, extrapolated from the recent blocks so
            that it follows the drift of the device's clock. A block can only arrive late, so the
            earliest estimate is the best.
    """

    def __init__(self, detector: Detector, first_block: CapturedBlock) -> None:
        self.detector = detector
        self.origin = first_block.arrival_time - len(first_block.samples) / detector.sample_rate
        self._estimates = deque[tuple[float, float]]()  # (seconds of audio, origin)
        self._history = deque[tuple[int, np.ndarray]]()  # (index of the first sample, samples)
        self._sample_count = 0

    @property
    def end_time(self) -> float:
        return self.origin + self._sample_count / self.detector.sample_rate

    def add_block(self, block: CapturedBlock) -> float:
        """Record the block's samples and arrival. Return the seconds by which `origin` advanced."""
        sample_rate = self.detector.sample_rate
        first_kept_index = self._sample_count - HISTORY_SECONDS * sample_rate
        while self._history and self._history[0][0] < first_kept_index:
            self._history.popleft()
        self._history.append((self._sample_count, block.samples))
        self._sample_count += len(block.samples)
        seconds = self._sample_count / sample_rate
        self._estimates.append((seconds, block.arrival_time - seconds))
        while self._estimates[0][0] < seconds - CLOCK_WINDOW_SECONDS:
            self._estimates.popleft()
        previous_origin, self.origin = self.origin, min(origin for _, origin in self._estimates)
        return self.origin - previous_origin

    def get_samples(self, start: float, end: float) -> tuple[np.ndarray, float]:
        """Return the part of an interval that is still in the history, and that part's start."""
        sample_rate = self.detector.sample_rate
        first, stop = max(round(start * sample_rate), self._history[0][0]), round(end * sample_rate)
        pieces = [
            samples[max(0, first - index) : max(0, stop - index)]
            for index, samples in self._history
        ]
        return np.concatenate(pieces), first / sample_rate


class Listener:
    """Runs a detector on a microphone's blocks. After lost samples it starts a new one.

    Args:
        create_detector: Returns a new detector for the microphone's sample rate.
        clip_directory: Receives each event's audio, as `LABEL/TIME.wav`.

    Attributes:
        recorded_seconds: How much audio has been searched.
        lost_seconds: How much has been missed since the first block.
    """

    def __init__(
        self, create_detector: Callable[[], Detector], clip_directory: Path | None = None
    ) -> None:
        self._create_detector, self._clip_directory = create_detector, clip_directory
        self.recorded_seconds = self.lost_seconds = 0.0
        self._silent_seconds = 0.0
        self._start_time = 0.0

    def detect_events(self, blocks: Iterable[CapturedBlock]) -> Iterator[LiveEvent]:
        """Yield each event as soon as it is certain, and the remaining ones when `blocks` ends."""
        segment: _Segment | None = None
        gap_start: float | None = None
        for block in blocks:
            if segment and not block.is_contiguous:
                yield from self._convert_events(segment.detector.flush(), segment)
                gap_start = segment.end_time
                segment = None
            if not len(block.samples):
                continue
            if segment is None:
                segment = _Segment(self._create_detector(), block)
                if gap_start is not None:
                    self._report_loss(segment.origin - gap_start, segment.origin)
            if (clock_step := segment.add_block(block)) > MAX_CLOCK_STEP_SECONDS:
                self._report_loss(clock_step, segment.end_time - CLOCK_WINDOW_SECONDS)
            if gap_start is None and self.recorded_seconds < CLOCK_WINDOW_SECONDS:
                self._start_time = segment.origin
            seconds = len(block.samples) / segment.detector.sample_rate
            self.recorded_seconds += seconds
            self._check_silence(block.samples, seconds)
            yield from self._convert_events(segment.detector.process(block.samples), segment)
        if segment:
            yield from self._convert_events(segment.detector.flush(), segment)
        elif gap_start is not None:
            self._report_loss(time.monotonic() - gap_start, time.monotonic())

    def _convert_events(self, events: list[Event], segment: _Segment) -> Iterator[LiveEvent]:
        offset = segment.origin - self._start_time
        for event in events:
            start, end = round(offset + event.start, 6), round(offset + event.end, 6)
            timestamp = _get_wall_time(segment.origin + event.start)
            clip = self._save_clip(event, segment)
            yield LiveEvent(event._replace(start=start, end=end), timestamp, clip)

    def _save_clip(self, event: Event, segment: _Segment) -> Path | None:
        if self._clip_directory is None:
            return None
        samples, start = segment.get_samples(*get_padded_interval(event))
        start_time = _get_wall_time(segment.origin + start)
        name = f"{start_time:%Y%m%dT%H%M%S.%f%z}.wav"
        path = self._clip_directory / encode_file_name(event.label) / name
        if not len(samples):
            logger.warning(f"{path} was not saved: the event is over {HISTORY_SECONDS:g} s old.")
            return None
        try:
            write_wav(path, samples, segment.detector.sample_rate)
        except OSError as error:  # a full disk must not end the monitoring
            logger.warning(f"{path} was not saved: {error.strerror}.")
            return None
        return path

    def _report_loss(self, seconds: float, end_time: float) -> None:
        seconds = max(0.0, seconds)
        self.lost_seconds += seconds
        timestamp = _get_wall_time(end_time).isoformat(timespec="seconds")
        logger.warning(f"Lost {seconds:.2f} s of audio before {timestamp}.")

    def _check_silence(self, samples: np.ndarray, seconds: float) -> None:
        previous_seconds = self._silent_seconds
        self._silent_seconds = 0.0 if samples.any() else previous_seconds + seconds
        if previous_seconds < MAX_SILENT_SECONDS <= self._silent_seconds:
            logger.warning(
                f"The input has been digital silence for {MAX_SILENT_SECONDS:g} s. It may be muted, "
                "or this program may lack the permission to record."
            )


def _get_wall_time(monotonic_time: float) -> datetime:
    """Convert by the clocks' current difference, which follows corrections of the system's time."""
    return datetime.fromtimestamp(time.time() - time.monotonic() + monotonic_time, UTC).astimezone()
