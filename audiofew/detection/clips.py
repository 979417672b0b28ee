"""Writes detected events as clips for a person to check."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile

from audiofew.annotations import Event
from audiofew.annotations.labels import encode_file_name
from audiofew.annotations.scoring import group_by_label
from audiofew.audio.reader import Clip, read_native_audio
from audiofew.errors import InputError
from audiofew.utils.filesystem import write_atomically

CLIPS_PER_KIND = 5
MAX_CLIP_SECONDS = 30.0
MAX_STEM_LENGTH = 60
MIN_PADDING_SECONDS, MAX_PADDING_SECONDS = 0.25, 1.0


def check_clip_directory(directory: Path) -> None:
    if directory.is_file() or any(directory.glob("[!.]*")):
        raise InputError(
            f"clips={directory} holds files. Choose a new or empty directory.", parameter="clips"
        )


def write_review_clips(events: Sequence[Event], directory: Path, threshold: float) -> int:
    """Write each class's most probable events, and those nearest `threshold`. Return the count."""
    clip_count = 0
    for label, members in group_by_label(events).items():
        members.sort(key=lambda event: -event.probability)
        accepted_count = sum(event.probability >= threshold for event in members)
        best_count = min(CLIPS_PER_KIND, (accepted_count + 1) // 2)
        doubtful = sorted(members[best_count:], key=lambda e: abs(e.probability - threshold))
        selections = {"best": members[:best_count], "doubtful": doubtful[:CLIPS_PER_KIND]}
        for kind, selection in selections.items():
            for rank, event in enumerate(selection, start=1):
                path, end = Path(event.file), min(event.end, event.start + MAX_CLIP_SECONDS)
                waveform, sample_rate = read_native_audio(
                    Clip(path, event.start, end), event.channel
                )
                stem = encode_file_name(path.stem[:MAX_STEM_LENGTH])
                name = f"{kind}{rank}_p{event.probability:.2f}_{stem}_{event.start:.2f}s.wav"
                write_wav(directory / encode_file_name(label) / name, waveform, sample_rate)
                clip_count += 1
    return clip_count


def get_padded_interval(event: Event) -> tuple[float, float]:
    """Return the event's start and end with about its own duration of context on each side."""
    padding = min(max(event.end - event.start, MIN_PADDING_SECONDS), MAX_PADDING_SECONDS)
    return max(0.0, event.start - padding), event.end + padding


def write_wav(path: Path, waveform: np.ndarray, sample_rate: int) -> None:
    content = io.BytesIO()
    soundfile.write(content, waveform, sample_rate, "FLOAT", format="WAV")
    write_atomically(path, content.getvalue())
