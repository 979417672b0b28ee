"""Generated sounds, for trying the product without a download."""

from pathlib import Path

import numpy as np
import soundfile

from audiofew.audio.mixing import mix_background
from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, Row
from audiofew.errors import InputError
from audiofew.utils.cache import get_writable_cache_directory
from audiofew.utils.filesystem import build_directory, get_cache_directory
from audiofew.utils.progress import track_progress

VERSION = 1  # increment when `generate_clip` changes
RATE = 16000
CLIPS_PER_SOURCE = 2
FOLD_COUNT = 5
MIN_SECONDS = 0.05


def generate_clip(
    class_index: int, clip_index: int, seconds: float = 2.0, rate: int = RATE
) -> np.ndarray:
    """Return one clip of a class: a train of gliding, partly noisy notes over coloured noise.

    A class fixes the pitch, glide, vibrato, timbre and rhythm approximately. Each clip jitters them,
    and has its own onset, level and background, so that no single cue separates the classes.
    """
    class_rng = np.random.default_rng([VERSION, class_index])
    clip_rng = np.random.default_rng([VERSION, class_index, clip_index])
    time = np.arange(round(seconds * rate)) / rate

    def draw_parameter(low: float, high: float, jitter_octaves: float) -> float:
        """Draw log-uniformly for the class, with log-normal jitter for the clip."""
        class_value = low * (high / low) ** class_rng.random()
        return float(class_value * 2 ** clip_rng.normal(0, jitter_octaves))

    note_phase = (time * draw_parameter(1.5, 9, 0.15) + clip_rng.random()) % 1
    duty_cycle = min(1, draw_parameter(0.3, 1, 0.15))
    skew = draw_parameter(0.3, 2, 0.2)
    envelope = np.sin(np.pi * np.minimum(note_phase / duty_cycle, 1) ** skew) ** 2
    octaves = np.log2(draw_parameter(0.4, 2.5, 0.15)) * note_phase
    vibrato_depth = draw_parameter(0.005, 0.15, 0.3)
    octaves += vibrato_depth * np.sin(2 * np.pi * draw_parameter(4, 30, 0.15) * time)
    pitch = draw_parameter(200, 2000, 0.25) * 2**octaves
    phase = (2 * np.pi * pitch.cumsum() / rate).astype(np.float32)
    stiffness = draw_parameter(1, 1.3, 0.01)
    tone = np.zeros(len(time))
    for ratio in np.arange(1, 7, dtype=np.float32) ** stiffness:
        amplitude = draw_parameter(0.1, 1, 0.5) / ratio
        tone += amplitude * np.sin(ratio * phase) * (ratio * pitch < rate / 2)
    noise = _generate_noise(clip_rng, len(time), rate, draw_parameter(300, 5000, 0.3), octaves=0.7)
    sound = mix_background(tone, noise, 20 * np.log10(draw_parameter(0.5, 20, 0.5))) * envelope
    sound *= np.abs(time / seconds - clip_rng.uniform(0.35, 0.65)) < clip_rng.uniform(0.25, 0.5)
    background = _generate_noise(
        clip_rng, len(time), rate, 100 * 40 ** clip_rng.random(), octaves=2
    )
    clip = mix_background(sound, background, clip_rng.uniform(0, 20))
    return (clip * clip_rng.uniform(0.1, 0.9) / np.abs(clip).max()).astype(np.float32)


def _generate_noise(
    rng: np.random.Generator, length: int, rate: int, center: float, octaves: float
) -> np.ndarray:
    """Return noise with a log-normal spectrum around `center` Hz."""
    distance = np.log2((np.fft.rfftfreq(length, 1 / rate) + 1) / center) / octaves
    return np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * np.exp(-(distance**2) / 2), length)


class Synthetic(Dataset):
    """Writes its clips on first use, by default into the cache, and is then read like any dataset."""

    name, label_prefix, version = "Synthetic", "sound", VERSION

    def __init__(
        self, root: Path | str | None = None, classes: int = 30, clips: int = 20, seconds: float = 2
    ) -> None:
        if min(classes, clips) < 1 or seconds < MIN_SECONDS:
            raise InputError(
                f"`classes` and `clips` must be positive, and `seconds` at least {MIN_SECONDS}.",
                parameter=["data.classes", "data.clips", "data.seconds"],
            )
        self.class_count, self.clip_count, self.clip_seconds = classes, clips, seconds
        directory_name = f"{self.name.lower()}-v{self.version}-{classes}x{clips}x{seconds:g}s"
        parent = Path(root).expanduser() if root else get_cache_directory()
        if not (root or self._is_complete(parent / directory_name)):
            parent = get_writable_cache_directory()
        super().__init__(parent / directory_name)

    def generate_waveform(self, class_index: int, clip_index: int) -> np.ndarray:
        return generate_clip(class_index, clip_index, self.clip_seconds)

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        return max(2, class_count // 6), max(2, class_count // 3)

    def manifest(self) -> Manifest:
        return self._list_rows(self.root)

    def prepare(self, may_download: bool = True) -> None:
        build_directory(self.root, self._write_clips, self._is_complete)

    def _list_rows(self, root: Path) -> Manifest:
        rows = []
        for class_index in range(self.class_count):
            label = f"{self.label_prefix}_{class_index:02}"
            for clip_index in range(self.clip_count):
                source_index = clip_index // CLIPS_PER_SOURCE
                source = f"{self.name.lower()}:{class_index}-{source_index}"
                fold = source_index % FOLD_COUNT + 1
                rows.append(Row(root / label / f"{clip_index:03}.wav", label, source, fold))
        return rows

    def _is_complete(self, root: Path) -> bool:
        return all(_is_whole_wav(row.path) for row in self._list_rows(root))

    def _write_clips(self, root: Path) -> None:
        rows = self._list_rows(root)
        for index, row in enumerate(track_progress(rows, "Generating sounds", len(rows))):
            row.path.parent.mkdir(exist_ok=True)
            soundfile.write(row.path, self.generate_waveform(*divmod(index, self.clip_count)), RATE)


def _is_whole_wav(path: Path) -> bool:
    """Return whether `path` exists and is as large as its RIFF header states."""
    try:
        with path.open("rb") as file:
            return int.from_bytes(file.read(8)[4:], "little") + 8 == path.stat().st_size
    except OSError:
        return False
