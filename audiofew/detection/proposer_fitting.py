"""Fits a class's proposer to its examples, and to the negatives that it finds around them."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from audiofew.detection.class_setup import ClassSetup
from audiofew.detection.context import Context, merge_excerpts
from audiofew.detection.describer import ExampleDescriber
from audiofew.detection.examples import LocatedExample
from audiofew.detection.generated import get_generic_features
from audiofew.detection.proposer import Proposer
from audiofew.detection.training_set import TrainingSet
from audiofew.recognition.excerpts import Excerpt

MAX_ALIGNED_COUNT = 8  # intervals per mark
MAX_BACKGROUND_FRAMES = 1500  # per piece
HALF_WEIGHT_REJECTIONS = 5  # this many rejections have half of their full weight

type Negative = tuple[Context, np.ndarray]
"""An interval that is no event of the class, and the audio that it lies in."""


class ProposerFitter:
    """Prepares the audio around the marks, the background and the rejected detections.

    Args:
        marks: For each recording, all marks of the class, including those beyond the examples.

    Attributes:
        marked_features: For each marked example, its own features and those of aligned intervals.
    """

    def __init__(
        self,
        setup: ClassSetup,
        marks: Mapping[str, np.ndarray],
        background: Sequence[LocatedExample],
        rejected: Sequence[Excerpt],
        describer: ExampleDescriber,
    ) -> None:
        self._setup, self._config, self._describer = setup, setup.config, describer
        self._generator = np.random.default_rng(0)
        self._contexts: list[Context] = []
        self.marked_features: dict[LocatedExample, np.ndarray] = {}
        for excerpt, members in merge_excerpts(setup.examples):
            context = self._create_context(excerpt, marks[excerpt.recording])
            self._contexts.append(context)
            for example in members:
                times = np.add([example.start, example.end], example.excerpt.offset)
                intervals = self._sample_overlapping(context, times, self._config.positive_iou)
                self.marked_features[example] = context.features.compute_features(intervals)
        self._background = [self._create_context(self._crop_piece(piece)) for piece in background]
        self._background_events = describer.describe(background, setup.resolution, setup.view)
        self._rejections: list[tuple[Context, np.ndarray]] = []
        for excerpt in filter(self._has_searched_length, rejected):
            context = self._create_context(excerpt)
            self._add_rejection(context, context.to_frames(np.array([excerpt.mark]))[0])

    def fit(self, fold_count: int) -> tuple[list[Proposer], list[Negative]]:
        """Return the proposer followed by one per left-out fold, and the hardest negatives."""
        negatives: list[Negative] = []
        if self._contexts or self._background:
            # A first fit finds the unmarked events, which the second leaves out.
            (proposer,) = self._fit_proposers([], outside_weight=0, fold_count=0)
            negatives = self._mine_negatives(proposer)
        proposers = self._fit_proposers(negatives, self._config.outside_weight, fold_count)
        for context, intervals in self._rejections:
            # The interval that now scores best is the one that would be detected in its place.
            logits = proposers[0].compute_logits(context.features.compute_features(intervals))
            negatives += [
                (context, intervals[index]) for index in sorted({0, int(logits.argmax())})
            ]
        return proposers, negatives

    def _fit_proposers(
        self, hard_negatives: list[Negative], outside_weight: float, fold_count: int
    ) -> list[Proposer]:
        setup, config, rows = self._setup, self._config, TrainingSet()
        mix_share = 1.0
        if self.marked_features:
            mix_share = config.mix_examples / (config.mix_examples + len(self.marked_features))
        misaligned = []
        for index, example in enumerate(setup.examples):
            mixes = self._describer.mix(example, setup.resolution, config.mix_count)
            misaligned.append(mixes.misaligned)
            fold = index % config.max_folds
            if example in self.marked_features:
                rows.add_positives(self.marked_features[example], 1 - mix_share, fold)
            rows.add_positives(mixes.aligned, mix_share if example.excerpt.mark else 1, fold)
        rows.add_negatives(misaligned, mix_share)
        rows.add_negatives(self._sample_negatives(self._contexts, outside_weight), 1 - mix_share)
        rows.add_negatives(self._sample_negatives(self._background, 1), config.background_weight)
        rows.add_negatives([self._background_events.features], config.background_event_weight)
        hard_rows = [context.features.compute_features(i[None]) for context, i in hard_negatives]
        rows.add_negatives(hard_rows, config.hard_negative_weight)
        rows.add_negatives([get_generic_features()], setup.proposals.generic_weight)
        rejected = [context.features.compute_features(i) for context, i in self._rejections]
        saturation = len(rejected) / (len(rejected) + HALF_WEIGHT_REJECTIONS)
        rows.add_negatives(rejected, config.rejected_weight * saturation)
        return rows.fit_proposers(setup.length_model, config.penalty, fold_count)

    def _sample_negatives(self, contexts: list[Context], outside_weight: float) -> list[np.ndarray]:
        weights = [
            np.where(c.is_between_marks, 1, outside_weight) * c.is_negative for c in contexts
        ]
        scale = self._config.context_negative_count / (sum(map(np.sum, weights)) or 1)
        rows = []
        for context, interval_weights in zip(contexts, weights, strict=True):
            is_drawn = self._generator.random(len(interval_weights)) < scale * interval_weights
            rows.append(context.features.compute_features(context.intervals[is_drawn]))
        return rows

    def _mine_negatives(self, proposer: Proposer) -> list[Negative]:
        scored = [
            (score, (context, interval))
            for context in (*self._contexts, *self._background)
            for interval, score in zip(*context.mine_negatives(proposer), strict=True)
        ]
        scored.sort(key=lambda pair: -pair[0])
        hardest = scored[: self._config.hard_negative_count]
        for score, (context, interval) in hardest:
            if context.is_background and score > self._config.unmarked_logit:  # a false event
                self._add_rejection(context, interval)
        return [negative for _, negative in hardest]

    def _sample_overlapping(
        self, context: Context, times: np.ndarray, min_iou: float
    ) -> np.ndarray:
        """Return the interval of `times`, followed by some candidates that overlap it."""
        intervals = context.list_overlapping_intervals(context.to_frames(times[None])[0], min_iou)
        intervals[1:] = self._generator.permutation(intervals[1:])
        return intervals[:MAX_ALIGNED_COUNT]

    def _has_searched_length(self, excerpt: Excerpt) -> bool:
        assert excerpt.mark is not None
        length_model = self._setup.length_model
        length = (excerpt.mark[1] - excerpt.mark[0]) / self._setup.resolution.frame_seconds
        return length_model.lengths[0] / 2 <= length <= 2 * length_model.max_length

    def _add_rejection(self, context: Context, interval: np.ndarray) -> None:
        min_iou = (self._config.positive_iou + self._config.negative_iou) / 2
        self._rejections.append((context, context.list_overlapping_intervals(interval, min_iou)))

    def _crop_piece(self, piece: LocatedExample) -> Excerpt:
        """Keep the part of a long piece of background that is around its loudest event."""
        waveform, rate = piece.excerpt.waveform, piece.excerpt.sample_rate
        size = round(MAX_BACKGROUND_FRAMES * self._setup.resolution.frame_seconds * rate)
        first = max(0, min(round(piece.start * rate) - size // 2, len(waveform) - size))
        return dataclasses.replace(piece.excerpt, waveform=waveform[first : first + size])

    def _create_context(self, excerpt: Excerpt, marks: np.ndarray | None = None) -> Context:
        setup = self._setup
        return Context(excerpt, marks, setup.resolution, setup.length_model, self._config)
