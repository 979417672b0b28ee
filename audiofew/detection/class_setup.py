"""What follows from a class's examples before anything is fitted."""

from collections.abc import Sequence

import numpy as np

from audiofew.detection.calibration import EnrollmentKind
from audiofew.detection.config import FitConfig
from audiofew.detection.embedding_view import EmbeddingView
from audiofew.detection.examples import LocatedExample, choose_resolution, get_marked_band
from audiofew.detection.mixes import measure_example
from audiofew.detection.proposer import LengthModel
from audiofew.embedding.base import Embedder

MIN_STEADY_SECONDS = 0.25
MAX_STEADY_FRAME_SECONDS = 1 / 8  # the length of a steady clip is arbitrary
# Quantiles of the events' energy over frequency.
VIEW_QUANTILE = 0.9  # the embedder must be able to receive this much
REQUIRED_QUANTILE = 0.25  # a file's sample rate must hold this much
BAND_QUANTILES = 0.02, 0.98  # the reported bounds


class ClassSetup:
    """The resolution, the lengths to search, and the view for the embedder of one class.

    Args:
        band: The frequency bounds that the user asked for.
    """

    def __init__(
        self,
        examples: Sequence[LocatedExample],
        embedder: Embedder | None,
        band: tuple[float, float] | None,
        config: FitConfig,
    ) -> None:
        self.examples, self.config = examples, config
        self.has_marks = any(example.excerpt.mark for example in examples)
        self.proposals = config.with_marks if self.has_marks else config.with_clips
        steady = [e for e in examples if e.is_steady and e.duration >= MIN_STEADY_SECONDS]
        self._steady_examples = steady if 2 * len(steady) > len(examples) else []
        durations = np.array([example.duration for example in examples])

        band = band or get_marked_band(examples)
        is_capped = self._steady_examples and not self.has_marks
        self.resolution = choose_resolution(
            examples, band, MAX_STEADY_FRAME_SECONDS if is_capped else np.inf
        )
        self.length_model = LengthModel.fit(
            durations, self.resolution.frame_seconds, self.proposals.length_variance_factor
        )
        self.view = None
        if embedder:
            top, duration = self._get_frequency(VIEW_QUANTILE), float(np.median(durations))
            self.view = EmbeddingView.choose(
                band, top, duration, embedder.sample_rate, self.proposals
            )

    def get_enrollment_kind(self, has_other_classes: bool) -> EnrollmentKind:
        if self.has_marks:
            return EnrollmentKind.MARKS if len(self.examples) > 1 else EnrollmentKind.ONE_MARK
        noisy_count = sum(example.has_background for example in self.examples)
        is_clean = 2 * noisy_count <= len(self.examples)
        return (
            EnrollmentKind.CLEAN_CLASSES if is_clean and has_other_classes else EnrollmentKind.CLIPS
        )

    def get_event_band(self) -> tuple[float, float]:
        bands = [example.excerpt.band for example in self.examples if example.excerpt.band]
        low, high = np.median(bands, axis=0) if bands else map(self._get_frequency, BAND_QUANTILES)
        return float(round(low)), float(max(round(high), round(low) + 1))

    def get_min_sample_rate(self) -> float:
        lowest_band = 1.1 * float(self.resolution.band_centers[0])
        return 2 * max(self._get_frequency(REQUIRED_QUANTILE), lowest_band)

    def compute_steady_spectrum(self) -> np.ndarray | None:
        """Return the mean fraction of energy per band, if most examples are steady."""
        spectra = []
        for example in self._steady_examples:
            power, quiet = measure_example(example, self.resolution)
            power = (power.mean(axis=0) - example.has_background * quiet).clip(0)
            energies = power * self.resolution.band_widths
            spectra.append(energies / (energies.sum() or 1))
        return np.mean(spectra, axis=0, dtype=np.float32) if spectra else None

    def _get_frequency(self, quantile: float) -> float:
        return float(np.median([e.get_frequency_quantile(quantile) for e in self.examples]))
