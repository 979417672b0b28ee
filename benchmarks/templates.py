"""Spectrogram cross-correlation, the usual way to search a recording with a few examples."""

from collections.abc import Sequence

import librosa
import numpy as np
from scipy.signal import fftconvolve, find_peaks

from audiofew.annotations import Event

FRAMES_PER_TEMPLATE, BAND_COUNT, MAX_HOP_SECONDS = 12, 32, 0.02
MIN_CORRELATION = 0.2
DYNAMIC_RANGE_DB = 70

type Audio = tuple[np.ndarray, int]


class TemplateMatcher:
    """Correlates each example's log-mel spectrogram, at a resolution that suits their length."""

    def __init__(
        self, label: str, examples: Sequence[Audio], band: tuple[float, float] | None = None
    ) -> None:
        self.label = label
        duration = np.median([len(waveform) / rate for waveform, rate in examples])
        self.hop_seconds = min(MAX_HOP_SECONDS, duration / FRAMES_PER_TEMPLATE)
        self.band = band or (0, min(rate for _, rate in examples) / 2)
        self.templates = [self._compute_spectrogram(*example)[0] for example in examples]

    def find_matches(self, waveform: np.ndarray, sample_rate: int, file: str = "") -> list[Event]:
        """Return the best match of each stretch, with its correlation in place of a probability."""
        spectrogram, hop_seconds = self._compute_spectrogram(waveform, sample_rate)
        spectrogram = np.maximum(spectrogram, np.median(spectrogram, axis=1, keepdims=True))
        matches = []
        for template in self.templates:
            if (length := template.shape[1]) <= spectrogram.shape[1]:
                scores = _correlate(spectrogram, template)
                peaks = find_peaks(scores, height=MIN_CORRELATION, distance=max(1, length // 2))[0]
                matches += [(float(scores[start]), start, start + length) for start in peaks]
        is_taken, events = np.zeros(spectrogram.shape[1], bool), []
        for score, start, stop in sorted(matches, reverse=True):
            if not is_taken[start:stop].any():
                is_taken[start:stop] = True
                events.append(
                    Event(file, start * hop_seconds, stop * hop_seconds, self.label, score)
                )
        return events

    def _compute_spectrogram(self, waveform: np.ndarray, rate: int) -> tuple[np.ndarray, float]:
        hop = max(1, round(self.hop_seconds * rate))
        size = 2 ** int(np.ceil(np.log2(max(16, 2 * hop))))
        low, high = self.band
        edges = librosa.mel_frequencies(BAND_COUNT + 2, fmin=low, fmax=high)
        distances = np.abs(np.fft.rfftfreq(size, 1 / rate) - edges[1:-1, None])
        widths = np.maximum((edges[2:] - edges[:-2]) / 2, rate / size)[:, None]
        padded = np.pad(waveform, (0, max(0, size - len(waveform))))
        power = np.abs(librosa.stft(padded, n_fft=size, hop_length=hop)) ** 2
        mel_power = (1 - distances / widths).clip(0).astype(np.float32) @ power
        decibels = librosa.power_to_db(mel_power, amin=1e-20, top_db=DYNAMIC_RANGE_DB)
        return decibels[:, : 1 + len(waveform) // hop], hop / rate


def _correlate(spectrogram: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Return the normalised cross-correlation at each start frame."""
    template, window = template - template.mean(), np.ones(template.shape[1])
    sums, squares = (
        np.convolve(values.sum(axis=0, dtype=float), window, "valid")
        for values in (spectrogram, spectrogram**2)
    )
    norms = np.sqrt(np.maximum(squares - sums**2 / template.size, 1e-3))
    products = fftconvolve(spectrogram, template[:, ::-1], "valid", axes=1).sum(axis=0)
    return products / norms / max(np.linalg.norm(template), 1e-6)
