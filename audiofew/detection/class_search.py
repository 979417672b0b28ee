"""Searches one stream for one class."""

import math
from typing import NamedTuple

import numpy as np

from audiofew.detection.calibration import (
    BEST_EMBEDDING_SCORES,
    EMBEDDING_COLUMNS,
    EVIDENCE_NAMES,
    compute_probabilities,
    stack_evidence,
)
from audiofew.detection.embedding_view import EventEmbedder
from audiofew.detection.frames import FrameStream
from audiofew.detection.intervals import get_margins, list_intervals
from audiofew.detection.model import ClassModel
from audiofew.detection.suppression import StreamingSuppressor
from audiofew.detection.sustained import Run, SustainedTracker

# An event is reported at most LATENCY_SECONDS plus LATENCY_LENGTHS typical lengths after its end.
LATENCY_SECONDS, LATENCY_LENGTHS = 2.0, 3
BUFFERING_SECONDS = 0.1  # the part of the latency that the detector uses to collect small blocks


class Candidate(NamedTuple):
    """An interval that survived suppression, in seconds.

    Attributes:
        evidence: What its probability was computed from. It is empty for a sustained sound.
    """

    start: float
    end: float
    probability: float
    evidence: np.ndarray


class Proposals(NamedTuple):
    """The (candidates, 2) seconds and the evidence of intervals, and the steady runs that ended."""

    times: np.ndarray
    evidence: np.ndarray
    runs: list[Run]


class ClassSearch:
    """Proposes, suppresses and verifies candidates as the frames of `stream` arrive."""

    def __init__(self, model: ClassModel, stream: FrameStream, embedder: EventEmbedder) -> None:
        self.model, self._stream, self._embedder = model, stream, embedder
        self._length_model = length_model = model.proposer.length_model
        budget = (LATENCY_SECONDS - BUFFERING_SECONDS) / model.resolution.frame_seconds
        budget += LATENCY_LENGTHS * length_model.typical_length
        budget -= stream.delay_frames + length_model.reach
        self._suppressor = StreamingSuppressor(max(1, min(int(budget), length_model.max_length)))
        self._proposed_until = 0
        self._tracker = None
        if model.steady_spectrum is not None:
            self._tracker = SustainedTracker(model, stream, embedder)
        self._ended_runs: list[Run] = []

    @property
    def first_undecided_frame(self) -> int:
        """No later result starts before this frame."""
        frame = self._proposed_until - self._suppressor.horizon - self._length_model.max_length
        if self._tracker and self._tracker.run:
            return min(frame, self._tracker.run.start)
        return frame

    @property
    def first_needed_frame(self) -> int:
        """No later update reads the audio before this frame."""
        max_length = self._length_model.max_length
        frame = self._proposed_until - self._suppressor.horizon - max_length
        frame -= get_margins(max_length, self._length_model.reach)[0]
        if self._tracker and self._tracker.run:
            frame = min(frame, self._tracker.run.checked_until)
        if view := self.model.view:
            frame -= math.ceil(view.max_padding_seconds / self.model.resolution.frame_seconds)
        return frame

    def propose(self, is_final: bool, min_probability: float = 0.0) -> Proposals:
        """Return what the stream's new frames decide, for `verify`.

        Intervals that cannot reach `min_probability` with any embedding are left out.
        """
        runs = self._tracker.update(is_final) if self._tracker else []
        self._ended_runs += runs
        intervals = self._select_intervals(is_final)
        if self._tracker:
            intervals = intervals[[not self._is_in_run(*interval) for interval in intervals]]
            first_frame = self.first_undecided_frame
            self._ended_runs = [run for run in self._ended_runs if run.followed_until > first_frame]
        if not len(intervals):
            return Proposals(np.empty((0, 2)), np.empty((0, len(EVIDENCE_NAMES))), runs)
        model, length_model = self.model, self._length_model
        features = length_model.create_features(self._stream, intervals.min(), intervals.max())
        rows = features.compute_features(intervals)
        evidence = stack_evidence(
            model.proposer.compute_logits(rows),
            length_model.get_log_priors(intervals),
            model.verifier.score_features(rows),
        )
        is_possible = compute_probabilities(evidence, model.coefficients) >= min_probability
        times = intervals[is_possible] * model.resolution.frame_seconds
        return Proposals(times, evidence[is_possible], runs)

    def verify(self, proposals: Proposals) -> list[Candidate]:
        """Complete the evidence with the embeddings, and compute the probabilities."""
        times, evidence, runs = proposals
        candidates = [self._convert_run(run) for run in runs]
        if len(times):
            embeddings = self._embedder.embed_events(self.model.view, times)
            scores = self.model.verifier.score_embeddings(embeddings)
            evidence[:, EMBEDDING_COLUMNS] = np.minimum(scores, BEST_EMBEDDING_SCORES)
            probabilities = compute_probabilities(evidence, self.model.coefficients)
            candidates += map(
                Candidate, *times.T.tolist(), probabilities.tolist(), evidence, strict=True
            )
        return candidates

    def _select_intervals(self, is_final: bool) -> np.ndarray:
        length_model, frame_count = self._length_model, self._stream.frames.stop
        if is_final:  # a very short stream still has candidates, which extend past its end
            last_stop = max(frame_count, length_model.lengths[0]) if frame_count else 0
        else:
            last_stop = frame_count - length_model.reach
        intervals, priorities = np.empty((0, 2), int), np.empty(0, np.float32)
        if last_stop > self._proposed_until:
            intervals = list_intervals(length_model.lengths, self._proposed_until + 1, last_stop)
            first_start = max(0, self._proposed_until - length_model.max_length)
            features = length_model.create_features(self._stream, first_start, last_stop)
            indices, scores = self.model.proposer.propose(features, intervals, self.model.min_score)
            intervals = intervals[indices]
            lengths = (intervals[:, 1] - intervals[:, 0]).astype(np.float32)
            priorities = scores + self.model.length_preference * np.log(lengths)
            self._proposed_until = last_stop
        known_until = math.inf if is_final else self._proposed_until
        return self._suppressor.add(intervals, priorities, known_until)

    def _is_in_run(self, start: int, stop: int) -> bool:
        """Tell whether the interval overlaps a run. Only runs that are certainly known count."""
        assert self._tracker is not None
        runs = self._ended_runs + ([self._tracker.run] if self._tracker.run else [])
        known_until = stop + self._suppressor.horizon + self._length_model.reach
        return any(
            run.start < stop and start < run.followed_until
            for run in runs
            if run.confirmed_at and run.confirmed_at <= known_until
        )

    def _convert_run(self, run: Run) -> Candidate:
        frame_seconds = self.model.resolution.frame_seconds
        probability = run.probability_sum / run.check_count
        return Candidate(
            run.start * frame_seconds, run.stop * frame_seconds, probability, np.empty(0)
        )
