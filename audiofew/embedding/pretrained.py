"""The embedder around a pretrained ONNX or LiteRT model."""

import copy
import hashlib
import math
import threading
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from audiofew.audio.reader import resample
from audiofew.dsp.arrays import normalize_rows
from audiofew.dsp.band_power import get_fast_size
from audiofew.dsp.trimming import trim_silence
from audiofew.embedding import clap, whisper
from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.runtimes import EXTRA, RunModel, load_model, require_runtime
from audiofew.utils.cache import read_cached_bytes, write_cached_bytes
from audiofew.utils.concurrency import map_in_threads
from audiofew.utils.dependencies import require_modules
from audiofew.utils.hashing import hash_json
from audiofew.utils.tensor_file import Arrays, Header, report_corruption
from audiofew.version import __version__

CLAP, WHISPER, PERCH, WAVEFORM = "clap", "whisper", "perch", "waveform"
PERCH_PEAK = 0.25
MAX_WINDOW_SIZE = 2**24
# A band that ends above the first frequency is slowed down, until it ends at the second.
MAX_AUDIBLE_FREQUENCY, MAX_USED_FREQUENCY = 24000, 14000
GENERIC_CLIP_COUNT, GENERIC_CLIP_SECONDS = 32, 3
MODEL_ARRAY = "pretrained/model"


@dataclass(frozen=True)
class PretrainedConfig:
    """How a model is fed.

    Attributes:
        frontend: Selects the preprocessing. With `WAVEFORM` and `PERCH`, the input is samples.
        window_size: The samples per run. The embeddings of a longer clip's windows are averaged.
        input_rank: The axes of an input of samples. All but the last have length 1.
    """

    name: str
    licence: str
    runtime: str
    frontend: str
    sample_rate: int
    window_size: int
    input_rank: int = 2
    dimension: int = 0


class _LazyModel:
    """Loads a model when it first runs. The embedders for all bands share it."""

    def __init__(self, config: PretrainedConfig, data: bytes) -> None:
        self.data, self._runtime, self._name = data, config.runtime, f"The encoder {config.name}"
        self._run_model: RunModel | None = None
        self._lock = threading.Lock()

    def run(self, inputs: np.ndarray) -> np.ndarray:
        with self._lock:
            if self._run_model is None:
                require_runtime(self._runtime, self._name)
                with report_corruption(self._name):
                    self._run_model = load_model(self._runtime, self.data)
        with report_corruption(self._name):
            try:
                return self._run_model(inputs)
            except Exception as error:  # the runtimes' exceptions share no other base class
                raise ValueError(str(error)) from error


class PretrainedEmbedder(Embedder):
    """Averages a model's output over a clip's windows, and over all axes but the last.

    Attributes:
        band: The frequencies that the model receives, or None for all that it can.
    """

    is_band_selective = True

    def __init__(self, config: PretrainedConfig, model: bytes) -> None:
        if not 0 < config.window_size <= MAX_WINDOW_SIZE or config.sample_rate <= 0:
            raise ValueError(
                f"its window is {config.window_size} samples at {config.sample_rate} Hz"
            )
        self.config, self._model = config, _LazyModel(config, model)
        self.name, self.licence, self.sample_rate = config.name, config.licence, config.sample_rate
        self.band: Band | None = None
        if not config.dimension:
            probe = np.sin(np.arange(min(config.sample_rate, config.window_size), dtype=np.float32))
            self.config = replace(config, dimension=len(self._embed_window(probe)))
        self.dimension = self.config.dimension

    def with_band(self, band: Band) -> Self:
        limited = copy.copy(self)
        limited.band = band
        return limited

    def embed_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        windows = self._split_windows(self._prepare_waveform(waveform, sample_rate))
        return normalize_rows(np.mean([self._embed_window(window) for window in windows], axis=0))

    def compute_center(self) -> np.ndarray:
        """Return the mean embedding of a fixed set of generated sounds. It is cached on disk."""
        digest = hashlib.sha256(self._model.data).hexdigest()
        key = hash_json([asdict(self.config), digest, __version__])
        if cached := read_cached_bytes("centers", key):
            return np.frombuffer(cached, np.float32)
        require_modules(f"The encoder {self.name}", "scipy", extra=EXTRA)
        from audiofew.datasets.procedural import RATE, synthesize_clip

        def embed_clip(class_index: int) -> np.ndarray:
            clip = synthesize_clip(class_index, 0)[: GENERIC_CLIP_SECONDS * RATE]
            return self.embed_waveform(clip, RATE)

        center = np.mean(list(map_in_threads(embed_clip, range(GENERIC_CLIP_COUNT))), axis=0)
        write_cached_bytes("centers", key, center.tobytes())
        return center

    def to_state(self) -> tuple[Header, Arrays]:
        model = np.frombuffer(self._model.data, np.uint8)
        return {"pretrained": asdict(self.config)}, {MODEL_ARRAY: model}

    def _prepare_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the trimmed band of `waveform` at the model's rate, with a peak of 1."""
        waveform, _ = trim_silence(np.asarray(waveform, np.float32))
        slowdown = 1.0
        if band := self.band:
            waveform = _filter_band(waveform, sample_rate, band)
            max_frequency = min(self.sample_rate / 2, MAX_USED_FREQUENCY)
            if (
                band.high > max(MAX_AUDIBLE_FREQUENCY, self.sample_rate / 2)
                or band.low > 0.9 * max_frequency
            ):
                slowdown = max(1.0, band.high / max_frequency)
        waveform = resample(waveform, sample_rate / slowdown, self.sample_rate)
        return waveform / max(np.abs(waveform).max(), np.float32(1e-3))

    def _split_windows(self, waveform: np.ndarray) -> list[np.ndarray]:
        """Return the fewest evenly spaced windows that cover `waveform`, or nearly all of it."""
        size = self.config.window_size
        count = max(1, math.ceil(len(waveform) / size - 0.05))
        starts = np.linspace(0, max(0, len(waveform) - size), count).astype(int)
        return [waveform[start : start + size] for start in starts]

    def _embed_window(self, window: np.ndarray) -> np.ndarray:
        outputs = self._model.run(self._compute_inputs(window)).astype(np.float32, copy=False)
        embedding = outputs.reshape(-1, outputs.shape[-1]).mean(axis=0)
        return np.nan_to_num(embedding, posinf=0, neginf=0)  # a model may divide by a silent level

    def _compute_inputs(self, window: np.ndarray) -> np.ndarray:
        config = self.config
        if config.frontend == CLAP:
            return clap.compute_features(window, config.window_size)
        if config.frontend == WHISPER:
            return whisper.compute_features(window)
        window = np.pad(window, (0, config.window_size - len(window)))
        if config.frontend == PERCH:
            window = window - window.mean()
            window *= PERCH_PEAK / max(np.abs(window).max(), 1e-12)
        return window.reshape(*[1] * (config.input_rank - 1), -1)


def _filter_band(waveform: np.ndarray, sample_rate: int, band: Band) -> np.ndarray:
    """Remove the frequencies outside `band`, with a resampler's roll-off at each edge."""
    if band.low == 0 and band.high > sample_rate / 2:
        return waveform
    size = get_fast_size(len(waveform) + sample_rate // 50)
    frequencies = np.fft.rfftfreq(size, 1 / sample_rate)
    edges = 0.8 * band.low - 1, band.low, 0.88 * band.high, 0.94 * band.high
    gains = (
        np.sin(np.pi / 2 * np.interp(frequencies, np.maximum.accumulate(edges), [0, 1, 1, 0])) ** 2
    )
    return np.fft.irfft(np.fft.rfft(waveform, size) * gains.astype(np.float32), size)[
        : len(waveform)
    ]
