"""Generated noise and generic sounds, which stand in for audio that the user did not give."""

import functools

import numpy as np

from audiofew.detection.frames import (
    BLOCK_FRAMES,
    FLOOR_HISTORY_BLOCKS,
    FRAMES_PER_EVENT,
    MAX_FLOOR_UPDATE_BLOCKS,
    NOISE_RATIO,
    compute_frames,
)
from audiofew.detection.intervals import MIN_LENGTH, IntervalFeatures, get_margins, list_intervals
from audiofew.dsp.band_power import BAND_COUNT, get_fast_size
from audiofew.dsp.noise_floor import average_blocks, estimate_noise_floor

SCENE_FRAMES, FRAMES_PER_SOUND, MAX_SOUND_FRAMES = 6000, 22, 80
GENERIC_LENGTHS = 6, 12, 24
RANDOM_INTERVAL_COUNT = 500
GENERIC_WAVEFORM_COUNT = 24
NOISE_SHAPES = 4, 20  # how many independent values a spectrogram cell averages
MAX_TILT_DB, RIPPLE_DB = 50, 5


def generate_noise_ratios(generator: np.random.Generator, frame_count: int) -> np.ndarray:
    """Return the (frames, bands) power over the floor of stationary noise."""
    table = _get_noise_table(int(generator.choice(NOISE_SHAPES)))
    return table[generator.integers(len(table), size=frame_count)]


@functools.cache
def _get_noise_table(shape: int) -> np.ndarray:
    values = np.random.default_rng(0).standard_gamma(shape, (1024, BAND_COUNT), np.float32)
    return values * np.float32(NOISE_RATIO / shape)


def generate_noise_spectrum(generator: np.random.Generator, size: int = BAND_COUNT) -> np.ndarray:
    """Return a falling, uneven power density at `size` points of a logarithmic frequency axis."""
    positions = np.linspace(0, 1, size)
    ripple = np.interp(positions, np.linspace(0, 1, 6), generator.normal(0, RIPPLE_DB, 6))
    return 10 ** ((ripple - generator.uniform(0, MAX_TILT_DB) * positions) / 10)


def generate_interferer(generator: np.random.Generator) -> np.ndarray:
    """Return the (bands,) power over the floor of a steady sound in a part of the band."""
    distances = (np.linspace(0, 1, BAND_COUNT) - generator.random()) / generator.uniform(0.1, 0.4)
    return (10 ** ((generator.uniform(15, 35) - 10 * distances**2).clip(-50) / 10)).astype(
        np.float32
    )


def add_noise(generator: np.random.Generator, waveform: np.ndarray, power: float) -> np.ndarray:
    """Add coloured noise with a mean square of `power`."""
    size = get_fast_size(len(waveform))
    bin_count = size // 2 + 1
    positions = np.log1p(np.linspace(0, 50, bin_count)) / np.log1p(50)
    gains = np.interp(
        positions, np.linspace(0, 1, 16), generate_noise_spectrum(generator, 16) ** 0.5
    )
    spectrum = generator.standard_normal(2 * bin_count, np.float32).view(np.complex64)
    noise = np.fft.irfft(spectrum * gains.astype(np.float32), size)[: len(waveform)]
    return waveform + noise * np.float32((power / np.mean(noise**2)) ** 0.5)


@functools.cache
def get_generic_features() -> np.ndarray:
    """Return the features of a scene of tones, sweeps, bursts and trills.

    Some intervals are aligned with its sounds, and the others are random.
    """
    generator = np.random.default_rng(0)
    reach = 2 * GENERIC_LENGTHS[1]
    before, after = get_margins(GENERIC_LENGTHS[-1], reach)
    power = np.ones((before + SCENE_FRAMES + MAX_SOUND_FRAMES + after, BAND_COUNT), np.float32)
    aligned = set()
    for start in generator.integers(SCENE_FRAMES, size=SCENE_FRAMES // FRAMES_PER_SOUND).tolist():
        sound = _generate_spectrogram(generator)
        power[before + start :][: len(sound)] += sound
        sound_length = min(max(len(sound), MIN_LENGTH), GENERIC_LENGTHS[-1])
        aligned |= {(start, start + sound_length), (start, start + FRAMES_PER_EVENT)}
    power = np.concatenate(
        [part * generate_noise_ratios(generator, len(part)) for part in np.array_split(power, 30)]
    )
    blocks = average_blocks(power, BLOCK_FRAMES)
    positions = np.arange(0, len(blocks), MAX_FLOOR_UPDATE_BLOCKS)
    floor, _ = estimate_noise_floor(blocks, positions, FLOOR_HISTORY_BLOCKS, lookahead=8)
    floor = np.repeat(floor, MAX_FLOOR_UPDATE_BLOCKS * BLOCK_FRAMES, axis=0)
    frames = compute_frames(power / floor[: len(power)])

    candidates = list_intervals(GENERIC_LENGTHS, 0, SCENE_FRAMES)
    sampled = generator.choice(candidates, RANDOM_INTERVAL_COUNT, replace=False)
    intervals = np.concatenate([sorted(aligned), sampled])
    return IntervalFeatures(frames, -before, reach).compute_features(intervals)


def _generate_spectrogram(generator: np.random.Generator) -> np.ndarray:
    """Return the (frames, bands) power of one sound, relative to the background."""
    is_pulsed, is_sweep, has_sharp_peak, attack, decay, roughness = generator.random(6)
    frame_count = int(MAX_SOUND_FRAMES ** generator.random()) + 1
    times = (np.arange(frame_count) + 1) / frame_count
    envelope = np.exp(-6 * decay**2 * times) * np.minimum(1, times / (0.5 * attack**2 + 1e-3))
    if is_pulsed < 0.3:
        envelope *= 0.02 + (np.arange(frame_count) / generator.uniform(2, 8) % 1 < 0.5)
    contour = np.sin(np.pi * (times * generator.uniform(0.3, 2) + generator.uniform(0, 2)))
    centers = generator.uniform(-0.1, 1) + generator.normal(0, 0.1) * (is_sweep < 0.5) * contour
    distances = np.abs(np.arange(BAND_COUNT) / BAND_COUNT - centers[:, None])
    distances /= 0.02 ** generator.random()
    decibels = generator.uniform(5, 50) - 10 * distances ** (1 if has_sharp_peak < 0.5 else 2)
    decibels += generator.normal(0, 1 + 5 * roughness, BAND_COUNT)
    return 10 ** (decibels.clip(-50) / 10) * envelope[:, None]


@functools.cache
def get_generic_waveforms(sample_rate: int) -> list[np.ndarray]:
    """Return short clips of noise, alone and with a burst, a tone or a harmonic sweep."""
    generator = np.random.default_rng(0)
    times = np.arange(get_fast_size(0.75 * sample_rate)) / sample_rate
    waveforms = []
    for index in range(GENERIC_WAVEFORM_COUNT):
        onset, duration = generator.uniform(0.15, 0.3), 0.03 * 15 ** generator.random()
        progress = (times - onset) / duration
        envelope = (progress > 0) * np.exp(-3 * progress.clip(0) ** generator.choice([1, 6]))
        if index % 2:
            pitch = (
                100
                * 40 ** generator.random()
                * 2 ** (generator.normal(0, 0.4) * progress.clip(0, 1))
            )
            phases = 2 * np.pi * np.cumsum(pitch) / sample_rate
            harmonic_count = int(min(generator.choice([1, 8]), sample_rate / 2 / pitch.max())) or 1
            harmonics = np.arange(1, harmonic_count + 1, dtype=np.float32)[:, None]
            source = (np.sin(phases.astype(np.float32) * harmonics) / harmonics).sum(axis=0)
        else:
            source = add_noise(generator, np.zeros(len(times), np.float32), 0.5)
        sound = (source * envelope * (index % 6 > 0)).astype(np.float32)
        waveforms.append(add_noise(generator, sound, 0.5 * 10 ** -generator.uniform(0.5, 2.5)))
    return waveforms
