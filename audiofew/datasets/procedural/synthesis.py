"""A source-filter synthesizer, and the sampler of a class's and a clip's parameters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

RATE = 16000
FFT_SIZE, WINDOW_SIZE, HOP = 512, 256, 64
FREQUENCIES = np.fft.rfftfreq(FFT_SIZE, 1 / RATE).clip(10).astype(np.float32)
WAVETABLE_SIZE = 4096


class ParameterSampler:
    """Draws a class's parameters from `class_rng`, and a clip's deviations from `clip_rng`.

    All clips of a class must draw from `class_rng` in the same order.
    """

    def __init__(self, class_index: int, clip_index: int) -> None:
        self.class_rng = np.random.default_rng([class_index])
        self.clip_rng = np.random.default_rng([class_index, 1, clip_index])

    def draw_log_uniform(self, low: float, high: float, jitter_octaves: float = 0.0) -> float:
        """Draw log-uniformly for the class, with log-normal jitter for the clip."""
        class_value = low * (high / low) ** self.class_rng.random()
        return class_value * 2 ** self.clip_rng.normal(0, jitter_octaves)

    def draw_uniform(self, low: float, high: float, jitter: float = 0.0) -> float:
        """Draw uniformly for the class, with normal jitter for the clip."""
        return self.class_rng.uniform(low, high) + self.clip_rng.normal(0, jitter)

    def draw_flag(self, probability: float) -> bool:
        """Draw a Bernoulli variable for the class."""
        return self.class_rng.random() < probability


def db_to_gain(decibels: np.ndarray | float) -> np.ndarray:
    return 10 ** (np.asarray(decibels) / 20)


def count_frames(seconds: float) -> int:
    return max(2, round(seconds * RATE / HOP))


def draw_contour(rng: np.random.Generator, length: int, knot_count: float) -> np.ndarray:
    """Return a piecewise linear curve through standard normal values at `knot_count` inner knots."""
    values = rng.normal(size=int(knot_count) + 2)
    return np.interp(np.linspace(0, len(values) - 1, length), np.arange(len(values)), values)


def compute_bandpass(center: np.ndarray | float, octaves: np.ndarray | float) -> np.ndarray:
    """Return a frequency response that falls to one half at `octaves` from `center` Hz."""
    return 1 / (1 + (np.log2(FREQUENCIES / center) / octaves) ** 4)


def synthesize_tone(pitch: np.ndarray, harmonics: np.ndarray) -> np.ndarray:
    """Return a tone with one pitch per frame, and the harmonics below the Nyquist frequency."""
    harmonic_count = max(1, int(RATE / 2 / pitch.max()))
    wavetable = np.fft.irfft([0, *harmonics[:harmonic_count]], WAVETABLE_SIZE)
    phase = np.interp(np.arange(len(pitch) * HOP) / HOP, np.arange(len(pitch)), pitch).cumsum()
    positions = phase * WAVETABLE_SIZE / RATE % WAVETABLE_SIZE
    return np.interp(positions, np.arange(WAVETABLE_SIZE), wavetable / wavetable.std())


def synthesize_partials(frequencies: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
    """Return the sum of sinusoids with (frames, partials) frequencies and amplitudes."""
    cycles = frequencies * HOP / RATE
    initial_phases = np.arange(frequencies.shape[1]) ** 2 * 0.618
    frame_phases = (cycles.cumsum(axis=0) - cycles + initial_phases) % 1
    amplitudes = amplitudes * (frequencies < RATE / 2)
    increments = np.diff(amplitudes, axis=0, append=0)
    phase, phase_step, amplitude, amplitude_step = (
        values[..., None].astype(np.float32)
        for values in (frame_phases, cycles, amplitudes, increments)
    )
    ramp = np.arange(HOP, dtype=np.float32) / HOP
    sinusoids = np.sin(2 * np.pi * (phase + phase_step * ramp))
    return ((amplitude + amplitude_step * ramp) * sinusoids).sum(axis=1).ravel()


def apply_filter(source: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Filter `source` in the STFT domain, by a (frames, FREQUENCIES) response."""
    padding = (FFT_SIZE - WINDOW_SIZE) // 2
    window = np.pad(np.hanning(WINDOW_SIZE + 1)[:-1], padding).astype(np.float32)
    padded = np.pad(source.astype(np.float32), FFT_SIZE // 2)
    frames = sliding_window_view(padded, FFT_SIZE)[::HOP] * window
    gains = np.vstack([response, response[-1:]]).astype(np.float32)
    filtered = np.fft.irfft(np.fft.rfft(frames) * gains) * window
    envelope = _overlap_add(np.broadcast_to(window**2, filtered.shape))
    inner = slice(FFT_SIZE // 2, -FFT_SIZE // 2)
    return _overlap_add(filtered)[inner] / envelope[inner]


def _overlap_add(frames: np.ndarray) -> np.ndarray:
    overlap = FFT_SIZE // HOP
    output = np.zeros((len(frames) + overlap - 1, HOP), np.float32)
    for shift in range(overlap):
        output[shift : shift + len(frames)] += frames[:, shift * HOP : (shift + 1) * HOP]
    return output.ravel()


def synthesize_noise(rng: np.random.Generator, response: np.ndarray) -> np.ndarray:
    """Return white noise filtered by a (frames, FREQUENCIES) response."""
    return apply_filter(rng.normal(size=len(response) * HOP), response)


def mix_sequence(sounds: list[np.ndarray], intervals: list[float]) -> np.ndarray:
    """Sum `sounds`. `intervals` holds the seconds from each onset to the next."""
    starts = (np.cumsum([0, *intervals[:-1]]) * RATE).astype(int)
    mixture = np.zeros(max(starts + [len(sound) for sound in sounds]))
    for start, sound in zip(starts, sounds, strict=True):
        mixture[start : start + len(sound)] += sound
    return mixture
