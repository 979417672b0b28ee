"""Fits the detectors of all classes, at enrollment."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from audiofew.detection.class_fitting import fit_class
from audiofew.detection.class_setup import ClassSetup
from audiofew.detection.config import FitConfig
from audiofew.detection.describer import ExampleDescriber
from audiofew.detection.examples import LocatedExample, locate_example
from audiofew.detection.model import ClassModel, DetectionModel, SelfCheck
from audiofew.detection.proposer_fitting import ProposerFitter
from audiofew.embedding.base import Embedder
from audiofew.recognition.excerpts import Excerpt
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.progress import track_progress


def fit_detection_model(
    excerpts: Sequence[Excerpt],
    embedder: Embedder | None,
    band: Sequence[float] | None = None,
    config: FitConfig | None = None,
) -> DetectionModel:
    """Fit one detector per label. The result depends only on the arguments and their order.

    Args:
        excerpts: The examples, and the background with the label None. Background with a mark is
            a rejected detection, of which only the marked interval counts.
        embedder: Verifies the candidates. Without one there are more false events.
        band: The frequency bounds to analyse. By default each class has its own.
    """
    config = config or FitConfig()
    requested_band = (float(band[0]), float(band[1])) if band else None
    groups: dict[str | None, list[Excerpt]] = {}
    rejected = []
    for excerpt in excerpts:
        if excerpt.label is None and excerpt.mark:
            rejected.append(excerpt)
        else:
            groups.setdefault(excerpt.label, []).append(excerpt)
    if rejected:  # a reviewer sees only some events, so the audio between the marks holds others
        config = dataclasses.replace(config, unmarked_logit=config.outside_logit)
    locate = functools.partial(locate_example, band=requested_band)
    examples: dict[str | None, list[LocatedExample]] = {}
    for label, members in groups.items():
        max_count = config.max_background_pieces if label is None else config.max_examples
        examples[label] = list(map(locate, _select_evenly(members, max_count)))
    background = examples.pop(None, [])
    describer = ExampleDescriber(embedder)

    def fit_label(label: str) -> tuple[ClassModel, SelfCheck]:
        others = [
            example
            for other_label, members in examples.items()
            if other_label != label and not _do_marks_overlap(groups[label], groups[other_label])
            for example in members
        ]
        others = _select_evenly(others, config.max_other_examples)
        unmarked = [e for e in rejected if not _do_marks_overlap(groups[label], [e])]
        unmarked = _select_evenly(unmarked, config.max_rejected)
        setup = ClassSetup(examples[label], embedder, requested_band, config)
        fitter = ProposerFitter(
            setup, _collect_marks(groups[label]), background, unmarked, describer
        )
        return fit_class(label, setup, fitter, others, background, describer)

    labels = sorted(label for label in examples if label is not None)
    fits = map_in_threads(fit_label, labels, prefetch=1)
    results = list(track_progress(fits, f"Fitting {len(labels):,} detector(s)", len(labels)))
    return DetectionModel([model for model, _ in results], [check for _, check in results])


def _select_evenly[Item](items: list[Item], max_count: int) -> list[Item]:
    count = min(len(items), max_count)
    return [items[index * len(items) // count] for index in range(count)]


def _collect_marks(excerpts: Sequence[Excerpt]) -> dict[str, np.ndarray]:
    """Map each recording to the sorted (marks, 2) times in it."""
    marks: dict[str, list[tuple[float, float]]] = {}
    for excerpt in excerpts:
        if excerpt.mark:
            marks.setdefault(excerpt.recording, []).append(excerpt.mark)
    return {recording: np.array(sorted(times)) for recording, times in marks.items()}


def _do_marks_overlap(left: Sequence[Excerpt], right: Sequence[Excerpt]) -> bool:
    """Tell whether two classes occur together, so that one's examples may contain the other."""
    left_marks, right_marks = _collect_marks(left), _collect_marks(right)
    for recording in left_marks.keys() & right_marks.keys():
        for marks, other_marks in [
            (left_marks[recording], right_marks[recording]),
            (right_marks[recording], left_marks[recording]),
        ]:
            centers = other_marks.mean(axis=1)
            preceding = marks[:, 0].searchsorted(centers) - 1
            if ((preceding >= 0) & (centers < marks[preceding, 1])).any():
                return True
    return False
