"""Fits the detector of one class, and checks it by leaving examples out."""

from collections.abc import Sequence

import numpy as np

from audiofew.detection.calibration import (
    EMBEDDING_COLUMNS,
    compute_probabilities,
    load_coefficients,
    stack_evidence,
)
from audiofew.detection.class_setup import ClassSetup
from audiofew.detection.describer import ExampleDescriber
from audiofew.detection.diagnosis import describe_problem
from audiofew.detection.embedding_view import EventEmbedder
from audiofew.detection.examples import LocatedExample
from audiofew.detection.generated import get_generic_features
from audiofew.detection.model import ClassModel, SelfCheck
from audiofew.detection.proposer import Proposer
from audiofew.detection.proposer_fitting import Negative, ProposerFitter
from audiofew.detection.verifier import Descriptors, Verifier

OVERLAP_COUNT = 4  # clips that are also embedded together with an example of another class
INTERIOR_COUNT = 3  # steady examples that are also embedded without their edges


def fit_class(
    label: str,
    setup: ClassSetup,
    fitter: ProposerFitter,
    others: Sequence[LocatedExample],
    background: Sequence[LocatedExample],
    describer: ExampleDescriber,
) -> tuple[ClassModel, SelfCheck]:
    """Fit both stages. `others` are examples of other classes."""
    examples, config = setup.examples, setup.config
    fold_count = min(len(examples), config.max_folds) if len(examples) > 1 else 0
    (proposer, *fold_proposers), hard_negatives = fitter.fit(fold_count)

    positives = describer.describe(examples, setup.resolution, setup.view, config.mix_count)
    for index, example in enumerate(examples):
        if example in fitter.marked_features:
            positives.features[index] = fitter.marked_features[example][0]
    partners = (
        [] if setup.has_marks else others[:: max(1, len(others) // OVERLAP_COUNT)][:OVERLAP_COUNT]
    )
    overlaps = describer.embed_overlaps(list(zip(examples, partners, strict=False)), setup.view)
    steady_spectrum = setup.compute_steady_spectrum()
    steady_count = 0 if steady_spectrum is None else INTERIOR_COUNT
    interiors = describer.embed_interiors(examples[:steady_count], setup.view)
    generic = _describe_generic_sounds(setup, proposer, describer)
    negatives = Descriptors.concatenate(
        describer.describe([*others, *background], setup.resolution, setup.view),
        *(_describe_negative(setup, negative, describer) for negative in hard_negatives),
        generic,
    )

    def fit_verifier(is_used: np.ndarray) -> Verifier:
        features, embeddings = positives.select(is_used)
        variants = [rows[is_used[: len(rows)]] for rows in (overlaps, interiors)]
        embeddings = np.concatenate([embeddings, *variants])
        return Verifier.fit(
            Descriptors(features, embeddings), negatives, generic.embeddings.mean(0)
        )

    coefficients = load_coefficients(
        setup.get_enrollment_kind(bool(others)), setup.view is not None
    )
    recovered_counts = []
    for fold, fold_proposer in enumerate(fold_proposers):
        is_held_out = np.arange(len(examples)) % fold_count == fold
        evidence = _compute_evidence(
            positives.select(is_held_out), fold_proposer, fit_verifier(~is_held_out)
        )
        recovered_counts.append(int((compute_probabilities(evidence, coefficients) >= 0.5).sum()))
    recovered_count = sum(recovered_counts) if recovered_counts else None

    model = ClassModel(
        label=label,
        resolution=setup.resolution,
        proposer=proposer,
        min_score=setup.proposals.min_score,
        length_preference=setup.proposals.length_preference,
        view=setup.view,
        verifier=fit_verifier(np.ones(len(examples), bool)),
        coefficients=coefficients,
        band=setup.get_event_band(),
        min_sample_rate=setup.get_min_sample_rate(),
        steady_spectrum=steady_spectrum,
    )
    problem = describe_problem(examples, recovered_count, bool(others))
    return model, SelfCheck(label, len(examples), recovered_count, problem)


def _compute_evidence(rows: Descriptors, proposer: Proposer, verifier: Verifier) -> np.ndarray:
    logits = proposer.compute_logits(rows.features)
    evidence = stack_evidence(logits, np.zeros(len(logits)), verifier.score_features(rows.features))
    evidence[:, EMBEDDING_COLUMNS] = verifier.score_embeddings(rows.embeddings)
    return evidence


def _describe_negative(
    setup: ClassSetup, negative: Negative, describer: ExampleDescriber
) -> Descriptors:
    context, interval = negative
    embedder = EventEmbedder(describer.embedder, context.samples, context.excerpt.sample_rate)
    times = interval[None] * setup.resolution.frame_seconds
    features = context.features.compute_features(interval[None])
    return Descriptors(features, embedder.embed_events(setup.view, times))


def _describe_generic_sounds(
    setup: ClassSetup, proposer: Proposer, describer: ExampleDescriber
) -> Descriptors:
    """Return the generic features that score highest, and the embeddings of generic sounds."""
    features = get_generic_features()
    hardest = np.argsort(-proposer.compute_logits(features))[: setup.config.hard_negative_count]
    return Descriptors(features[hardest], describer.embed_generic(setup.view))
