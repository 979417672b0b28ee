"""Lists the audio that a caller passes: files, directories and arrays."""

import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from audiofew.audio.reader import Clip, read_clip, to_waveform
from audiofew.audio.search import find_audio
from audiofew.embedding.base import Embedder
from audiofew.embedding.batching import split_batches
from audiofew.errors import InputError
from audiofew.utils.concurrency import get_worker_count, map_in_threads
from audiofew.utils.progress import track_progress

type Audio = Any
"""A file, a directory, an array of samples, an (array, sample rate) pair, or a list of those."""

MAX_CLIP_SECONDS = 30 * 60
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 1000, 1_000_000
TYPICAL_BYTES_PER_SECOND = 64_000

logger = logging.getLogger(__name__)


class SampleRateError(InputError):
    """Audio of some sample rate cannot be classified. The message does not name the file."""


class AudioInput(NamedTuple):
    """Audio that has not been decoded yet.

    Attributes:
        audio: A file, or a (samples, channels) array and its sample rate.
        error: Why it cannot be read, if listing it has shown that already.
    """

    name: str
    audio: Clip | tuple[np.ndarray, int]
    error: str = ""

    def read(self, channel: int | None) -> tuple[np.ndarray, int]:
        """Return the mono samples and their rate. A truncated file is read to the break."""
        if self.error:
            raise InputError(self.error)
        if isinstance(self.audio, Clip):
            decoded = read_clip(self.audio, channel, MAX_CLIP_SECONDS)
            waveform, sample_rate = decoded.waveform, decoded.sample_rate
            if decoded.warning:
                logger.warning(f"{self.name}: {decoded.warning}")
        else:
            waveform, sample_rate = to_waveform(self.audio[0], self.name, channel), self.audio[1]
        check_sample_rate(sample_rate, self.name)
        return waveform, sample_rate


def check_sample_rate(sample_rate: int, name: str) -> None:
    if not MIN_SAMPLE_RATE <= sample_rate <= MAX_SAMPLE_RATE:
        raise InputError(
            f"{name}: its sample rate is {sample_rate:,} Hz, but must be from {MIN_SAMPLE_RATE:,} "
            f"to {MAX_SAMPLE_RATE:,} Hz"
        )


def list_inputs(audio: Audio, sample_rate: int | None = None) -> list[AudioInput]:
    """List files, the audio files below directories, and arrays, each once and in order."""
    is_single = isinstance(audio, str | os.PathLike) or hasattr(audio, "shape") or _is_pair(audio)
    inputs = []
    for index, item in enumerate([audio] if is_single else audio):
        if isinstance(item, str | os.PathLike):
            inputs += _list_files(Path(item).expanduser())
        else:
            name = f"array {index}"
            inputs.append(AudioInput(name, _convert_array(item, sample_rate, name)))
    return list({audio_input.name: audio_input for audio_input in inputs}.values())


def map_waveforms[Result](
    function: Callable[[list[np.ndarray], int], Iterable[Result]],
    inputs: Sequence[AudioInput],
    channel: int | None,
) -> Iterator[Result | InputError]:
    """Yield each input's result, or the error that it caused, in order.

    Each core decodes and processes one batch at a time.

    Args:
        function: Maps waveforms and their common sample rate to one result each.
    """

    def process_batch(batch: list[AudioInput]) -> list[Result | InputError]:
        results: dict[int, Result | InputError] = {}
        waveforms_by_rate = defaultdict[int, dict[int, np.ndarray]](dict)
        for index, audio_input in enumerate(batch):
            try:
                waveform, sample_rate = audio_input.read(channel)
                waveforms_by_rate[sample_rate][index] = waveform
            except InputError as error:
                results[index] = error.with_traceback(None)  # its frames may hold samples
        for sample_rate, waveforms in waveforms_by_rate.items():
            try:
                outputs = function(list(waveforms.values()), sample_rate)
                results.update(zip(waveforms, outputs, strict=True))
            except SampleRateError as error:
                results |= {i: InputError(f"{batch[i].name}: {error}") for i in waveforms}
        return [results[index] for index in range(len(batch))]

    batches = split_batches(inputs, _estimate_seconds, get_worker_count())
    return itertools.chain.from_iterable(map_in_threads(process_batch, batches, prefetch=2))


def _estimate_seconds(audio_input: AudioInput) -> float:
    """Estimate a duration without opening the file."""
    if not isinstance(audio_input.audio, Clip):
        return len(audio_input.audio[0]) / audio_input.audio[1]
    try:
        return audio_input.audio.path.stat().st_size / TYPICAL_BYTES_PER_SECOND
    except OSError:  # reading it will report the cause
        return 0.0


def embed_inputs(
    embedder: Embedder, inputs: Sequence[AudioInput], channel: int | None
) -> tuple[np.ndarray, list[str | None]]:
    """Return the embeddings of the usable inputs, and for every input its error or None."""
    results = map_waveforms(embedder.embed, inputs, channel)
    embeddings = np.empty((len(inputs), embedder.dimension), np.float32)
    errors: list[str | None] = []
    row_count = 0
    for result in track_progress(results, f"Embedding {len(inputs):,} clip(s)", len(inputs)):
        if isinstance(result, InputError):
            errors.append(str(result))
        else:
            errors.append(None)
            embeddings[row_count] = result
            row_count += 1
    return embeddings[:row_count], errors


def _list_files(path: Path) -> list[AudioInput]:
    if not os.path.isdir(path):
        return [AudioInput(str(path), Clip(path))]
    failures = []

    def record_failure(failed_path: Path, message: str) -> None:
        failures.append(AudioInput(str(failed_path), Clip(failed_path), message))

    inputs = [AudioInput(str(file), Clip(file)) for file in find_audio(path, record_failure)]
    if not inputs and not failures:
        raise InputError(f"There is no audio in {path}.")
    return inputs + failures


def _is_pair(audio: Audio) -> bool:
    return isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | np.integer)


def _convert_array(audio: Audio, sample_rate: int | None, name: str) -> tuple[np.ndarray, int]:
    """Return float32 (samples, channels) and the sample rate. The longer axis is time."""
    values, sample_rate = audio if _is_pair(audio) else (audio, sample_rate)
    array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    if array.dtype.kind not in "fi" or array.ndim not in (1, 2):
        raise InputError(
            f"{name} must hold samples or (samples, channels), as floats or signed integers."
        )
    if not sample_rate:
        raise InputError(f"{name} needs its sample_rate.")
    samples = np.atleast_2d(array.astype(np.float32, copy=False))
    if array.dtype.kind == "i" and array.itemsize < 8:
        samples = samples / np.float32(np.iinfo(array.dtype).max + 1)
    is_channels_first = samples.shape[0] <= samples.shape[1] or not array.size
    return samples.T if is_channels_first else samples, int(sample_rate)
