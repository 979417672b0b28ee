"""The embeddings of a recognizer's examples, for its band and for audio of lower sample rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from audiofew.embedding.base import Band
from audiofew.errors import InputError
from audiofew.recognition.band import (
    compute_energy_profile,
    compute_separation,
    find_audible_classes,
    find_confounded_classes,
    has_mel_bands,
)
from audiofew.recognition.combining import Candidates, EncoderChoice
from audiofew.recognition.descriptions import Description
from audiofew.recognition.example_embedder import ExampleEmbedder
from audiofew.recognition.examples import Example, encode_labels, encode_recordings
from audiofew.recognition.one_class import check_false_alarm_rate

# The examples are also embedded as if recorded at these rates. Audio whose own rate cannot hold the
# whole band is limited to the next lower one.
FALLBACK_SAMPLE_RATES = (
    *(1000, 4000, 8000, 11025, 16000, 22050, 32000, 44100, 48000),
    *(96000, 192000, 250000, 384000, 500000),
)
DEFAULT_CLIP_SECONDS = 5.0
UNCOMMON_SAMPLE_RATES = (11025,)  # embedded only if they retain an additional class


class EnrollmentOptions(NamedTuple):
    """What the user set, and an update keeps."""

    band: Sequence[float] | None = None
    false_alarm_rate: float | None = None
    descriptions: Sequence[Description] = ()


@dataclass(frozen=True, eq=False)
class Enrollment:
    """What classification needs of the examples.

    Attributes:
        class_names: Those that have examples. Others may have only descriptions.
        labels: Each example's index in `class_names`. Background's is `len(class_names)`.
        embeddings: (examples, dimension), for `band`.
        recordings: An index per example, which those of one recording share.
        typical_seconds: The median duration of the classes' examples.
    """

    class_names: list[str]
    labels: np.ndarray
    embeddings: np.ndarray
    band: Band
    options: EnrollmentOptions
    choice: EncoderChoice
    recordings: np.ndarray
    typical_seconds: float

    def get_full_variant(self) -> BandVariant:
        return BandVariant(self.band, self.embeddings, np.ones(len(self.class_names), bool))


class BandVariant(NamedTuple):
    """The examples' embeddings for a part of the band, and whether it retains each class.

    The rows of a class that has no sound there are zero.
    """

    band: Band
    embeddings: np.ndarray
    is_class_retained: np.ndarray


def build_enrollment(
    candidates: Candidates, examples: Sequence[Example], options: EnrollmentOptions
) -> tuple[ExampleEmbedder, Enrollment]:
    """Return the embedder that suits `examples` best, and their enrollment with it."""
    check_examples(examples, options)
    class_names, labels = encode_labels(examples)
    embedder, band, choice = candidates.choose(examples, options.band, bool(options.descriptions))
    if examples:
        embeddings = embedder.embed(examples, band)
        seconds = float(np.median([example.seconds for example in examples if example.label]))
    else:
        embeddings = np.empty((0, embedder.embedder.dimension), np.float32)
        seconds = DEFAULT_CLIP_SECONDS
    options = options._replace(band=Band(*map(float, options.band)) if options.band else None)
    recordings = encode_recordings(examples)
    fields = class_names, labels, embeddings, band, options, choice, recordings, seconds
    return embedder, Enrollment(*fields)


def check_examples(examples: Sequence[Example], options: EnrollmentOptions) -> None:
    labels = [example.label for example in examples if example.label is not None]
    if not labels and (examples or not options.descriptions):
        subject = "Background" if options.descriptions else "A recognizer"
        raise InputError(f"{subject} needs at least one class with an example.")
    if options.false_alarm_rate is not None and options.descriptions:
        raise InputError(
            "`false_alarm_rate` cannot be combined with `text`.", ["false_alarm_rate", "text"]
        )
    check_false_alarm_rate(options.false_alarm_rate, len(set(labels)), len(labels))


def build_band_variants(
    embedder: ExampleEmbedder,
    examples: Sequence[Example],
    enrollment: Enrollment,
    sample_rates: Sequence[int] = FALLBACK_SAMPLE_RATES,
) -> list[BandVariant]:
    """Return a variant for each of `sample_rates` that cuts the band but retains some class."""
    full_band, mel = enrollment.band, embedder.mel
    bands = [Band(full_band.low, rate / 2) for rate in sample_rates if rate / 2 < full_band.high]
    if not embedder.embedder.is_band_selective or not bands:
        return []
    profile, labels = compute_energy_profile(examples, mel), enrollment.labels
    class_count = len(enrollment.class_names)
    full_separation = compute_separation(enrollment.embeddings, labels)[:class_count, :class_count]
    variants: list[BandVariant] = []
    for band in bands:
        is_audible = find_audible_classes(profile, full_band, band.high, mel)
        is_redundant = bool(variants) and (is_audible <= variants[-1].is_class_retained).all()
        if is_redundant and 2 * band.high in UNCOMMON_SAMPLE_RATES:
            continue
        if not has_mel_bands(band, mel) or not is_audible.any():
            continue
        rows = np.flatnonzero(np.append(is_audible, True)[labels]).tolist()
        audible_embeddings = embedder.embed([examples[row] for row in rows], band)
        embeddings = np.zeros((len(examples), audible_embeddings.shape[1]), np.float32)
        embeddings[rows] = audible_embeddings
        is_retained = is_audible
        if full_band.high > mel.get_subband_limit(0):
            separation = compute_separation(embeddings, labels)[:class_count, :class_count]
            separation[:, ~is_audible] = np.inf
            is_confounded = find_confounded_classes(profile, band.high, full_separation, separation)
            is_retained = is_audible & ~is_confounded
        if is_retained.any():
            variants.append(BandVariant(band, embeddings, is_retained))
    return variants
