"""An enrolled example: its audio, and the spectrogram that is embedded."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from audiofew.audio.reader import resample
from audiofew.dsp.resynthesis import synthesize_waveform
from audiofew.dsp.spectrogram import MelConfig, get_spectrogram
from audiofew.dsp.trimming import trim_silence
from audiofew.recognition.segments import Segment

BOUNDS_MARGIN = 1.1  # annotated frequency bounds are widened by this factor
NOISE_FLOOR_DIVISOR = 5  # a band's noise floor is its power at a fifth of the sorted frames


class ExampleAudio(NamedTuple):
    """The samples of an example, as indices into the recording that `segment` is cut from.

    Attributes:
        start: Its first sample; `stop` follows the last.
        context_start: The same with the context around an annotated mark; also `context_stop`.
        is_mark: Whether it is an annotated interval, as opposed to a whole clip or a piece.
        uncertain: The start and end in seconds of each uncertain annotation within the context.
    """

    segment: Segment
    start: int
    stop: int
    context_start: int
    context_stop: int
    is_mark: bool = False
    uncertain: tuple[tuple[float, float], ...] = ()


@dataclass(eq=False)
class Example:
    """One example of a class, or of the background.

    Attributes:
        label: None for background.
        digest: A hash of its content, which exact copies share.
        seconds: Its duration without the surrounding silence.
        audio: None if it comes from a format 1 recognizer, which stored only `power_root`.
        low: The annotated lower frequency bound in Hz; `high` is the upper one.
        source: Examples with the same source are not independent. It is not saved.
        source_key: A hash of the source that a table stated, which is saved.
        power_root: The fourth root of its spectrogram, which fits float16. Computed on demand.
    """

    name: str
    label: str | None
    digest: str
    sample_rate: int
    seconds: float
    audio: ExampleAudio | None
    low: float | None = None
    high: float | None = None
    source: str = ""
    source_key: str = ""
    power_root: np.ndarray | None = field(default=None, repr=False)

    @property
    def widened_bounds(self) -> tuple[float, float]:
        """The annotated bounds with their margin, or 0 and infinity."""
        return (self.low or 0) / BOUNDS_MARGIN, (self.high or np.inf) * BOUNDS_MARGIN

    def get_waveform(self, mel: MelConfig) -> np.ndarray:
        """Return its samples without context, estimated from the spectrogram if there are none."""
        if self.audio:
            return self.audio.segment.decode(self.audio.start, self.audio.stop)
        spectrogram = get_spectrogram(mel, self.sample_rate / 2)
        waveform = synthesize_waveform(self.get_power(mel), spectrogram)
        waveform = resample(waveform, spectrogram.sample_rate, self.sample_rate)
        return waveform[: max(1, round(self.seconds * self.sample_rate))]

    def get_power(self, mel: MelConfig) -> np.ndarray:
        """Return its (subbands, bands, frames) spectrogram, up to its Nyquist frequency."""
        if self.power_root is None:
            self.store_power(trim_silence(self.get_waveform(mel))[0], mel)
        assert self.power_root is not None
        return np.square(np.square(self.power_root, dtype=np.float32))

    def store_power(self, trimmed_waveform: np.ndarray, mel: MelConfig) -> None:
        """Compute `power_root`. Outside the annotated bounds only the noise floor is kept."""
        spectrogram = get_spectrogram(mel, self.sample_rate / 2)
        waveform = resample(trimmed_waveform, self.sample_rate, spectrogram.sample_rate)
        power = spectrogram.compute_power(waveform)
        low, high = self.widened_bounds
        is_outside = (spectrogram.band_centers < low) | (spectrogram.band_centers > high)
        outside = power[is_outside]
        rank = power.shape[-1] // NOISE_FLOOR_DIVISOR
        power[is_outside] = np.minimum(outside, np.partition(outside, rank)[:, rank, None])
        self.power_root = np.sqrt(np.sqrt(power)).astype(np.float16)


def sort_examples(examples: Sequence[Example]) -> list[Example]:
    """Return an order that does not depend on the given one, with exact copies counted once."""
    unique: dict[tuple[bool, str, str], Example] = {}
    for example in sorted(examples, key=_get_copy_priority):
        unique.setdefault((example.label is None, example.label or "", example.digest), example)
    return [unique[key] for key in sorted(unique)]


def _get_copy_priority(example: Example) -> tuple[str, str, int]:
    audio = example.audio
    return example.name, audio.segment.recording if audio else "", audio.start if audio else 0


def encode_labels(examples: Sequence[Example]) -> tuple[list[str], np.ndarray]:
    """Return the sorted class names and each example's class index. Background's index is last."""
    class_names = sorted({example.label for example in examples if example.label is not None})
    indices: dict[str | None, int] = {name: index for index, name in enumerate(class_names)}
    labels = [indices.get(example.label, len(class_names)) for example in examples]
    return class_names, np.array(labels, np.int64)


def encode_recordings(examples: Sequence[Example]) -> np.ndarray:
    """Return an index per example, which those of one recording or stated source share."""
    keys = [e.source_key or (e.audio.segment.recording if e.audio else e.digest) for e in examples]
    return np.unique(keys, return_inverse=True)[1].astype(np.int64)
