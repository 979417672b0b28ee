"""A recognizer's data, of which the costly parts are computed or read when first needed."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from audiofew.embedding.base import Embedder
from audiofew.embedding.combined import CombinedEmbedder
from audiofew.errors import InputError
from audiofew.recognition.combining import Candidates
from audiofew.recognition.enrollment import (
    FALLBACK_SAMPLE_RATES,
    BandVariant,
    Enrollment,
    EnrollmentOptions,
    build_band_variants,
    build_enrollment,
)
from audiofew.recognition.example_embedder import ExampleEmbedder
from audiofew.recognition.example_file import hash_examples, read_example_file
from audiofew.recognition.examples import Example, sort_examples
from audiofew.recognition.storage import find_examples_file, get_examples_path
from audiofew.utils.tensor_file import Arrays, Header

logger = logging.getLogger(__name__)


@dataclass
class RecognizerState:
    """A recognizer's data.

    Attributes:
        examples: None until they are read from the file that `examples_key` identifies.
        variants: None until they are computed from the examples.
        detection_state: What `DetectionModel.to_state` returns, once it has been fitted.
        path: The file that it was loaded from.
        has_exact_variants: Whether the examples are limited to each clip's own Nyquist frequency,
            as in format 1, rather than to that of a fallback sample rate.
    """

    example_embedder: ExampleEmbedder
    enrollment: Enrollment
    examples_key: str
    examples: list[Example] | None = None
    variants: list[BandVariant] | None = None
    detection_state: tuple[Header, Arrays] | None = None
    path: Path | None = None
    has_exact_variants: bool = False

    @classmethod
    def build(
        cls, candidates: Candidates, examples: Sequence[Example], options: EnrollmentOptions
    ) -> Self:
        """Enroll `examples`. The result does not depend on their order."""
        examples = sort_examples(examples)
        embedder, enrollment = build_enrollment(candidates, examples, options)
        return cls(embedder, enrollment, hash_examples(examples), examples)

    @property
    def embedder(self) -> Embedder:
        return self.example_embedder.embedder

    def find_examples(self) -> list[Example] | None:
        """Return the examples, or None if their file is missing."""
        if not self.enrollment.class_names:
            return []
        if self.examples is None and self.path:
            if not (examples_path := find_examples_file(self.path, self.examples_key)):
                return None
            examples = read_example_file(examples_path)
            if hash_examples(examples) != self.examples_key:  # it was replaced after it was found
                return None
            for source in (self.enrollment, *(self.variants or ())):
                self.example_embedder.add_to_cache(examples, source.band, source.embeddings)
            self.examples = examples
        return self.examples

    def get_examples(self) -> list[Example]:
        """Return the examples, or raise an `InputError` that names their file."""
        if (examples := self.find_examples()) is not None:
            return examples
        assert self.path is not None
        examples_path = get_examples_path(self.path)
        if examples_path.exists():
            raise InputError(
                f"{examples_path} does not hold the examples of {self.path}. It is damaged, or one "
                "of the two has changed since the recognizer was loaded."
            )
        raise InputError(
            f"{examples_path} is missing. It holds the examples' audio, which updating and "
            f"explaining need. Put it beside {self.path.name}, or enroll again."
        )

    def get_variants(self) -> list[BandVariant]:
        """Return the variants to store. A pretrained model is too slow to prepare them all."""
        if self.variants is None:
            is_slow = isinstance(self.embedder, CombinedEmbedder)
            self.variants = [] if is_slow else self._build_variants(FALLBACK_SAMPLE_RATES)
        return self.variants

    def find_variant(self, sample_rate: int) -> BandVariant | None:
        """Return the widest variant that `sample_rate` holds, if there is one."""
        if isinstance(self.embedder, CombinedEmbedder):
            return self._find_combined_variant(sample_rate)
        variants = self._build_variants([sample_rate]) if self.has_exact_variants else None
        usable = [v for v in variants or self.get_variants() if v.band.high <= sample_rate / 2]
        return max(usable, key=lambda variant: variant.band.high, default=None)

    def _find_combined_variant(self, sample_rate: int) -> BandVariant | None:
        """Embed the examples as if recorded at `sample_rate`, or without them use the whole band."""
        enrollment = self.enrollment
        if self.find_examples():
            return next(iter(self._build_variants([sample_rate])), None)
        if sample_rate / 2 <= enrollment.band.low:
            return None
        if enrollment.class_names:
            logger.warning(
                f"Audio at {sample_rate:,} Hz lacks part of the band. Without the examples file, "
                "the recognizer cannot allow for that, and may call it unknown."
            )
        return enrollment.get_full_variant()

    def _build_variants(self, sample_rates: Sequence[int]) -> list[BandVariant]:
        examples = self.get_examples()
        return build_band_variants(self.example_embedder, examples, self.enrollment, sample_rates)
