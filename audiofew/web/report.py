"""A run's counts, precision and activity at the thresholds that the user chose."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from audiofew.annotations import Event
from audiofew.annotations.recordings import get_relative_names
from audiofew.detection.search import DetectionResult
from audiofew.errors import InputError
from audiofew.survey.activity import ActivityRow, compute_activity, parse_interval
from audiofew.survey.decisions import Decision
from audiofew.survey.precision import PrecisionEstimate, estimate_precision, find_thresholds
from audiofew.survey.recordings import NO_START_TIME, Recording, TimeZone, read_recordings
from audiofew.survey.sampling import THRESHOLDS, draw_sample
from audiofew.web.runs import CANDIDATE_THRESHOLD, Run

DEFAULT_THRESHOLD = 0.5
OFFERED_THRESHOLDS = [threshold for threshold in THRESHOLDS if threshold >= CANDIDATE_THRESHOLD]
TARGET_PRECISION = 0.9

_plot_lock = threading.Lock()  # Matplotlib's style is global


class ClassReport(NamedTuple):
    """One class's estimate at each offered threshold.

    Attributes:
        suggested_threshold: The lowest one that reaches `TARGET_PRECISION` with 95% confidence.
    """

    label: str
    threshold: float
    suggested_threshold: float | None
    estimates: list[PrecisionEstimate]


@dataclass
class Report:
    run: Run
    thresholds: Mapping[str, float]
    decisions: Sequence[Decision]
    time_zone: TimeZone

    @cached_property
    def results(self) -> list[DetectionResult]:
        return [result._replace(events=self.select_events(result)) for result in self.run.results]

    @property
    def events(self) -> list[Event]:
        return [event for result in self.results for event in result.events]

    @cached_property
    def estimates(self) -> list[PrecisionEstimate]:
        return estimate_precision(self.run.list_candidates(), self.decisions)

    @cached_property
    def recordings(self) -> list[Recording]:
        """Those that were searched. One that failed must not count as a time without events."""
        failed_files = {result.file for result in self.run.results if result.error}
        files = [result.file for result in self.run.results]
        return [r for r in read_recordings(files, self.time_zone) if r.file not in failed_files]

    @property
    def has_start_times(self) -> bool:
        return any(recording.start_time for recording in self.recordings)

    def get_threshold(self, label: str) -> float:
        return self.thresholds.get(label, DEFAULT_THRESHOLD)

    def select_events(self, result: DetectionResult) -> list[Event]:
        """Return a recording's events at or above their class's threshold."""
        return [e for e in result.events if e.probability >= self.get_threshold(e.label)]

    def summarize_class(self, label: str) -> ClassReport:
        estimates = [estimate for estimate in self.estimates if estimate.label == label]
        rows = []
        for threshold in OFFERED_THRESHOLDS:  # an empty stratum has the estimate of the next one
            empty = PrecisionEstimate(label, threshold, 0, 0, None, 0, 1, None, 0, 0)
            estimate = next((e for e in estimates if e.threshold >= threshold), empty)
            rows.append(estimate._replace(threshold=threshold))
        best = find_thresholds(rows, TARGET_PRECISION)[label]
        return ClassReport(label, self.get_threshold(label), best.threshold if best else None, rows)

    def draw_sample(self, label: str, count: int) -> list[Event]:
        """Return the next undecided events of the class's random sample."""
        events = [event for event in self.run.list_candidates() if event.label == label]
        return draw_sample(events, len(self.decisions) + count, self.decisions)[:count]

    def compute_activity(self, interval: str) -> list[ActivityRow]:
        if not self.has_start_times:
            raise InputError(f"Activity needs times, but each recording has {NO_START_TIME}.")
        return compute_activity(
            self.events, self.recordings, parse_interval(interval), self.run.class_names
        )

    def render_plot(self) -> bytes:
        """Return the PNG of the activity or, if no recording has a start time, of a timeline."""
        from audiofew.detection.summary import plot_timeline
        from audiofew.survey.plots import plot_activity
        from audiofew.utils.plotting import render_png

        with _plot_lock:
            if self.has_start_times:
                return render_png(plot_activity, self.compute_activity("1h")) or b""
            names = get_relative_names(result.file for result in self.results)
            results = [result._replace(file=names[result.file]) for result in self.results]
            results.sort(key=lambda result: -len(result.events))
            return render_png(plot_timeline, results, self.run.class_names) or b""
