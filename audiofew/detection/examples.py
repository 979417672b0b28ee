"""Locates the event in each example, and chooses a class's resolution from its events."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audiofew.detection.frames import FRAMES_PER_EVENT
from audiofew.dsp.band_power import Resolution, compute_band_power
from audiofew.dsp.noise_floor import DYNAMIC_RANGE, MIN_POWER
from audiofew.recognition.excerpts import Excerpt

MIN_EVENT_SAMPLES = 16
# To locate its event, a clip is divided into about COARSE_FRAMES frames.
COARSE_FRAMES, MIN_COARSE_FRAMES, MAX_COARSE_FRAME_SECONDS = 200, 32, 0.02
QUIET_QUANTILE = 0.2
EXTENT_DB = 25  # below the loudest frame, the event has ended
TRANSIENT_DB = 15  # a band whose peak is this far above its quiet level holds an event
MIN_PAUSE_SECONDS = 0.5  # a longer pause, if it is also longer than the event, separates two
STEADY_DB = 3  # the most by which the quarters of a steady sound differ in level
STEADY_SIMILARITY = 0.85  # the least similarity of their spectra to the whole's
WINDOW_FRAMES = 4  # the longest FFT window
WINDOW_BINS = 400  # the FFT resolves the band into at most about this many bins
PROMINENT_RATIO = 3  # a band counts as used if the marks have this much more power than the context
BAND_MARGIN_EXPONENT, MAX_BAND_MARGIN = 0.2, 1.5  # of the ratio of the annotated bounds
HEADROOM = 4  # the analysed band reaches at least this factor above the highest used band


@dataclass(frozen=True, eq=False)
class LocatedExample:
    """An example's event, in seconds from the start of the excerpt's waveform.

    Attributes:
        frequencies: The centres of the bands of `energies` and `prominences`.
        energies: The fraction of the event's energy in each band, without the background's.
        prominences: The ratio of the event's power to the background's in each band.
        has_background: Whether the event was recorded over audible background.
        is_steady: Whether the sound is stationary, so that it may also occur at any length.
    """

    excerpt: Excerpt
    start: float
    end: float
    frequencies: np.ndarray
    energies: np.ndarray
    prominences: np.ndarray
    has_background: bool
    is_steady: bool

    @property
    def duration(self) -> float:
        return self.end - self.start

    def get_frequency_quantile(self, quantile: float) -> float:
        """Return the frequency below which the fraction `quantile` of the event's energy lies."""
        return float(np.interp(quantile, self.energies.cumsum(), self.frequencies))


def locate_example(excerpt: Excerpt, band: tuple[float, float] | None) -> LocatedExample:
    """Measure the marked event, or the loudest event of a clip, within `band` or its own bounds."""
    nyquist, band = excerpt.sample_rate / 2, band or excerpt.band
    if band and band[0] < nyquist:
        return _measure_event(excerpt, band[0], min(band[1], nyquist))
    example = _measure_event(excerpt, 0, nyquist)
    # A sound at the bottom of the band, such as a whale's at 48 kHz, needs a narrower band.
    while excerpt.mark and (high := HEADROOM * _get_highest_used_frequency(example)) < nyquist / 8:
        if high * example.duration < MIN_EVENT_SAMPLES:
            break
        example, nyquist = _measure_event(excerpt, 0, high), high
    return example


def _measure_event(excerpt: Excerpt, low: float, high: float) -> LocatedExample:
    waveform, rate = excerpt.waveform, excerpt.sample_rate
    origin = 0.0
    if excerpt.mark:
        start, end = (time - excerpt.offset for time in excerpt.mark)
        end = min(max(end, start + MIN_EVENT_SAMPLES / rate), len(waveform) / rate)
        start = max(0, min(start, end - MIN_EVENT_SAMPLES / rate))
        origin = max(0, start - 3 * (end - start))
        waveform = waveform[round(origin * rate) : round((end + 3 * (end - start)) * rate)]
        frame_seconds = (end - start) / FRAMES_PER_EVENT
    else:
        sound_indices = np.flatnonzero(waveform != waveform[0])  # digital silence is no background
        if len(sound_indices) and waveform[0] == waveform[-1]:
            origin = sound_indices[0] / rate
            waveform = waveform[sound_indices[0] : sound_indices[-1] + 1]
        seconds = len(waveform) / rate
        frame_seconds = min(max(seconds / COARSE_FRAMES, 64 / rate), MAX_COARSE_FRAME_SECONDS)
        frame_seconds = min(frame_seconds, seconds / MIN_COARSE_FRAMES)
    resolution = create_resolution(max(frame_seconds, 2 / rate), low, high)
    frame_seconds = resolution.frame_seconds
    power = compute_band_power(waveform, rate, resolution) * resolution.band_widths
    quiet = np.quantile(power, QUIET_QUANTILE, axis=0) + DYNAMIC_RANGE * power.max() + MIN_POWER

    if excerpt.mark:
        first = min(int((start - origin) / frame_seconds), len(power) - 1)
        stop = max(first + 1, round((end - origin) / frame_seconds))
        foreground, has_background = (power - 2 * quiet).clip(0), True
    else:
        foreground, has_background = _select_foreground(power, quiet)
        first, stop = _find_loudest_extent(foreground.sum(axis=1), frame_seconds)
        start, end = origin + first * frame_seconds, origin + stop * frame_seconds
    event_power, background = power[first:stop].mean(axis=0), quiet
    if has_background and stop - first < len(power):
        # The median is above most of a fluctuating background, but not of neighbouring events.
        outside = np.delete(power, np.s_[first:stop], axis=0)
        background = np.maximum(quiet, np.median(outside, axis=0))
    energies = event_power + MIN_POWER
    if has_background:
        excess = (event_power - PROMINENT_RATIO * background).clip(0)
        energies = excess * (1 - PROMINENT_RATIO * background / energies) ** 2 + 1e-9 * energies
    return LocatedExample(
        excerpt,
        start,
        end,
        resolution.band_centers,
        energies / energies.sum(),
        event_power / background,
        has_background,
        _is_steady(foreground[first:stop]),
    )


def _select_foreground(power: np.ndarray, quiet: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the power of a clip's sound, and whether a background was removed from it."""
    excess = (power - 4 * quiet).clip(0)
    totals, edge_count = power.sum(axis=1), max(1, len(power) // 20)
    edge_total = min(totals[:edge_count].mean(), totals[-edge_count:].mean())
    is_faded = edge_total < quiet.sum() / 2  # then the quiet level is part of the sound
    if excess.sum() > power.sum() / 2:
        return (power, False) if is_faded else (excess, True)
    # A call in a field recording can have less energy than the rumble, yet stand out in its bands.
    excess *= np.quantile(power, 0.95, axis=0) > quiet * 10 ** (TRANSIENT_DB / 10)
    is_audible = excess.sum() > power.sum() / 100
    return (excess, True) if is_audible and not is_faded else (power, False)


def _find_loudest_extent(loudness: np.ndarray, frame_seconds: float) -> tuple[int, int]:
    """Return the first and stop frame of the event with the most energy."""
    loud_frames = np.flatnonzero(loudness >= loudness.max() * 10 ** (-EXTENT_DB / 10))
    pauses = np.diff(loud_frames)
    groups = np.split(loud_frames, np.flatnonzero(pauses * frame_seconds > MIN_PAUSE_SECONDS) + 1)
    loudest = max(groups, key=lambda group: loudness[group].sum())
    max_pause = max(MIN_PAUSE_SECONDS / frame_seconds, loudest[-1] - loudest[0])
    groups = np.split(loud_frames, np.flatnonzero(pauses > max_pause) + 1)
    loudest = max(groups, key=lambda group: loudness[group].sum())
    return int(loudest[0]), int(loudest[-1]) + 1


def _is_steady(power: np.ndarray) -> bool:
    if len(power) < 4:
        return False
    quarters = np.array([part.mean(axis=0) for part in np.array_split(power, 4)]) + MIN_POWER
    totals = quarters.sum(axis=1)
    similarities = compare_spectra(quarters, quarters.sum(axis=0))
    is_level = totals.max() < totals.min() * 10 ** (STEADY_DB / 10)
    return bool(is_level and similarities.min() > STEADY_SIMILARITY)


def compare_spectra(energies: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the Bhattacharyya coefficient of each row of (rows, bands) with `reference`."""
    totals = energies.sum(axis=1, dtype=np.float64) * reference.sum()
    return np.sqrt(energies * reference.astype(np.float64)).sum(axis=1) / np.sqrt(totals + 1e-100)


def create_resolution(frame_seconds: float, low: float, high: float) -> Resolution:
    """Round to powers of two, so that classes of similar duration share their spectrogram."""
    frame_seconds = 2.0 ** round(math.log2(frame_seconds))
    window_seconds = min(
        WINDOW_FRAMES * frame_seconds, 2.0 ** round(math.log2(WINDOW_BINS / (high - low)))
    )
    return Resolution(frame_seconds, window_seconds, float(low), float(high))


def get_marked_band(examples: Sequence[LocatedExample]) -> tuple[float, float] | None:
    """Return the median annotated bounds if most examples have some, widened by a margin."""
    bands = [example.excerpt.band for example in examples if example.excerpt.band]
    if 2 * len(bands) <= len(examples):
        return None
    low, high = np.median(bands, axis=0).tolist()
    margin = min(MAX_BAND_MARGIN, (high / max(low, 1)) ** BAND_MARGIN_EXPONENT)
    return low / margin, high * margin


def choose_resolution(
    examples: Sequence[LocatedExample],
    band: tuple[float, float] | None,
    max_frame_seconds: float = math.inf,
) -> Resolution:
    """Choose the frame hop from the events' durations, and the band from `band` or their sound."""
    nyquist = float(np.median([example.excerpt.sample_rate for example in examples])) / 2
    if band and band[0] < nyquist:
        low, high = band[0], min(band[1], nyquist)
    else:
        top = np.median([_get_highest_used_frequency(example) for example in examples])
        low, high = 0, nyquist / 2 ** max(0, int(math.log2(nyquist / (HEADROOM * top))))
    duration = np.exp(np.mean([np.log(example.duration) for example in examples]))
    frame_seconds = min(duration / FRAMES_PER_EVENT, max_frame_seconds)
    return create_resolution(max(frame_seconds, 1 / nyquist), low, high)


def _get_highest_used_frequency(example: LocatedExample) -> float:
    prominent = example.frequencies[example.prominences > PROMINENT_RATIO]
    return float(prominent.max(initial=example.get_frequency_quantile(0.99)))
