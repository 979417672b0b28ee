"""An example's audio together with the part of its recording that surrounds it."""

from dataclasses import dataclass

import numpy as np

CONTEXT_DURATIONS = 16
MIN_CONTEXT_SECONDS, MAX_CONTEXT_SECONDS = 0.5, 20.0


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The audio that a detector is fitted on. All times are seconds from the recording's start.

    Attributes:
        label: The example's class, or None for background.
        waveform: Mono float32 samples at the recording's own rate and level, not trimmed.
        offset: The time of the first sample.
        mark: The annotated start and end, or None if the example is a whole clip.
        band: The annotated lower and upper frequency bound in Hz, if any.
        recording: An opaque key that the excerpts of one recording and channel share.
        uncertain: The start and end of each annotation marked `?` or `UNK` within the excerpt.
    """

    label: str | None
    waveform: np.ndarray
    sample_rate: int
    offset: float = 0.0
    mark: tuple[float, float] | None = None
    band: tuple[float, float] | None = None
    recording: str = ""
    uncertain: tuple[tuple[float, float], ...] = ()


def get_context_seconds(mark_duration: float) -> float:
    """Return how much audio an excerpt includes on each side of a mark of `mark_duration` seconds."""
    return min(max(CONTEXT_DURATIONS * mark_duration, MIN_CONTEXT_SECONDS), MAX_CONTEXT_SECONDS)
