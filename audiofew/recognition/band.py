"""Chooses a recognizer's frequency band, and finds the classes that a narrower band retains.

A band that is wider than needed costs time. So a subband above the encoder's own range is used only
if some class has a real share of its energy there, or if it separates two classes that the other
subbands do not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from audiofew.dsp.spectrogram import MelConfig, get_spectrogram
from audiofew.dsp.whitening import compute_class_means
from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.chain_embedders import SpectrogramEmbedder
from audiofew.errors import InputError
from audiofew.recognition.example_embedder import ExampleEmbedder, get_mel_config
from audiofew.recognition.examples import Example, encode_labels
from audiofew.recognition.inputs import MAX_SAMPLE_RATE
from audiofew.utils.concurrency import map_in_threads

# Shares of a class's energy.
SIGNIFICANT_SHARE, ANNOTATED_SHARE, FAINT_SHARE = 0.15, 0.003, 1e-4
MIN_RETAINED_SHARE, MIN_RETAINED_SHARE_OF_WIDE_BAND = 0.02, 0.1
RUMBLE_FREQUENCY = 1000  # lower bands count less, so that wind and traffic do not outweigh a bird
MIN_CLASS_VARIANCE = 0.1  # added to the measured variance, which is zero for one example
MIN_SEPARATION = 1.5  # the squared distance between two classes, over their variance
FULL_RANGE_FREQUENCY = 20_000


class EnergyProfile(NamedTuple):
    """(classes, subbands, bands) shares of each class's energy, and (subbands, bands) frequencies."""

    shares: np.ndarray
    frequencies: np.ndarray


def compute_energy_profile(examples: Sequence[Example], mel: MelConfig) -> EnergyProfile:
    examples = [example for example in examples if example.label is not None]
    frequencies = get_spectrogram(mel, max(e.sample_rate for e in examples) / 2).band_centers
    shares = map_in_threads(lambda e: _compute_shares(e, mel, frequencies).ravel(), examples)
    class_shares = compute_class_means(np.stack(list(shares)), encode_labels(examples)[1])
    return EnergyProfile(class_shares.reshape(-1, *frequencies.shape), frequencies)


def choose_band(
    embedder: ExampleEmbedder, examples: Sequence[Example], requested: Sequence[float] | None
) -> Band:
    """Return `requested`, or else the band that covers the annotated bounds and the clips."""
    mel = embedder.mel
    examples = [example for example in examples if example.label is not None]
    nyquist = max(example.sample_rate for example in examples) / 2
    if requested:
        low, high = map(float, requested)
        if not 0 <= low < min(high, nyquist):
            raise InputError(
                f"band=({low:g}, {high:g}) is invalid: the lower bound must be below the upper "
                f"bound, and below {nyquist:,.0f} Hz, the examples' Nyquist frequency.",
                parameter="band",
            )
    else:
        low, high = _infer_band(embedder, examples)
    band = Band(float(low), float(min(high, nyquist)))
    if not embedder.embedder.is_band_selective:
        return _get_fixed_band(embedder, band)
    _check_width(band, mel)
    return band


def apply_requested_band(embedder: Embedder, requested: Sequence[float]) -> Embedder:
    """Return `embedder` for the band that a user requested without any examples."""
    band = Band(*map(float, requested))
    if not embedder.is_band_selective:
        raise InputError("This encoder cannot select a `band`.", "band")
    if not 0 <= band.low < band.high <= MAX_SAMPLE_RATE / 2:
        raise InputError(
            f"band=({band.low:g}, {band.high:g}) is invalid: the bounds must rise, and lie from 0 "
            f"to {MAX_SAMPLE_RATE // 2:,} Hz.",
            parameter="band",
        )
    _check_width(band, get_mel_config(embedder))
    return embedder.with_band(band)


def _check_width(band: Band, mel: MelConfig) -> None:
    if not has_mel_bands(band, mel):
        raise InputError(
            f"The range from {band.low:,.0f} to {band.high:,.0f} Hz is too narrow. Set a wider `band`.",
            parameter="band",
        )


def has_mel_bands(band: Band, mel: MelConfig) -> bool:
    frequencies = get_spectrogram(mel, band.high).band_centers
    return bool(((frequencies >= band.low) & (frequencies <= band.high)).any())


def find_audible_classes(
    profile: EnergyProfile, band: Band, cutoff: float, mel: MelConfig
) -> np.ndarray:
    """Return whether each class keeps enough of its energy in `band` below `cutoff` Hz."""
    is_wide = band.high > mel.get_subband_limit(0)
    min_share = MIN_RETAINED_SHARE_OF_WIDE_BAND if is_wide else MIN_RETAINED_SHARE
    retained = _sum_shares(profile, Band(band.low, cutoff))
    return retained >= min_share * _sum_shares(profile, band)


def find_confounded_classes(
    profile: EnergyProfile,
    cutoff: float,
    full_separation: np.ndarray,
    limited_separation: np.ndarray,
) -> np.ndarray:
    """Return whether each class differs from another only by its own sound above `cutoff` Hz."""
    removed_shares = _sum_shares(profile, Band(cutoff, np.inf))
    has_removed_sound = removed_shares[:, None] >= np.maximum(FAINT_SHARE, removed_shares / 10)
    return (_is_gained(limited_separation, full_separation) & has_removed_sound).any(axis=1)


def compute_separation(embeddings: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the squared distance between each pair of class means, relative to their variance."""
    means = compute_class_means(embeddings, labels)
    residuals = np.square(embeddings - means[labels]).sum(axis=1, keepdims=True)
    variances = compute_class_means(residuals, labels)
    products = means @ means.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    separation = distances / ((variances + variances.T) / 2 + MIN_CLASS_VARIANCE)
    np.fill_diagonal(separation, np.inf)
    return separation


def _is_gained(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return which pairs of classes are separated `after`, but not `before`."""
    return (before < MIN_SEPARATION) & (after > np.maximum(2 * before, MIN_SEPARATION))


def _sum_shares(profile: EnergyProfile, band: Band) -> np.ndarray:
    is_in_band = (profile.frequencies >= band.low) & (profile.frequencies <= band.high)
    return profile.shares[:, is_in_band].sum(axis=1)


def _compute_shares(example: Example, mel: MelConfig, frequencies: np.ndarray) -> np.ndarray:
    """Return each band's share of the example's energy, without any flat noise above the mel range."""
    density = np.zeros(frequencies.shape)
    peak_power = example.get_power(mel).max(axis=-1)
    density[: len(peak_power)] = peak_power
    for subband in range(1, len(peak_power)):
        recorded = density[subband, frequencies[subband] <= example.sample_rate / 2]
        noise = min(np.median(recorded), np.median(density[0])) if len(recorded) else 0
        density[subband] = np.maximum(density[subband] - 2 * noise, 0)
    low, high = example.widened_bounds
    weights = np.minimum(frequencies / RUMBLE_FREQUENCY, 1) ** 2 * np.gradient(frequencies, axis=1)
    energy = density * weights * ((frequencies >= low) & (frequencies <= high))
    return energy / max(energy.sum(), 1e-30)


def _infer_band(embedder: ExampleEmbedder, examples: Sequence[Example]) -> Band:
    mel = embedder.mel
    max_shares = compute_energy_profile(examples, mel).shares.sum(axis=2).max(axis=0)
    bounds = [example.widened_bounds for example in examples if example.high]
    lows, highs = [low for low, _ in bounds], [high for _, high in bounds]
    if len(bounds) == len(examples):
        last = max(np.flatnonzero(max_shares >= ANNOTATED_SHARE).tolist(), default=len(max_shares))
        return Band(min(lows), min(max(highs), mel.get_subband_limit(last)))
    subbands = np.flatnonzero(max_shares >= SIGNIFICANT_SHARE).tolist() or [0]
    if isinstance(embedder.embedder, SpectrogramEmbedder):
        faint = [i for i in np.flatnonzero(max_shares >= FAINT_SHARE).tolist() if i not in subbands]
        subbands += _find_discriminative_subbands(embedder, examples, subbands, faint)
    low, high = _get_subband_range(mel, min(subbands)).low, mel.get_subband_limit(max(subbands))
    return Band(min([low, *lows]), max([high, *highs]))


def _get_subband_range(mel: MelConfig, subband: int) -> Band:
    high = mel.get_subband_limit(subband)
    return Band(high / 2 if subband else 0.0, high)


def _find_discriminative_subbands(
    embedder: ExampleEmbedder,
    examples: Sequence[Example],
    selected: Sequence[int],
    candidates: Sequence[int],
) -> list[int]:
    """Return each of `candidates` that separates two classes that no earlier subband separates."""
    labels = encode_labels(examples)[1]
    if not candidates or not labels.any():
        return []

    def compute_subband_separation(subband: int) -> np.ndarray:
        band = _get_subband_range(embedder.mel, subband)
        return compute_separation(embedder.embed(examples, band), labels)

    best = np.max([compute_subband_separation(subband) for subband in selected], axis=0)
    added = []
    for subband in candidates:
        if not (best < MIN_SEPARATION).any():
            break
        separation = compute_subband_separation(subband)
        if _is_gained(best, separation).any():
            added.append(subband)
            best = np.maximum(best, separation)
    return added


def _get_fixed_band(embedder: ExampleEmbedder, band: Band) -> Band:
    """Return the nominal band of an embedder that cannot select one, if it covers `band`."""
    limit, nominal_limit = embedder.embedder.sample_rate / 2, embedder.mel.get_subband_limit(0)
    if band.high > max(limit, nominal_limit) and limit < FULL_RANGE_FREQUENCY:
        raise InputError(
            f"The examples reach up to {band.high:,.0f} Hz, but this encoder only to {limit:,.0f} Hz. "
            f"Use the bundled encoder, or discard the rest by setting `band` to 0 {limit:.0f}.",
            parameter="band",
        )
    return Band(0.0, nominal_limit)
