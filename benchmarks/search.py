"""The precision of a search by one example, beside cross-correlation. It needs the real audio.

    python -m benchmarks.search [--development]

All of `$AUDIOFEW_DATA/detection` is in one index. Each class gives four random events as queries,
without frequency bounds. A hit is correct if it overlaps an event of the class that is not the query,
and that no better hit has claimed. The settings were chosen on the `--development` queries.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from audiofew import Hit, SoundIndex
from audiofew.annotations import Event
from audiofew.annotations.reading import read_events
from audiofew.audio.reader import Clip, read_native_audio
from audiofew.detection.examples import choose_resolution, locate_example
from audiofew.dsp.band_power import compute_band_power
from audiofew.index.hits import select_hits
from audiofew.index.locators import correlate_template
from audiofew.index.queries import read_example
from audiofew.recognition.inputs import list_inputs
from audiofew.utils.filesystem import get_data_directory
from audiofew.utils.tables import align_columns

TOP_K, QUERIES_PER_CLASS = 10, 4
DEVELOPMENT_SEED, TEST_SEED = 1, 2


def list_classes(is_development: bool) -> Iterator[tuple[str, list[Event], list[Event]]]:
    """Yield each class's set, its events, and its queries. No test query is a development query."""
    development, test = (np.random.default_rng(seed) for seed in (DEVELOPMENT_SEED, TEST_SEED))
    for directory in sorted((get_data_directory() / "detection").iterdir()):
        for label in json.loads((directory / "about.json").read_text())["labels"]:
            events = [
                event._replace(file=str((directory / "audio" / event.file).absolute()))
                for event in read_events(directory / "events.csv")
                if event.label == label
            ]
            indices = development.choice(len(events), QUERIES_PER_CLASS, replace=False)
            if not is_development:
                others = np.delete(np.arange(len(events)), indices)
                indices = test.choice(others, QUERIES_PER_CLASS, replace=False)
            yield directory.name, events, [events[index] for index in indices]


def compute_precision(hits: Sequence[Hit], events: Sequence[Event], query: Event) -> float:
    unclaimed = [event for event in events if event != query]
    for hit in hits:
        for event in unclaimed:
            if event.file == hit.file and event.start < hit.end and hit.start < event.end:
                unclaimed.remove(event)
                break
    return (len(events) - 1 - len(unclaimed)) / TOP_K


def create_correlator(
    waveforms: dict[str, tuple[np.ndarray, int]], queries: Sequence[Event]
) -> Callable[[Event], list[Hit]]:
    """Return a normalised cross-correlation of log spectrograms, at the resolution of the class."""
    excerpts = [read_example(list_inputs(q.file)[0], q.start, q.end, None, None) for q in queries]
    examples = [locate_example(excerpt, None) for excerpt in excerpts]
    resolution = choose_resolution(examples, None)
    min_rate = 2 * min(example.get_frequency_quantile(0.5) for example in examples)
    spectrograms = {}
    for file, (waveform, rate) in waveforms.items():
        if rate >= min_rate or any(query.file == file for query in queries):
            power = compute_band_power(waveform, rate, resolution)
            floor = np.median(power, axis=0) + 1e-8 * power.max()
            spectrograms[file] = np.log1p(power / floor)
    hop = resolution.frame_seconds

    def correlate(query: Event) -> list[Hit]:
        template = spectrograms[query.file][int(query.start / hop) : int(query.end / hop) + 1]
        length, hits = len(template), []
        for file, frames in spectrograms.items():
            if len(frames) < length:
                continue
            scores = correlate_template(frames, template)
            for _ in range(TOP_K + 2):
                best = int(scores.argmax())
                hits.append(Hit(file, best * hop, (best + length) * hop, float(scores[best])))
                scores[max(0, best - length) : best + length + 1] = -np.inf
        return select_hits(hits, TOP_K, excluded=[query])

    return correlate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true")
    is_development = parser.parse_args().development
    precisions = defaultdict(lambda: defaultdict(list))
    seconds, query_count = defaultdict(float), 0
    with tempfile.TemporaryDirectory() as directory:
        index = SoundIndex.build(get_data_directory() / "detection", directory)
        waveforms = {file.path: read_native_audio(file.path) for file in index.files}
        methods = {
            "a mark": lambda q: index.search(q.file, q.start, q.end, top_k=TOP_K),
            "a clip cut at the mark": lambda q: index.search(
                read_native_audio(Clip(Path(q.file), q.start, q.end)), top_k=TOP_K, exclude=[q]
            ),
        }
        for set_name, events, queries in list_classes(is_development):
            start_time = time.process_time()
            methods["cross-correlation"] = create_correlator(waveforms, queries)
            seconds["cross-correlation"] += (time.process_time() - start_time) * len(queries)
            query_count += len(queries)
            for name, search in methods.items():
                start_time = time.process_time()
                precisions[set_name][name] += [
                    compute_precision(search(query), events, query) for query in queries
                ]
                seconds[name] += time.process_time() - start_time
    means = np.array([[np.mean(row[name]) for name in methods] for row in precisions.values()])
    rows = [
        *zip(precisions, means, strict=True),
        ("mean", means.mean(axis=0)),
        ("CPU seconds per query", [seconds[name] / query_count for name in methods]),
    ]
    cells = [[name, *(f"{value:.2f}" for value in values)] for name, values in rows]
    print(f"\nPrecision of the {TOP_K} best hits, {query_count} queries")
    print(*align_columns([["set", *methods], *cells]), sep="\n")


if __name__ == "__main__":
    main()
