"""Mixes soundscapes with known events from real audio under `$AUDIOFEW_DATA`.

Each has three classes from `instruments/` or from `digits/`, with five clean examples each. Other
clips of those classes, and as many distractors, lie over one of `scenes/`. Distractors are `other`
sounds (ESC-50 and the other collection), or `near` ones (the rest of the same collection).
Development uses the first 15 clips of each class and the first 7 scenes; reports use the rest.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.annotations import Event
from audiofew.audio.mixing import compute_rms
from audiofew.audio.reader import read_audio
from audiofew.audio.search import find_audio
from audiofew.utils.filesystem import get_data_directory

SAMPLE_RATE, CLASS_COUNT, SHOT_COUNT, EVENT_COUNT = 16000, 3, 5, 21
COLLECTIONS = "instruments", "digits"
DEVELOPMENT_SEEDS, REPORT_SEEDS = range(16), range(1000, 1016)
MAX_EVENT_SECONDS, GAP_SECONDS = 4.0, (1.0, 5.0)
LEVEL_FRAME_SIZE, FADE_SIZE = 320, 160  # samples


class Soundscape(NamedTuple):
    examples: dict[str, list[np.ndarray]]
    waveform: np.ndarray
    events: list[Event]


def list_clips(collection: str, is_development: bool) -> dict[str, list[Path]]:
    selection = slice(15) if is_development else slice(15, None)
    directories = sorted(p for p in (get_data_directory() / collection).iterdir() if p.is_dir())
    return {directory.name: find_audio(directory)[selection] for directory in directories}


def list_scenes(is_development: bool) -> list[Path]:
    selection = slice(7) if is_development else slice(7, None)
    return find_audio(get_data_directory() / "scenes")[selection]


def read_event(path: Path) -> np.ndarray:
    """Return the part of a clip that is within 25 dB of its loudest 20 ms."""
    waveform = read_audio(path, SAMPLE_RATE)
    for _ in range(2):  # the cut at the maximum length may fall into a pause
        frames = waveform[: len(waveform) // LEVEL_FRAME_SIZE * LEVEL_FRAME_SIZE]
        levels = np.square(frames).reshape(-1, LEVEL_FRAME_SIZE).mean(axis=1)
        loud_frames = np.flatnonzero(levels >= levels.max() * 10**-2.5)
        waveform = waveform[
            loud_frames[0] * LEVEL_FRAME_SIZE : (loud_frames[-1] + 1) * LEVEL_FRAME_SIZE
        ]
        waveform = waveform[: int(MAX_EVENT_SECONDS * SAMPLE_RATE)]
    return waveform * np.minimum(1, np.arange(len(waveform), 0, -1) / FADE_SIZE).astype(np.float32)


def mix_soundscape(
    seed: int,
    is_development: bool,
    snr_range_db: tuple[float, float] = (6, 12),
    distractors: str = "other",
) -> Soundscape:
    """Mix `EVENT_COUNT` targets and as many distractors."""
    generator = np.random.default_rng(seed)
    clips, other_clips = (list_clips(COLLECTIONS[(seed + i) % 2], is_development) for i in (0, 1))
    labels = generator.choice(list(clips), CLASS_COUNT, False)
    chosen = {str(label): generator.permutation(clips[label]) for label in labels}
    examples = {label: list(map(read_event, paths[:SHOT_COUNT])) for label, paths in chosen.items()}
    targets = [(label, paths[SHOT_COUNT + i]) for i in range(10) for label, paths in chosen.items()]
    pools = [[path for label, paths in clips.items() if label not in chosen for path in paths]]
    if distractors == "other":
        other_paths = [path for paths in other_clips.values() for path in paths]
        pools = [other_paths, find_audio(get_data_directory() / "ESC-50/audio")]
    unlabeled = [("", generator.choice(pools[index % len(pools)])) for index in range(EVENT_COUNT)]
    sounds = [(label, read_event(path)) for label, path in targets[:EVENT_COUNT] + unlabeled]

    gaps = (generator.uniform(*GAP_SECONDS, len(sounds) + 1) * SAMPLE_RATE).astype(int)
    scenes = list_scenes(is_development)
    scene = read_audio(scenes[seed // 2 % len(scenes)], SAMPLE_RATE)
    sample_count = sum(len(sound) for _, sound in sounds) + gaps.sum()
    waveform = np.resize(np.roll(scene, generator.integers(len(scene))), sample_count)
    events, end = [], 0
    for gap, index in zip(gaps, generator.permutation(len(sounds)), strict=False):
        label, sound = sounds[index]
        start, end = end + gap, end + gap + len(sound)
        level = compute_rms(waveform[start:end]) * 10 ** (generator.uniform(*snr_range_db) / 20)
        waveform[start:end] += sound * (level / compute_rms(sound))
        if label:
            events.append(Event("", start / SAMPLE_RATE, end / SAMPLE_RATE, label))
    return Soundscape(examples, waveform * (0.9 / np.abs(waveform).max()), events)
