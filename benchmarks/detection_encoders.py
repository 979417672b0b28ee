"""Compares the encoders as the detector's second stage, on the first task of some annotated sets.

    python -m benchmarks.detection_encoders [--encoder NAME ...] [--sets NAME ...]

It prints the event F1 with five marked examples, and the CPU seconds of fitting and searching.
"""

import argparse
import time

import numpy as np

from audiofew.detection.fitting import fit_detection_model
from audiofew.detection.search import detect_events
from audiofew.embedding.base import Embedder
from audiofew.embedding.loading import load_members
from audiofew.recognition.example_embedder import DEFAULT_MEL
from audiofew.recognition.excerpt_selection import select_excerpts
from audiofew.recognition.inputs import list_inputs
from benchmarks.detection_tasks import Task, list_sets, list_tasks

SHOT_COUNT = 5
DEFAULT_SETS = "breath", "drums_mix", "flatbill", "piha", "sparrow", "trogon"


def score_task(task: Task, embedder: Embedder | None) -> tuple[float, float]:
    excerpts = select_excerpts(task.enroll().examples, DEFAULT_MEL)
    start = time.process_time()
    model = fit_detection_model(excerpts, embedder)
    events = detect_events(model, embedder, list_inputs(task.files))
    return task.count_events(events).f1, time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", action="append")
    parser.add_argument("--sets", nargs="+", default=DEFAULT_SETS)
    options = parser.parse_args()
    directories = [directory for directory in list_sets() if directory.name in options.sets]
    tasks = [next(list_tasks(directory, SHOT_COUNT)) for directory in directories]
    embedders = {member.name: member.embedder for member in load_members(options.encoder or "auto")}
    print(f"{'':10}" + "".join(f"{d.name:>11}" for d in directories) + f"{'mean':>8}{'CPU s':>8}")
    for name, embedder in {"none": None, **embedders}.items():
        scores, seconds = zip(*(score_task(task, embedder) for task in tasks), strict=True)
        cells = "".join(f"{score:11.2f}" for score in scores)
        print(f"{name:10}{cells}{np.mean(scores):8.3f}{sum(seconds):8.0f}", flush=True)


if __name__ == "__main__":
    main()
