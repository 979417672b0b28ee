"""Renders a time range of a recording as spectrogram pixels, or as audio for a browser."""

import io
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from audiofew.audio.reader import Clip, read_clip, resample
from audiofew.errors import InputError
from audiofew.web.library import AudioFormat

MAX_SAMPLE_COUNT = 2**25  # per request
MIN_FFT_SIZE, MAX_FFT_SIZE = 32, 16384
SAMPLES_PER_PASS = 2**18
MIN_DECIBELS, LEVELS_PER_DECIBEL = -130, 1.6
PLAYBACK_RATE, MAX_PLAYBACK_SECONDS = 48_000, 120
PLAYBACK_PEAK, MAX_PLAYBACK_GAIN = 0.7, 100


class Viewport(NamedTuple):
    """The seconds and Hz that an image spans, and its size in pixels."""

    start: float
    end: float
    low: float
    high: float
    width: int
    height: int


def render_spectrogram(file: str, audio_format: AudioFormat, view: Viewport) -> bytes:
    """Return one byte of level per pixel, by rows from the highest frequency.

    A pixel holds the maximum of the frames and bins in it, so that a short call stays visible at
    any zoom. Pixels beyond the recording's end or its Nyquist frequency are zero.
    """
    if view.low >= view.high:
        raise InputError(f"low={view.low:g} must be below high={view.high:g}.")
    sample_rate = audio_format.sample_rate
    column_size = (view.end - view.start) * sample_rate / view.width
    row_hertz = (view.high - view.low) / view.height
    samples = _read_padded(file, audio_format, view.start, view.end, MAX_FFT_SIZE)
    fft_size = _choose_fft_size(column_size, sample_rate / row_hertz)

    frames_per_column = math.ceil(2 * column_size / fft_size)
    centers = (np.arange(view.width * frames_per_column) + 0.5) * column_size / frames_per_column
    offsets = (centers + MAX_FFT_SIZE - fft_size / 2).astype(int).reshape(view.width, -1)
    frames = sliding_window_view(samples, fft_size)
    window = np.hanning(fft_size).astype(np.float32)
    window /= np.linalg.norm(window)  # noise then has the same level at every FFT size
    pass_count = min(view.width, math.ceil(offsets.size * fft_size / SAMPLES_PER_PASS))
    passes = (scipy.fft.rfft(frames[part] * window) for part in np.array_split(offsets, pass_count))
    magnitudes = np.concatenate([np.abs(spectra).max(axis=1) for spectra in passes])

    edges = np.linspace(view.low, view.high, view.height + 1) * fft_size / sample_rate
    decibels = 20 * np.log10(_resample_bins(magnitudes, edges) + 1e-9)
    levels = ((decibels - MIN_DECIBELS) * LEVELS_PER_DECIBEL).clip(0, 255).astype(np.uint8)
    return levels.T[::-1].tobytes()


def render_audio(
    file: str, audio_format: AudioFormat, start: float, end: float, slowdown: float
) -> bytes:
    """Return a normalised WAV file that lasts `slowdown` times as long, and is lower by as much."""
    if (end - start) * slowdown > MAX_PLAYBACK_SECONDS:
        raise InputError(f"At most {MAX_PLAYBACK_SECONDS} s can be played per request.")
    samples = _read_padded(file, audio_format, start, end, 0)
    samples = resample(samples - samples.mean(), audio_format.sample_rate / slowdown, PLAYBACK_RATE)
    gain = PLAYBACK_PEAK / max(np.abs(samples).max(), PLAYBACK_PEAK / MAX_PLAYBACK_GAIN)
    content = io.BytesIO()
    soundfile.write(content, samples * gain, PLAYBACK_RATE, "PCM_16", format="WAV")
    return content.getvalue()


def _choose_fft_size(column_size: float, full_row_count: float) -> int:
    """Return the power of two that blurs about equally many pixels in time and in frequency."""
    size = 2 ** round(math.log2(1.5 * math.sqrt(column_size * full_row_count)))
    return min(MAX_FFT_SIZE, max(MIN_FFT_SIZE, size))


def _resample_bins(magnitudes: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return a value for each row between `edges`, which are fractional indices of bins."""
    last_bin = magnitudes.shape[1] - 1
    centers = (edges[:-1] + edges[1:]) / 2
    if edges[1] - edges[0] > 1:
        rows = np.maximum.reduceat(magnitudes, edges.round().clip(0, last_bin).astype(int), axis=1)
        return rows[:, :-1] * (centers <= last_bin)
    lower = centers.clip(0, last_bin - 1).astype(int)
    weights = (centers - lower).clip(0, 1)
    rows = magnitudes[:, lower] * (1 - weights) + magnitudes[:, lower + 1] * weights
    return rows * (centers <= last_bin)


def _read_padded(
    file: str, audio_format: AudioFormat, start: float, end: float, margin: int
) -> np.ndarray:
    """Return the samples with `margin` more on each side, and zeros outside the recording."""
    seconds, sample_rate = audio_format
    if not 0 < (end - start) * sample_rate <= MAX_SAMPLE_COUNT or start >= seconds:
        raise InputError(
            f"start={start:g} and end={end:g} are invalid: they must rise, begin within the "
            f"recording, and span at most {MAX_SAMPLE_COUNT / sample_rate:,.0f} s."
        )
    first, stop = math.floor(start * sample_rate) - margin, math.ceil(end * sample_rate) + margin
    clip = Clip(Path(file), max(0, first) / sample_rate, min(seconds, stop / sample_rate))
    waveform = read_clip(clip).waveform
    leading_count = max(0, -first)
    trailing_count = max(0, stop - first - leading_count - len(waveform))
    return np.pad(waveform, (leading_count, trailing_count))
