"""Generated recordings with known events, for the detection tests."""

import numpy as np
from sounds import RATE, generate_recording

from audiofew import Recognizer
from audiofew.annotations import Event
from audiofew.annotations.scoring import score_events, sum_counts

PLAN = [(1, "buzz"), (4, "knock"), (7, "chirp"), (11, "whistle"), (14.5, "chirp"), (19.3, "buzz")]
PLAN_EVENTS = [Event("", start, start + 0.6, kind) for start, kind in PLAN if kind != "knock"]


def generate_planned_recording():
    return generate_recording(PLAN)


def count_events(detected, expected=PLAN_EVENTS):
    """Return the numbers of found, false and missed events."""
    detected = [event._replace(file="") for event in detected]
    return tuple(sum_counts(score_events(expected, detected).values()))


def generate_sweep(frequencies, seconds, rate=RATE):
    progress = np.linspace(0, 1, round(seconds * rate))
    pitch = np.interp(progress, np.linspace(0, 1, len(frequencies)), frequencies)
    return np.sin(2 * np.pi * np.cumsum(pitch) / rate) * np.sin(np.pi * progress) ** 0.5


def generate_calls(starts, seconds, frequencies=(3000, 5000), duration=0.3, rate=RATE, seed=0):
    """Return noise with a slightly varied sweep at each start, and the sweeps as events."""
    generator = np.random.default_rng(seed)
    waveform = generator.normal(0, 0.01, round(seconds * rate)).astype(np.float32)
    for start in starts:
        sweep = generate_sweep(np.multiply(frequencies, generator.normal(1, 0.01)), duration, rate)
        waveform[round(start * rate) :][: len(sweep)] += generator.uniform(0.08, 0.16) * sweep
    return waveform, [Event("", start, start + duration, "call") for start in starts]


def enroll_marks(waveform, marks, rate=RATE, **options):
    return Recognizer.enroll((waveform, rate), annotations=marks, **options)
