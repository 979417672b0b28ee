"""Five real few-shot collections, whose queries come from other sources than the examples.

A source is a speaker or a recording. Each collection has a development and a test part:

- digits, instruments: the first 15 clips of each class, and the rest.
- syllables (a Bengalese finch), drums (in a mix) and calls (four bird species in the field) are cut
  at the marks of `detection/`. Alternate recordings are for development and for tests.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.annotations.reading import read_events
from audiofew.audio.reader import Clip, read_native_audio, resample
from audiofew.audio.search import find_audio
from audiofew.utils.filesystem import get_data_directory

NAMES = "digits", "instruments", "syllables", "drums", "calls"
MARKED_SETS = {
    "syllables": {"finch": ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8"]},
    "drums": {"drums_mix": ["KD", "SD", "HH"]},
    "calls": {name: [name] for name in ("flatbill", "piha", "sparrow", "trogon")},
}
MARKS_PER_RECORDING = {"syllables": 3, "drums": 10, "calls": 7}
DEVELOPMENT_CLIP_COUNT = 15
COMMON_SAMPLE_RATES = {"calls": 16000}  # so that the rate does not reveal the class


class Item(NamedTuple):
    clip: Clip
    label: str
    source: str


def is_available() -> bool:
    return all((get_data_directory() / n).is_dir() for n in ("digits", "instruments", "detection"))


@functools.cache
def list_items(name: str, is_development: bool) -> list[Item]:
    if name in MARKED_SETS:
        return list(_list_marks(name, is_development))
    part = slice(DEVELOPMENT_CLIP_COUNT) if is_development else slice(DEVELOPMENT_CLIP_COUNT, None)
    return [
        Item(Clip(path), directory.name, path.stem.split("_")[1] if name == "digits" else path.stem)
        for directory in sorted(filter(Path.is_dir, (get_data_directory() / name).iterdir()))
        for path in find_audio(directory)[part]
    ]


def _list_marks(name: str, is_development: bool) -> Iterator[Item]:
    for set_name, labels in MARKED_SETS[name].items():
        directory = get_data_directory() / "detection" / set_name
        events = read_events(directory / "events.csv")
        for label in labels:
            by_file = defaultdict(list)
            for event in events:
                if event.label == label:
                    by_file[event.file].append(event)
            for file in sorted(by_file)[not is_development :: 2]:
                marks, count = by_file[file], MARKS_PER_RECORDING[name]
                for event in marks[:: max(1, len(marks) // count)][:count]:
                    yield Item(
                        Clip(directory / "audio" / file, event.start, event.end), label, file
                    )


def read_item(name: str, item: Item) -> tuple[np.ndarray, int]:
    waveform, sample_rate = read_native_audio(item.clip)
    common_rate = COMMON_SAMPLE_RATES.get(name, sample_rate)
    return resample(waveform, sample_rate, common_rate), common_rate


def draw_support(
    items: list[Item], shot_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the examples, and of the queries that share no source with their class's.

    Sources are taken in one random order until a class has its examples, but never all of them.
    """
    labels, sources = np.array([i.label for i in items]), np.array([i.source for i in items])
    order = rng.permutation(np.unique(sources))
    support, queries = [], []
    for label in np.unique(labels):
        groups = [
            rows for s in order if len(rows := np.flatnonzero((labels == label) & (sources == s)))
        ]
        count = min(
            int(np.cumsum([len(g) for g in groups]).searchsorted(shot_count)) + 1, len(groups) - 1
        )
        support += rng.permutation(np.concatenate(groups[:count]))[:shot_count].tolist()
        queries += np.concatenate(groups[count:]).tolist()
    return np.array(support), np.array(queries)
