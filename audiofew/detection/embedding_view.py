"""Presents a stretch of audio to an embedder, whatever the class's band and time scale."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from audiofew.detection.config import ProposalConfig
from audiofew.dsp.band_power import get_fast_size
from audiofew.dsp.buffer import StreamBuffer
from audiofew.dsp.denoising import subtract_noise
from audiofew.embedding.base import Embedder
from audiofew.utils.concurrency import map_in_threads

MIN_PARALLEL_COUNT = 4  # fewer events are not worth starting threads

# In seconds as the embedder receives them.
MAX_SECONDS = 3.0
MIN_ACCELERATED_SECONDS = 0.5
MIN_BAND_FRACTION = 1 / 64  # a class below this fraction of the embedder's band is played faster

type Window = tuple[float, float]


class EmbeddingView(NamedTuple):
    """A band-pass filter and a change of speed.

    Attributes:
        low: The lower bound of the pass band in Hz.
        high: The upper bound.
        slowdown: The factor by which durations grow and frequencies fall.
        padding: The seconds added on each side of an event, after the change of speed. Windows snap
            to multiples of it, so that candidates of several classes often share one.
        lead: The seconds before a window from which its noise is estimated and subtracted.
    """

    low: float
    high: float
    slowdown: float
    padding: float = 1 / 32
    lead: float = 0.0

    @classmethod
    def choose(
        cls,
        band: tuple[float, float] | None,
        top: float,
        duration: float,
        embedder_rate: int,
        config: ProposalConfig,
    ) -> Self:
        """Choose the view of a class whose sound reaches up to `top` Hz for `duration` seconds."""
        slowdown = top / (embedder_rate / 2)
        if slowdown > 1:
            slowdown = 2 ** (math.ceil(2 * math.log2(slowdown)) / 2)
        else:
            slowdown = min(1, max(slowdown / MIN_BAND_FRACTION, MIN_ACCELERATED_SECONDS / duration))
            slowdown = 2.0 ** math.ceil(math.log2(slowdown))
        low, high = band or (0.0, math.inf)
        return cls(
            low,
            min(high, slowdown * embedder_rate / 2),
            slowdown,
            config.padding_seconds,
            config.lead_seconds,
        )

    @property
    def max_padding_seconds(self) -> float:
        return (1.5 * self.padding + self.lead) / self.slowdown

    def get_window(self, start: float, end: float) -> Window:
        """Return the seconds of audio that represent the event from `start` to `end`."""
        half_width = min((end - start) * self.slowdown / 2 + self.padding, MAX_SECONDS / 2)
        center = (start + end) * self.slowdown / 2
        first, last = (round((center + sign * half_width) / self.padding) for sign in (-1, 1))
        return first * self.padding / self.slowdown, last * self.padding / self.slowdown

    def render(self, waveform: np.ndarray, sample_rate: float, output_rate: int) -> np.ndarray:
        """Filter, slow down and resample `waveform`, in one pair of FFTs."""
        ratio = self.slowdown * output_rate / sample_rate
        size = get_fast_size(len(waveform))
        # Rounding to a fast size changes the pitch by under one percent.
        output_size = get_fast_size(0.995 * size * ratio)
        spectrum = self._compute_pass_band(waveform, sample_rate, size)
        output = np.fft.irfft(spectrum, output_size, norm="ortho")
        return output[: math.ceil(len(waveform) * output_size / size)]

    def filter_rendered(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        """Limit audio that is already at the embedder's speed to the view's band."""
        if self.low == 0 and self.high >= self.slowdown * sample_rate / 2:
            return waveform
        size = get_fast_size(len(waveform))
        spectrum = self._compute_pass_band(waveform, sample_rate * self.slowdown, size)
        return np.fft.irfft(spectrum, size, norm="ortho")[: len(waveform)]

    def _compute_pass_band(self, waveform: np.ndarray, sample_rate: float, size: int) -> np.ndarray:
        spectrum = np.fft.rfft(waveform - waveform.mean(), size, norm="ortho")
        spectrum[: math.ceil(self.low * size / sample_rate)] = 0
        return spectrum[: int(self.high * size / sample_rate) + 1]

    def render_window(
        self, samples: StreamBuffer, sample_rate: int, window: Window, output_rate: int
    ) -> np.ndarray:
        """Render what `samples` holds of a window from `get_window`."""
        first, last = (round(time * sample_rate) for time in window)
        first = max(0, min(first, samples.stop - 1))
        lead_size = min(first, round(self.lead / self.slowdown * sample_rate))
        waveform = samples.get(first - lead_size, max(last, first + 1))
        rendered = self.render(waveform, sample_rate, output_rate)
        return subtract_noise(rendered, lead_size * len(rendered) // len(waveform))


class EventEmbedder:
    """Embeds events of one stream, and each distinct window only once until `clear_cache`."""

    def __init__(self, embedder: Embedder | None, samples: StreamBuffer, sample_rate: int) -> None:
        self._embedder, self._samples, self._sample_rate = embedder, samples, sample_rate
        self._cache: dict[tuple[EmbeddingView, Window], np.ndarray] = {}

    def embed_events(self, view: EmbeddingView | None, times: np.ndarray) -> np.ndarray:
        """Map (events, 2) seconds to (events, dimension). Without a view the dimension is 0."""
        if view is None:
            return np.empty((len(times), 0), np.float32)
        self.prefetch([(view, times)])
        return np.stack([self._cache[view, view.get_window(*event)] for event in times.tolist()])

    def prefetch(self, requests: Iterable[tuple[EmbeddingView | None, np.ndarray]]) -> None:
        """Embed the events of several classes in parallel."""
        keys = {
            (view, view.get_window(*event))
            for view, times in requests
            if view
            for event in times.tolist()
        }
        missing = list(keys - self._cache.keys())
        apply = map_in_threads if len(missing) >= MIN_PARALLEL_COUNT else map
        self._cache.update(zip(missing, apply(self._embed_window, missing), strict=True))

    def _embed_window(self, key: tuple[EmbeddingView, Window]) -> np.ndarray:
        assert self._embedder is not None, "the model was fitted with an embedder"
        (view, window), rate = key, self._embedder.sample_rate
        waveform = view.render_window(self._samples, self._sample_rate, window, rate)
        return self._embedder.embed_waveform(waveform, rate)

    def clear_cache(self) -> None:
        self._cache.clear()
