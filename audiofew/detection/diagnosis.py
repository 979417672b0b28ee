"""Explains why a class's examples make a poor detector."""

from collections.abc import Sequence

import numpy as np

from audiofew.detection.examples import LocatedExample

MIN_PROMINENCE = 2  # of a mark's best band over the background, which noise alone stays below
MAX_DURATION_RATIO = 20


def describe_problem(
    examples: Sequence[LocatedExample], recovered_count: int | None, has_other_classes: bool
) -> str:
    """Return the cause and the remedy, or nothing if the examples seem to work.

    Args:
        recovered_count: How many were found when left out, or None if there is only one.
    """
    marked = [example for example in examples if example.excerpt.mark]
    faint_count = sum(example.prominences.max() < MIN_PROMINENCE for example in marked)
    if 2 * faint_count > len(examples):
        return (
            f"{faint_count} of {len(examples)} marks do not stand out from the audio around them. "
            "Check their times, channel and frequency bounds. Enroll a continuous sound from clips."
        )
    durations = np.array([example.duration for example in examples])
    if durations.max() > MAX_DURATION_RATIO * durations.min():
        return (
            f"Its examples last from {durations.min():.3g} to {durations.max():.3g} s. Mark single "
            "calls or whole bouts, but not both in one class."
        )
    if recovered_count is None or 2 * recovered_count >= len(examples):
        return ""
    cause = "each other less than other classes" if has_other_classes else "each other too little"
    return (
        f"Its examples resemble {cause}, so most events will be missed. Add examples, or give each "
        "kind of sound a class of its own."
    )
