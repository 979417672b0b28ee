"""Generates a small survey to try the app on: three birds at two sites, and a bat."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from audiofew.utils.filesystem import build_directory

SAMPLE_RATE, BAT_SAMPLE_RATE = 22_050, 192_000
SITES, DAYS, HOURS = ("marsh", "woodland"), (1, 2, 3), (4, 5, 6, 7)
RECORDING_SECONDS, SLOT_SECONDS = 24, 2
PEAK_HOUR = 5

type Contour = Callable[[np.ndarray], np.ndarray]
"""Maps the elapsed fraction of a note to its frequency in Hz."""


def write_demo(directory: Path) -> None:
    """Create the recordings in `directory`, unless it exists."""
    build_directory(directory, _write_recordings)


def _write_recordings(directory: Path) -> None:
    generator = np.random.default_rng(0)
    for site in SITES:
        (directory / site).mkdir()
        for day in DAYS:
            for hour in HOURS:
                waveform = _synthesize_birds(0.95 - 0.25 * abs(hour - PEAK_HOUR), generator)
                path = directory / site / f"202605{day:02}_{hour:02}0000.flac"
                soundfile.write(path, waveform, SAMPLE_RATE)
    bat_path = directory / SITES[-1] / "20260501_220000.flac"
    soundfile.write(bat_path, _synthesize_bat(generator), BAT_SAMPLE_RATE)


def _synthesize_birds(occupancy: float, generator: np.random.Generator) -> np.ndarray:
    """Return noise, in which the share `occupancy` of the time slots holds a call."""
    waveform = _synthesize_noise(RECORDING_SECONDS * SAMPLE_RATE, generator)
    for slot in range(0, RECORDING_SECONDS, SLOT_SECONDS):
        if generator.random() < occupancy:
            species = generator.choice(3, p=[0.45, 0.3, 0.25])
            call = _synthesize_call(species, pitch=generator.uniform(0.93, 1.07))
            first = round((slot + generator.uniform(0.1, 0.8)) * SAMPLE_RATE)
            waveform[first : first + len(call)] += 10 ** generator.uniform(-2.2, -0.9) * call
    return waveform


def _synthesize_call(species: int, pitch: float) -> np.ndarray:
    calls: list[list[tuple[float, Contour]]] = [
        [(0.3, lambda x: 2600 + 1900 * x**2), (0.45, lambda x: 4300 - 1500 * np.sqrt(x))],
        [(0.05, lambda x: 6400 - 2200 * x)] * 9,
        [(0.7, lambda x: 1500 + 500 * np.sin(np.pi * x) + 130 * np.sin(50 * x))],
    ]
    notes = [_synthesize_note(*note, pitch, SAMPLE_RATE) for note in calls[species]]
    return np.concatenate([np.pad(note, (0, SAMPLE_RATE // 25)) for note in notes])


def _synthesize_bat(generator: np.random.Generator) -> np.ndarray:
    waveform = _synthesize_noise(3 * BAT_SAMPLE_RATE, generator)
    pulse = _synthesize_note(0.007, lambda x: 44_000 + 35_000 * np.exp(-5 * x), 1, BAT_SAMPLE_RATE)
    for seconds in np.arange(0.1, 2.9, 0.09):
        first = round(seconds * BAT_SAMPLE_RATE)
        waveform[first : first + len(pulse)] += 0.2 * np.sin(seconds) * pulse
    return waveform


def _synthesize_note(seconds: float, contour: Contour, pitch: float, rate: int) -> np.ndarray:
    fractions = np.linspace(0, 1, round(seconds * rate))
    frequencies = pitch * contour(fractions)
    phases = 2 * np.pi * np.cumsum(frequencies) / rate
    overtone = 0.12 * np.sin(2 * phases) * (2 * frequencies.max() < rate / 2)
    return np.sqrt(np.sin(np.pi * fractions).clip(0)) * (np.sin(phases) + overtone)


def _synthesize_noise(sample_count: int, generator: np.random.Generator) -> np.ndarray:
    spectrum = np.fft.rfft(generator.standard_normal(sample_count))
    slope = np.linspace(0.02, 1, len(spectrum)) ** -0.6
    return 0.002 * np.fft.irfft(spectrum * slope, sample_count)
