"""Event precision, recall and F1, as in the DCASE few-shot bioacoustic task."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from audiofew.annotations import DEFAULT_LABEL, UNCERTAIN_LABEL, Event
from audiofew.annotations.labels import get_label_key, is_uncertain, unify_labels
from audiofew.annotations.matching import match_events
from audiofew.annotations.recordings import match_recordings
from audiofew.errors import InputError, format_list

DEFAULT_IOU = 0.3
DCASE_SHOTS = 5
DCASE_KEY = "q"
"""The title of the one class column in the task's validation and evaluation tables."""

logger = logging.getLogger(__name__)


class EventCounts(NamedTuple):
    """True positives, false positives and false negatives."""

    found: int = 0
    false: int = 0
    missed: int = 0

    @property
    def precision(self) -> float:
        return self.found / max(1, self.found + self.false)

    @property
    def recall(self) -> float:
        return self.found / max(1, self.found + self.missed)

    @property
    def f1(self) -> float:
        return 2 * self.found / max(1, 2 * self.found + self.false + self.missed)


class Outcomes(NamedTuple):
    """The scored detections of one class, and the number of its reference events.

    Attributes:
        true_positives: The probability of each correct detection.
        false_positives: The probability of each incorrect detection.
        positive_count: The number of reference events.
    """

    true_positives: list[float]
    false_positives: list[float]
    positive_count: int

    def count_events(self, threshold: float = float("-inf")) -> EventCounts:
        found = sum(probability >= threshold for probability in self.true_positives)
        false = sum(probability >= threshold for probability in self.false_positives)
        return EventCounts(found, false, self.positive_count - found)


class RecordingEvents(NamedTuple):
    reference: list[Event]
    detected: list[Event]


def sum_counts(counts: Iterable[EventCounts]) -> EventCounts:
    return EventCounts(*map(sum, zip(*counts, strict=True)))


def merge_outcomes(outcomes: Iterable[Outcomes]) -> Outcomes:
    outcomes = list(outcomes)
    return Outcomes(
        [probability for part in outcomes for probability in part.true_positives],
        [probability for part in outcomes for probability in part.false_positives],
        sum(part.positive_count for part in outcomes),
    )


def score_events(
    reference: Sequence[Event], detected: Sequence[Event], iou: float = DEFAULT_IOU, shots: int = 0
) -> dict[str, EventCounts]:
    """Return each class's counts over all recordings. See `evaluate_events` for the arguments."""
    outcomes = evaluate_events(reference, detected, iou, shots)
    return {label: class_outcomes.count_events() for label, class_outcomes in outcomes.items()}


def score_recording(
    reference: Sequence[Event], detected: Sequence[Event], iou: float = DEFAULT_IOU, shots: int = 0
) -> dict[str, EventCounts]:
    """Return each class's counts in one recording, whatever files the events name."""
    outcomes = _evaluate_recording(RecordingEvents([*reference], [*detected]), iou, shots)
    return {label: class_outcomes.count_events() for label, class_outcomes in outcomes}


def evaluate_events(
    reference: Sequence[Event], detected: Sequence[Event], iou: float = DEFAULT_IOU, shots: int = 0
) -> dict[str, Outcomes]:
    """Match detections one to one with reference events of their recording and class.

    An unmatched detection that matches an uncertain reference event is ignored.

    Args:
        reference: The annotations.
        detected: The detections.
        iou: The minimum intersection over union of a match.
        shots: If positive, scoring starts where this many events of the class have ended.
    """
    if not 0 < iou <= 1:
        raise InputError(f"iou={iou} is invalid: it must be above 0, and at most 1.", "iou")
    outcomes = defaultdict(list)
    for recording in align_events(reference, detected, ignore_single_label=shots > 0):
        for label, class_outcomes in _evaluate_recording(recording, iou, shots):
            outcomes[label].append(class_outcomes)
    return {label: merge_outcomes(outcomes[label]) for label in sorted(outcomes)}


def group_by_label(events: Iterable[Event]) -> defaultdict[str, list[Event]]:
    groups = defaultdict(list)
    for event in events:
        groups[event.label].append(event)
    return groups


def _evaluate_recording(
    recording: RecordingEvents, iou: float, shots: int
) -> Iterator[tuple[str, Outcomes]]:
    reference, detected = map(group_by_label, recording)
    uncertain = reference.pop(UNCERTAIN_LABEL, [])
    for label in sorted({*reference, *detected} - {UNCERTAIN_LABEL}):
        examples = sorted(reference[label], key=lambda event: (event.start, event.end))[:shots]
        scoring_start = max((event.end for event in examples), default=0.0)
        positives = [event for event in reference[label] if event.end > scoring_start]
        candidates = [e for e in detected[label] if (e.start + e.end) / 2 > scoring_start]
        true_positives, unmatched = _split_matches(positives, candidates, iou)
        _, false_positives = _split_matches(uncertain + examples, unmatched, iou)
        yield (
            label,
            Outcomes(
                [event.probability for event in true_positives],
                [event.probability for event in false_positives],
                len(positives),
            ),
        )


def _split_matches(
    reference: Sequence[Event], detected: Sequence[Event], iou: float
) -> tuple[list[Event], list[Event]]:
    """Return the matched and the unmatched detections."""
    pairs = list(zip(detected, match_events(reference, detected, iou), strict=True))
    matched = [event for event, is_matched in pairs if is_matched]
    return matched, [event for event, is_matched in pairs if not is_matched]


def align_events(
    reference: Sequence[Event], detected: Sequence[Event], ignore_single_label: bool = False
) -> list[RecordingEvents]:
    """Group both sides by recording, and give them the reference's spelling of each label.

    Channels are scored apart only if both sides have events in several channels.

    Args:
        reference: The annotations.
        detected: The detections.
        ignore_single_label: Whether one class on each side is the same class, whatever its names.
    """
    files = _match_files({e.file for e in reference}, {e.file for e in detected})
    labels = _match_labels(reference, detected, ignore_single_label)
    by_channel = all(len({e.channel for e in side} - {None}) > 1 for side in (reference, detected))
    groups: dict[object, tuple[dict[object, Event], dict[object, Event]]] = {}
    for side, events in enumerate([reference, detected]):
        for index, event in enumerate(events):
            file = files.get(event.file, event.file) if side == 0 else event.file
            label = labels[event.label]
            group = groups.setdefault((file, by_channel and event.channel), ({}, {}))[side]
            # The same event marked in several channels counts once.
            key = (event.start, event.end, event.label) if event.channel else index
            if key not in group or event.probability > group[key].probability:
                group[key] = event if label == event.label else event._replace(label=label)
    return [RecordingEvents([*left.values()], [*right.values()]) for left, right in groups.values()]


def _match_labels(
    reference: Sequence[Event], detected: Sequence[Event], ignore_single_label: bool
) -> dict[str, str]:
    """Map every label of both sides to the class that it is scored as."""
    reference_labels = unify_labels(event.label for event in reference)
    detected_labels = unify_labels((e.label for e in detected), known=reference_labels.values())
    sides = [
        {label for label in labels.values() if not is_uncertain(label)}
        for labels in (reference_labels, detected_labels)
    ]
    is_unlabelled = [
        {*map(get_label_key, side)} in ({DEFAULT_LABEL}, {DCASE_KEY}) for side in sides
    ]
    merged_label = None
    if not sides[0] & sides[1]:
        if len(sides[0]) == len(sides[1]) == 1 and (ignore_single_label or any(is_unlabelled)):
            merged_label = min(sides[0])
        elif all(sides) and any(is_unlabelled):
            logger.warning("One table has no labels, so all classes are scored as one.")
            merged_label = DEFAULT_LABEL
        elif all(sides):
            names = [", ".join(sorted(side)[:5]) for side in sides]
            logger.warning(
                f"The reference ({names[0]}) shares no label with the detections ({names[1]})."
            )
    return {
        label: UNCERTAIN_LABEL if is_uncertain(label) else merged_label or spelling
        for label, spelling in (reference_labels | detected_labels).items()
    }


def _match_files(reference: set[str], detected: set[str]) -> dict[str, str]:
    """Map the reference's name of each recording to the detections'. Log those without a match."""
    if not reference or not detected:
        return {}
    if "" in reference | detected:
        if len(reference) > 1 or len(detected) > 1:
            raise InputError(
                "One table names several recordings, and the other names none. Add a file column, "
                "or give a directory of tables that are named after their recordings."
            )
        return {min(reference): min(detected)}
    files = match_recordings(sorted(reference), sorted(detected))
    unmatched_reference = format_list(sorted(reference - files.keys()), 10)
    unmatched_detected = format_list(sorted(detected - {*files.values()}), 10)
    if not files:
        raise InputError(
            f"The detections are of none of the reference's files:{unmatched_reference}\n"
            f"They are of:{unmatched_detected}"
        )
    if unmatched_reference:
        logger.warning(
            "These recordings of the reference match none in the detections, so their events count "
            f"as missed:{unmatched_reference}"
        )
    if unmatched_detected:
        logger.warning(
            "These recordings match none in the reference, so their detections count as false:"
            f"{unmatched_detected}"
        )
    return files
