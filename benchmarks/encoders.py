"""Scores each downloaded encoder, and `auto`, on five real collections, and times each.

    python -m benchmarks.encoders [--development] [--only accuracy|speed] [--cache DIRECTORY]

It downloads nothing: name an encoder once, as in `audiofew embed --encoder clap`, to include it.
`--encoder birdnet,path=FILE` adds a copy. Each figure is a mean over random draws of the examples.
"""

import argparse
import os
import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from audiofew import Recognizer
from audiofew.audio.reader import resample
from audiofew.embedding.downloads import CLAP_SOURCE
from audiofew.embedding.loading import load_embedder
from audiofew.recognition.collection import collect_examples
from audiofew.recognition.combining import Candidates
from audiofew.recognition.comparison import EncoderComparison
from audiofew.recognition.enrollment import EnrollmentOptions
from audiofew.recognition.reading import read_examples
from benchmarks import encoder_collections as collections
from benchmarks.encoder_collections import Item, draw_support, list_items, read_item
from benchmarks.own_sounds import compute_calibration_error

SHOT_COUNT, DRAW_COUNT, ONE_CLASS_SHOT_COUNT = 5, 40, 10
FALSE_ALARM_RATES = 0.01, 0.05, 0.1
TIMED_CLIP_COUNT, TIMED_SECONDS, TIMED_RATE = 10, 5, 48000

type Collection = tuple[list[Item], EncoderComparison]


def embed_collection(name: str, candidates: Candidates, options: argparse.Namespace) -> Collection:
    """Embed every clip as `enroll` would. The rows are in the order of the returned items."""
    items = sorted(list_items(name, options.development), key=lambda item: item.label)
    path = options.cache and options.cache / f"{name}-{options.development}.pickle"
    if path and path.exists():
        return items, pickle.loads(path.read_bytes())
    audio: dict[str, list[tuple[np.ndarray, int]]] = {}
    for item in items:
        audio.setdefault(item.label, []).append(read_item(name, item))
    examples = read_examples(collect_examples(audio), candidates.mel)
    comparison = EncoderComparison.create(candidates, examples, EnrollmentOptions())
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(comparison))
    return items, comparison


def draw_episodes(items: list[Item]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng = np.random.default_rng(0)
    return (draw_support(items, SHOT_COUNT, rng) for _ in range(DRAW_COUNT))


def print_row(title: str, cells: list[str]) -> None:
    print(f"  {title:24}" + "".join(f"{cell:>13}" for cell in cells), flush=True)


def print_accuracy(data: dict[str, Collection], names: list[str]) -> None:
    print("\nFive examples per class: accuracy of nearest, with queries from other sources")
    print_row("", [*data, "mean error"])
    for only in (*names, None):
        accuracies, calibration_errors = [], []
        for items, comparison in data.values():
            episodes = list(draw_episodes(items))
            probabilities = np.concatenate([comparison.classify(*e, only) for e in episodes])[
                :, :-1
            ]
            labels = np.concatenate([comparison.labels[queries] for _, queries in episodes])
            is_correct = probabilities.argmax(axis=1) == labels
            accuracies.append(is_correct.mean())
            calibration_errors.append(
                compute_calibration_error(probabilities.max(axis=1), is_correct)
            )
        print_row(only or "auto", [f"{x:.1%}" for x in (*accuracies, 1 - np.mean(accuracies))])
        if only in ("bundled", None):
            print_row("  calibration error", [f"{error:.3f}" for error in calibration_errors])


def print_unknown_rates(data: dict[str, Collection]) -> None:
    print("\nHalf of the classes enrolled, no background: unknown among the others / the enrolled")
    print_row("", list(data))
    for only in ("bundled", None):
        cells = []
        for items, comparison in data.values():
            rng, is_unknown, is_enrolled = np.random.default_rng(1), [], []
            for support, queries in draw_episodes(items):
                class_count = (comparison.class_count + 1) // 2
                labels = rng.permutation(comparison.class_count)[comparison.labels]
                subset = replace(comparison, labels=labels, class_count=class_count)
                probabilities = subset.classify(
                    support[labels[support] < class_count], queries, only
                )
                is_unknown.append(probabilities.argmax(axis=1) == class_count)
                is_enrolled.append(labels[queries] < class_count)
            unknown, enrolled = np.concatenate(is_unknown), np.concatenate(is_enrolled)
            cells.append(f"{unknown[~enrolled].mean():.0%} / {unknown[enrolled].mean():.0%}")
        print_row(only or "auto", cells)


def print_false_alarms(data: dict[str, Collection], priors: list[float]) -> None:
    print(f"\nOne class, {ONE_CLASS_SHOT_COUNT} clips: unknown among its others / other classes")
    print_row("", list(data))
    for only in ("bundled", None):
        for rate in FALSE_ALARM_RATES:
            cells = [measure_false_alarms(c, only, rate, priors) for _, c in data.values()]
            print_row(f"{only or 'auto'}, stated {rate:.0%}", cells)


def measure_false_alarms(
    comparison: EncoderComparison, only: str | None, rate: float, priors: list[float]
) -> str:
    rng, alarms, detections = np.random.default_rng(0), [], []
    for label in range(comparison.class_count):
        is_other = comparison.labels != label
        settings = {"labels": is_other.astype(int), "class_count": 1, "priors": priors}
        single = replace(comparison, false_alarm_rate=rate, **settings)
        for _ in range(DRAW_COUNT // 2 if (~is_other).sum() > ONE_CLASS_SHOT_COUNT else 0):
            support, held_out = np.split(
                rng.permutation(np.flatnonzero(~is_other)), [ONE_CLASS_SHOT_COUNT]
            )
            is_unknown = single.classify(support, np.arange(len(is_other)), only).argmax(axis=1)
            alarms.append(is_unknown[held_out].mean())
            detections.append(is_unknown[is_other].mean())
    return f"{np.mean(alarms):.1%} / {np.mean(detections):.0%}"


def print_text_accuracy(items: list[Item]) -> None:
    texts = {item.label: f"the sound of a {item.label.replace('_', ' ').lower()}" for item in items}
    rows = Recognizer.enroll(text=texts).predict([item.clip.path for item in items])
    answers = np.array([(row.label, row.nearest) for row in rows])
    labels = np.array([[item.label] for item in items])
    accuracies = (answers == labels).mean(axis=0)
    print("\nInstruments from their names alone: accuracy of label, and of nearest")
    print_row("clap", [f"{accuracy:.1%}" for accuracy in accuracies])


def time_clips(
    title: str, process: Callable[[list[np.ndarray]], object], clips: list[np.ndarray]
) -> None:
    process(clips[:1])
    start = time.process_time()
    process(clips)
    print_row(title, [f"{len(clips) / (time.process_time() - start):.1f}"])


def print_speed(candidates: Candidates, is_development: bool) -> None:
    print(f"\nClips of {TIMED_SECONDS} s at 48 kHz per CPU second, on one thread")
    items = list_items("instruments", is_development)
    audio = [read_item("instruments", item) for item in items[::3]]
    timed = audio[:: len(audio) // TIMED_CLIP_COUNT]
    clips = [np.resize(resample(*clip, TIMED_RATE), TIMED_SECONDS * TIMED_RATE) for clip in timed]
    embedders = {member.name: member.embedder for member in candidates.members}
    if "clap" in embedders:
        embedders["clap,window=10"] = load_embedder("clap,window=10")
    for name, embedder in embedders.items():
        time_clips(name, lambda batch, embedder=embedder: embedder.embed(batch, TIMED_RATE), clips)
    examples: dict[str, list[tuple[np.ndarray, int]]] = {}
    for item, clip in zip(items[::3], audio, strict=True):
        examples.setdefault(item.label, []).append(clip)
    recognizer = Recognizer.enroll(
        examples, encoder=[member.embedder for member in candidates.members]
    )
    time_clips(
        "auto, for instruments",
        lambda batch: recognizer.predict(batch, sample_rate=TIMED_RATE),
        clips,
    )
    if "clap" in embedders:
        time_clips("CLAP in transformers", load_reference_clap(), clips)


def load_reference_clap() -> Callable[[list[np.ndarray]], object]:
    import torch
    from transformers import ClapFeatureExtractor, ClapModel

    source = {
        "pretrained_model_name_or_path": CLAP_SOURCE.repository,
        "revision": CLAP_SOURCE.revision,
    }
    model, extractor = (
        ClapModel.from_pretrained(**source),
        ClapFeatureExtractor.from_pretrained(**source),
    )
    torch.set_num_threads(1)

    @torch.inference_mode()
    def embed_clips(clips: list[np.ndarray]) -> object:
        inputs = [
            extractor(c, sampling_rate=TIMED_RATE, return_tensors="pt").input_features
            for c in clips
        ]
        return [
            model.get_audio_features(x.float(), is_longer=torch.tensor([[False]])) for x in inputs
        ]

    return embed_clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--encoder", action="append", default=["auto"])
    parser.add_argument("--cache", type=Path, help="keeps the embeddings; delete it after a change")
    options = parser.parse_args()
    if not collections.is_available():
        print("\nencoders needs digits/, instruments/ and detection/ under $AUDIOFEW_DATA: skipped")
        return
    candidates = Candidates.load(options.encoder, commercial=False)
    if options.only != "speed":
        data = {name: embed_collection(name, candidates, options) for name in collections.NAMES}
        print_accuracy(data, [member.name for member in candidates.members])
        print_unknown_rates(data)
        print_false_alarms(data, candidates.get_priors(class_count=1))
        if any(member.name == "clap" for member in candidates.members):
            print_text_accuracy(list_items("instruments", options.development))
    if options.only != "accuracy":
        os.environ["OMP_NUM_THREADS"] = "1"
        print_speed(candidates, options.development)


if __name__ == "__main__":
    main()
