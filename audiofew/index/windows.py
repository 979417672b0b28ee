"""Embeds audio as windows that overlap by half."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from audiofew.audio.reader import resample
from audiofew.detection.embedding_view import EmbeddingView
from audiofew.dsp.arrays import normalize_rows
from audiofew.dsp.buffer import StreamBuffer
from audiofew.embedding.base import Embedder
from audiofew.embedding.chain_embedders import SpectrogramEmbedder
from audiofew.index.views import VIEW_RATIO, count_views, get_view_limits, measure_activity

SHARED_HOP_SECONDS = 1.0  # rounded down to whole frames of the encoder
SEPARATE_HOP_SECONDS = 1.5  # for an embedder that cannot share frames between windows
WINDOWS_PER_BLOCK = 24
MIN_ACTIVE_SHARE = 0.3  # of a window's foreground energy, for an upper view to be embedded
MIN_QUERY_SHARE = 0.01
MIN_AMPLITUDE = 1e-6  # below it a window is digital silence, and is left out

WINDOW_DTYPE = np.dtype([("position", "<u4"), ("scale", "<f4"), ("view", "u1")])
"""`position` counts the view's hops from the file's start. `scale` normalises the int8 vector."""


class Rows(NamedTuple):
    """Windows of `WINDOW_DTYPE`, and their (windows, dimension) int8 vectors."""

    windows: np.ndarray
    vectors: np.ndarray

    @classmethod
    def quantize(
        cls, embeddings: np.ndarray, positions: np.ndarray, view: int | np.ndarray
    ) -> Self:
        peaks = np.abs(embeddings).max(axis=1, keepdims=True).clip(1e-12)
        levels = np.rint(embeddings * (127 / peaks))
        windows = np.empty(len(embeddings), WINDOW_DTYPE)
        windows["position"], windows["view"] = positions, view
        windows["scale"] = 1 / np.linalg.norm(levels, axis=1).clip(1)
        return cls(windows, levels.astype(np.int8))

    @classmethod
    def concatenate(cls, parts: Iterable[Self], dimension: int) -> Self:
        empty = cls(np.empty(0, WINDOW_DTYPE), np.empty((0, dimension), np.int8))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def select(self, selection: np.ndarray | slice) -> Self:
        return type(self)(self.windows[selection], self.vectors[selection])

    def dequantize(self) -> np.ndarray:
        """Return the float32 unit vectors."""
        return self.vectors * self.windows["scale"][:, None]


def choose_hop_seconds(embedder: Embedder) -> float:
    if not isinstance(embedder, SpectrogramEmbedder):
        return SEPARATE_HOP_SECONDS
    frame_seconds = _get_frame_seconds(embedder)
    return max(1, int(SHARED_HOP_SECONDS / frame_seconds)) * frame_seconds


def _get_frame_seconds(embedder: SpectrogramEmbedder) -> float:
    return embedder.network.config.stride * embedder.mel.hop / embedder.mel.sample_rate


class WindowEmbedder:
    """Embeds windows of two hops.

    Args:
        has_upper_views: Whether to cover the frequencies above the embedder's range.
    """

    def __init__(self, embedder: Embedder, hop_seconds: float, has_upper_views: bool) -> None:
        self.embedder, self.hop_seconds = embedder, hop_seconds
        self.has_upper_views = has_upper_views

    def embed_stream(
        self, chunks: Iterable[np.ndarray], sample_rate: int, map_blocks: Callable = map
    ) -> Rows:
        """Embed one recording. `map_blocks` may process its blocks in parallel."""
        blocks = self._split_blocks(chunks, sample_rate)
        results = map_blocks(lambda block: self._embed_block(sample_rate, *block), blocks)
        parts = (part for block_parts in results for part in block_parts)
        return Rows.concatenate(parts, self.embedder.dimension)

    def choose_view(self, waveform: np.ndarray, sample_rate: int, start: float, end: float) -> int:
        """Return the view of the sound from `start` to `end` seconds, or in doubt view 0."""
        if self._count_views(sample_rate) == 1:
            return 0
        activity = measure_activity(waveform, sample_rate, self.embedder.sample_rate)
        (shares,) = activity.get_shares(np.array([start]), np.array([end]))
        is_clear = MIN_ACTIVE_SHARE * shares.max() > max(shares[0], MIN_QUERY_SHARE)
        return int(shares.argmax()) if is_clear else 0

    def get_frequency_view(self, frequency: float, sample_rate: int) -> int:
        limits = get_view_limits(self._count_views(sample_rate), self.embedder.sample_rate)
        return int(limits[:-1].searchsorted(frequency))

    def embed_span(self, waveform: np.ndarray, sample_rate: int, view: int) -> np.ndarray:
        """Return the (windows, dimension) embeddings that cover `waveform` in `view`."""
        count = self._count_windows(len(waveform) / sample_rate, view)
        return self._embed_rendered(self._render(waveform, sample_rate, view), count)

    def _count_views(self, sample_rate: int) -> int:
        return count_views(sample_rate, self.embedder.sample_rate) if self.has_upper_views else 1

    def _count_windows(self, seconds: float, view: int) -> int:
        hop_count = seconds * VIEW_RATIO**view / self.hop_seconds
        return max(1, math.ceil(hop_count - 1.01))  # the last window may be shorter

    def _split_blocks(
        self, chunks: Iterable[np.ndarray], sample_rate: int
    ) -> Iterator[tuple[np.ndarray, int, bool]]:
        """Yield the samples of each block, its first window's position, and whether it is the last."""
        hop_size, position = self.hop_seconds * sample_rate, 0
        buffer = StreamBuffer(np.empty(0, np.float32))
        pending: list[np.ndarray] = []
        sample_count = 0
        for chunk in chunks:
            pending.append(chunk)
            sample_count += len(chunk)
            while sample_count > (stop := round((position + WINDOWS_PER_BLOCK + 1) * hop_size)):
                buffer.rows, pending = np.concatenate([buffer.rows, *pending]), []
                yield buffer.get(buffer.start, stop), position, False
                position += WINDOWS_PER_BLOCK
                buffer.discard_before(round(position * hop_size))
        yield np.concatenate([buffer.rows, *pending]), position, True

    def _embed_block(
        self, sample_rate: int, waveform: np.ndarray, first_position: int, is_last: bool
    ) -> list[Rows]:
        count = self._count_windows(len(waveform) / sample_rate, 0)
        windows = (waveform[round(i * self.hop_seconds * sample_rate) :] for i in range(count))
        window_size = round(2 * self.hop_seconds * sample_rate)
        is_audible = np.array([_is_audible(window[:window_size]) for window in windows])
        if not is_audible.any():
            return []
        positions = first_position + np.arange(count)
        rows = Rows.quantize(self.embed_span(waveform, sample_rate, 0), positions, 0)
        upper_rows = self._embed_upper_views(waveform, first_position, is_last, sample_rate)
        return [rows.select(is_audible), *upper_rows]

    def _embed_upper_views(
        self, waveform: np.ndarray, first_position: int, is_last: bool, sample_rate: int
    ) -> Iterator[Rows]:
        if (view_count := self._count_views(sample_rate)) == 1:
            return
        activity = measure_activity(waveform, sample_rate, self.embedder.sample_rate)
        for view in range(1, view_count):
            slowdown = VIEW_RATIO**view
            hop_seconds = self.hop_seconds / slowdown
            count = WINDOWS_PER_BLOCK * slowdown
            if is_last:
                count = self._count_windows(len(waveform) / sample_rate, view)
            starts = np.arange(count) * hop_seconds
            shares = activity.get_shares(starts, starts + 2 * hop_seconds)[:, view]
            for run in _split_runs(np.flatnonzero(shares >= MIN_ACTIVE_SHARE)):
                first, stop = (round(i * hop_seconds * sample_rate) for i in (run[0], run[-1] + 2))
                rendered = self._render(waveform[first:stop], sample_rate, view)
                embeddings = self._embed_rendered(rendered, len(run))
                yield Rows.quantize(embeddings, first_position * slowdown + run, view)

    def _render(self, waveform: np.ndarray, sample_rate: int, view: int) -> np.ndarray:
        rate = self.embedder.sample_rate
        if not view:
            return resample(waveform - waveform.mean(), sample_rate, rate)
        slowdown = VIEW_RATIO**view
        high = slowdown * rate / 2
        return EmbeddingView(high / VIEW_RATIO, high, slowdown).render(waveform, sample_rate, rate)

    def _embed_rendered(self, waveform: np.ndarray, window_count: int) -> np.ndarray:
        if isinstance(self.embedder, SpectrogramEmbedder):
            return self._embed_with_shared_frames(self.embedder, waveform, window_count)
        rate = self.embedder.sample_rate
        hop_size = round(self.hop_seconds * rate)
        firsts = np.minimum(np.arange(window_count) * hop_size, len(waveform) - 1)
        return self.embedder.embed([waveform[i : i + 2 * hop_size] for i in firsts], rate)

    def _embed_with_shared_frames(
        self, embedder: SpectrogramEmbedder, waveform: np.ndarray, window_count: int
    ) -> np.ndarray:
        stride = embedder.network.config.stride
        hop = round(self.hop_seconds / _get_frame_seconds(embedder))  # in the encoder's frames
        power = embedder.select_band(embedder.spectrogram.compute_power(waveform))
        min_frame_count = max(2, (window_count - 1) * hop + 1)
        frame_count = np.clip(power.shape[-1] // stride, min_frame_count, (window_count + 1) * hop)
        missing_count = max(0, frame_count * stride - power.shape[-1])
        power = np.pad(power[..., : frame_count * stride], ((0, 0), (0, 0), (0, missing_count)))

        # A clip is scaled by its loudest frame. Shared frames get a gain that follows each window's.
        totals = power.sum(axis=1)
        padded = np.pad(totals, ((0, 0), (0, (window_count + 1) * hop * stride - totals.shape[1])))
        peaks = sliding_window_view(padded, 2 * hop * stride, axis=1)[:, :: hop * stride].max(-1).T
        levels = np.log(peaks.sum(axis=1).clip(1e-30))
        hop_levels = np.maximum(np.append(levels, levels[-1]), np.append(levels[0], levels))
        centers = (np.arange(window_count + 1) + 0.5) * hop * stride
        frame_peaks = np.exp(np.interp(np.arange(totals.shape[1]), centers, hop_levels))
        frames = embedder.encode_frames(embedder.normalize_power(power, frame_peaks.astype("f4")))

        *full, last = [frames[..., i * hop : (i + 2) * hop] for i in range(window_count)]
        embeddings = [embedder.pool_frames(np.concatenate(full), peaks[:-1])] if full else []
        embeddings.append(embedder.pool_frames(np.ascontiguousarray(last), peaks[-1:]))
        return normalize_rows(np.concatenate(embeddings))


def _is_audible(waveform: np.ndarray) -> bool:
    return bool(np.ptp(waveform[:100]) > MIN_AMPLITUDE or np.ptp(waveform) > MIN_AMPLITUDE)


def _split_runs(positions: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the consecutive runs of sorted `positions`, in pieces of at most one block."""
    for run in np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1):
        for first in range(0, len(run), WINDOWS_PER_BLOCK):
            yield run[first : first + WINDOWS_PER_BLOCK]
