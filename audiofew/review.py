"""The Python API for improving a recognizer by reviewing its detections."""

import copy
import functools
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.labels import get_label_key
from audiofew.detection.job import search_files
from audiofew.detection.search import DetectionResult
from audiofew.errors import InputError, format_list, raise_failures
from audiofew.recognition.examples import Example
from audiofew.recognition.inputs import Audio, list_inputs
from audiofew.recognition.reading import fingerprint_file
from audiofew.recognizer import Recognizer
from audiofew.survey.decisions import Decision, Verdict
from audiofew.survey.selection import (
    SelectionConfig,
    is_overlapping,
    rescore_candidates,
    select_page,
)
from audiofew.survey.store import DecisionStore

__all__ = ["Review"]

DEFAULT_PAGE_SIZE = 10

logger = logging.getLogger(__name__)


class Review:
    """Offers the most informative detections, and refits a recognizer from the decisions.

    The store holds all decisions, so a review continues in a new instance, and several may share one.

    Args:
        recognizer: The recognizer before any of the decisions. It is not changed.
        recordings: A file or a directory, or a list of those.
        store: The decisions, or their file.
        channel: The channel to search, from 1. By default all are mixed.

    Attributes:
        results: The search that pages start from, or None before the first. It may be assigned.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        recordings: Audio,
        store: DecisionStore | Path | str,
        channel: int | None = None,
        config: SelectionConfig | None = None,
    ) -> None:
        self.store = store if isinstance(store, DecisionStore) else DecisionStore(store)
        self._original = self._refitted = recognizer
        self._fitted_decisions: list[Decision] = []
        self._inputs = list_inputs(recordings)
        self._channel, self._config = channel, config or SelectionConfig()
        self.results: list[DetectionResult] | None = None
        self._resolve_path = functools.cache(os.path.realpath)
        self._get_enrolled_marks = functools.cache(self._find_enrolled_marks)
        self._lock = threading.RLock()

    def refit_recognizer(self) -> Recognizer:
        """Return the recognizer with the store's current decisions, refitted if they have changed."""
        with self._lock:
            decisions, fitted = self.store.read_decisions(), self._fitted_decisions
            added = decisions[len(fitted) :]
            # An unsure event also changes the context of the earlier examples.
            if decisions[: len(fitted)] != fitted or _select_unsure(added):
                self._refitted = apply_decisions(self._original, decisions)
            elif added:
                self._refitted = apply_decisions(self._refitted, _select_unsure(fitted) + added)
            self._fitted_decisions = decisions
            return self._refitted

    def select_events(self, count: int = DEFAULT_PAGE_SIZE) -> list[Event]:
        """Refit, and return up to `count` undecided events, the most informative first.

        The first call searches all recordings with the original recognizer. That search is cached
        on disk. Later calls search a bounded amount.
        """
        if count < 1:
            raise InputError(f"count={count} must be at least 1.", parameter="count")
        with self._lock:
            recognizer, decisions = self.refit_recognizer(), self._fitted_decisions
            results = self.results or self._search(self._original)
        earlier = self._drop_decided([e for result in results for e in result.events], decisions)
        candidates = rescore_candidates(
            recognizer.detection_model,
            recognizer.detection_embedder,
            results,
            earlier,
            self._channel,
            len(decisions),
            self._config,
        )
        candidates = [
            e for e in self._drop_decided(candidates, decisions) if not self._is_enrolled(e)
        ]
        return select_page(candidates, count)

    def _search(self, recognizer: Recognizer) -> list[DetectionResult]:
        model, embedder = recognizer.detection_model, recognizer.detection_embedder
        results = search_files(model, embedder, self._inputs, self._channel)
        errors = [result.error for result in results if result.error]
        if len(errors) == len(results):
            raise_failures(errors, parameter="channel")
        if errors:
            logger.warning(f"{len(errors):,} file(s) cannot be searched:{format_list(errors, 20)}")
        self.results = results
        return results

    def _drop_decided(self, events: Iterable[Event], decisions: Sequence[Decision]) -> list[Event]:
        """Drop the events that overlap a decision about their class, or one that gave them it."""
        decided = defaultdict(list)
        for decision in decisions:
            event = decision.event._replace(file=self._resolve_path(decision.event.file))
            for label in event.label, decision.new_label:
                decided[event.file, get_label_key(label)].append(event)
        get_key = functools.cache(get_label_key)

        def is_decided(event: Event) -> bool:
            file = self._resolve_path(event.file)
            others = decided.get((file, get_key(event.label)), ())
            return any(is_overlapping(event._replace(file=file), other) for other in others)

        return [event for event in events if not is_decided(event)]

    def _is_enrolled(self, event: Event) -> bool:
        marks = self._get_enrolled_marks(event.file)
        return any(
            mark.label in ("", event.label) and is_overlapping(event, mark) for mark in marks
        )

    def _find_enrolled_marks(self, file: str) -> list[Event]:
        """Return the original recognizer's examples in `file`. Background has an empty label."""
        fingerprint, marks = fingerprint_file(Path(file)), []
        for example in self._original.examples:
            audio, sample_rate = example.audio, example.sample_rate
            if audio and audio.segment.recording.startswith(fingerprint):
                times = audio.start / sample_rate, audio.stop / sample_rate
                marks.append(Event(file, *times, example.label or ""))
        return marks


def apply_decisions(recognizer: Recognizer, decisions: Sequence[Decision]) -> Recognizer:
    """Return a copy of `recognizer` that has learnt from `decisions`.

    An accepted or relabelled event becomes an example with its context, and thereby a negative of
    the other classes. A rejected one becomes a negative of every class that has no example there.
    """
    missing_files = {d.event.file for d in decisions if not os.path.isfile(d.event.file)}
    if missing_files:
        listing = format_list(sorted(missing_files), 20)
        logger.warning(f"The decisions about these missing recordings are not used:{listing}")
    decisions = [decision for decision in decisions if decision.event.file not in missing_files]
    bounds = _get_class_bounds(recognizer.examples)
    annotations = []
    for annotation in filter(None, (decision.annotation for decision in decisions)):
        low, high = bounds.get(get_label_key(annotation.label), (None, None))
        annotations.append(annotation._replace(low=low, high=high))
    rejected = [
        decision.event._replace(low=None, high=None)
        for decision in decisions
        if decision.verdict == Verdict.REJECT
    ]
    refitted = copy.copy(recognizer)
    if rejected or any(annotation.label != UNCERTAIN_LABEL for annotation in annotations):
        files = sorted({decision.event.file for decision in decisions})
        refitted.add(files, annotations=annotations, rejected=rejected)
    return refitted


def _select_unsure(decisions: Iterable[Decision]) -> list[Decision]:
    return [decision for decision in decisions if decision.verdict == Verdict.UNSURE]


def _get_class_bounds(examples: Sequence[Example]) -> dict[str, tuple[float | None, float | None]]:
    """Return the median frequency bounds of each class in which most examples have annotated ones.

    New examples get these. A detection's own bounds are an estimate, which must not become a band.
    """
    classes = defaultdict(list)
    for example in examples:
        if example.label is not None:
            classes[get_label_key(example.label)].append(example)

    def get_median(values: Sequence[float | None]) -> float | None:
        known = [value for value in values if value]
        return float(np.median(known)) if 2 * len(known) > len(values) else None

    return {
        key: (get_median([e.low for e in members]), get_median([e.high for e in members]))
        for key, members in classes.items()
    }
