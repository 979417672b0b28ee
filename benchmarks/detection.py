"""Event F1 and false events through the public API, beside cross-correlation.

    python -m benchmarks.detection [real] [unrelated] [soundscapes] [--full]

It needs the audio under `$AUDIOFEW_DATA`. audiofew uses its default threshold. Cross-correlation gets
the threshold that suits each row best in hindsight. `unrelated` searches every fifth ESC-50 clip with
one task per label, or with `--full` every clip with every task.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from audiofew import Recognizer
from audiofew.annotations import Event
from audiofew.annotations.scoring import EventCounts, score_events, sum_counts
from audiofew.audio.reader import Clip, read_duration, read_header, read_native_audio
from audiofew.cli.terminal import print_table
from audiofew.detection.detector import MIN_THRESHOLD
from benchmarks.detection_tasks import (
    IGNORED,
    TRUE,
    Task,
    list_sets,
    list_tasks,
    list_unrelated_files,
)
from benchmarks.soundscapes import REPORT_SEEDS, SAMPLE_RATE, Soundscape, mix_soundscape
from benchmarks.templates import TemplateMatcher

DEFAULT_THRESHOLD = 0.5
CORRELATION_THRESHOLDS = np.arange(0.2, 1, 0.025)
CALIBRATION_BIN_COUNT = 10
SOUNDSCAPE_CONDITIONS = {
    "6 to 12 dB": {},
    "0 dB": {"snr_range_db": (0, 0)},
    "6 to 12 dB, similar distractors": {"distractors": "near"},
}


def select_events(events: Iterable[Event], threshold: float) -> list[Event]:
    return [event for event in events if event.probability >= threshold]


def detect_task(task: Task, from_clips: bool = False) -> list[Event]:
    recognizer = task.enroll(from_clips)
    min_rate = recognizer.detection_model.classes[0].min_sample_rate
    files = [path for path in task.files if read_header(path).sample_rate >= min_rate]
    return recognizer.detect(files, threshold=MIN_THRESHOLD)


def correlate_task(task: Task) -> list[Event]:
    examples = [read_native_audio(Clip(Path(e.file), e.start, e.end)) for e in task.support]
    bounds = [(event.low or 0, event.high) for event in task.support if event.high]
    matcher = TemplateMatcher(task.label, examples, tuple(np.median(bounds, 0)) if bounds else None)
    return [
        e for path in task.files for e in matcher.find_matches(*read_native_audio(path), str(path))
    ]


def compute_f1(tasks: Sequence[Task], detections: Sequence[list[Event]], threshold: float) -> float:
    pairs = zip(tasks, detections, strict=True)
    return float(np.mean([task.count_events(select_events(d, threshold)).f1 for task, d in pairs]))


def report_real_sets() -> None:
    variants: dict[str, tuple[int, Callable[[Task], list[Event]]]] = {
        "1 mark": (1, detect_task),
        "5 marks": (5, detect_task),
        "10 marks": (10, detect_task),
        "4 of 5 marks": (5, lambda task: detect_task(task.unmark_fifth())),
        "5 clips": (5, lambda task: detect_task(task, from_clips=True)),
    }
    rows, graded = {}, []
    for directory in list_sets():
        row = []
        for name, (shot_count, detect) in variants.items():
            tasks = list(list_tasks(directory, shot_count))
            detections = list(map(detect, tasks))
            row.append(compute_f1(tasks, detections, DEFAULT_THRESHOLD))
            if name == "5 marks":
                graded += [
                    (event.probability, grade == TRUE, 1 / len(task.expected) / len(tasks))
                    for task, events in zip(tasks, detections, strict=True)
                    for event, grade in zip(events, task.grade_detections(events), strict=True)
                    if grade != IGNORED
                ]
                best_f1 = max(compute_f1(tasks, detections, t) for t in np.arange(0.05, 1, 0.05))
        tasks = list(list_tasks(directory, 5))
        matches = list(map(correlate_task, tasks))
        correlation_f1 = max(compute_f1(tasks, matches, t) for t in CORRELATION_THRESHOLDS)
        rows[directory.name] = [*row, best_f1, correlation_f1]
    rows["mean"] = np.mean(list(rows.values()), axis=0).tolist()
    header = ["Event F1", *variants, "5 marks, best threshold", "cross-correlation"]
    print_table(header, [[name, *(f"{value:.3f}" for value in row)] for name, row in rows.items()])

    probabilities, is_true, weights = np.array(graded).T
    bins = (probabilities * CALIBRATION_BIN_COUNT).astype(int).clip(max=CALIBRATION_BIN_COUNT - 1)
    error = np.abs(np.bincount(bins, weights * (probabilities - is_true))).sum() / weights.sum()
    print(f"Expected calibration error with 5 marks: {error:.3f}\n", flush=True)


def report_false_events() -> None:
    is_full, rows = "--full" in sys.argv, []
    for directory in list_sets():
        tasks = list(list_tasks(directory, 5))
        if not is_full:
            tasks = list({task.label: task for task in reversed(tasks)}.values())
        files = list_unrelated_files(directory, esc50_step=1 if is_full else 5)
        rates, hours = [], []
        for task in tasks:
            recognizer = task.enroll()
            min_rate = 2 * recognizer.detection_model.classes[0].band[1]
            # Bat recordings are left out: they are seconds long, and have no audible band to speak of.
            usable = [path for path in files if min_rate <= read_header(path).sample_rate < 200_000]
            if usable:
                hours.append(sum(map(read_duration, usable)) / 3600)
                rates.append(len(recognizer.detect(usable)) / hours[-1])
        if rates:
            rows.append([directory.name, float(np.mean(hours)), float(np.mean(rates))])
    print_table(["Unrelated audio", "hours", "false events an hour"], rows)
    set_rates = [row[2] for row in rows]
    print(f"Median {np.median(set_rates):.1f}, mean {np.mean(set_rates):.1f}\n", flush=True)


def count_soundscape_events(
    soundscapes: Sequence[Soundscape], detections: Sequence[list[Event]], threshold: float
) -> EventCounts:
    return sum_counts(
        counts
        for soundscape, events in zip(soundscapes, detections, strict=True)
        for counts in score_events(soundscape.events, select_events(events, threshold)).values()
    )


def correlate_soundscape(soundscape: Soundscape) -> list[Event]:
    return [
        event
        for label, clips in soundscape.examples.items()
        for event in TemplateMatcher(label, [(clip, SAMPLE_RATE) for clip in clips]).find_matches(
            soundscape.waveform, SAMPLE_RATE
        )
    ]


def report_soundscapes() -> None:
    rows = []
    for name, options in SOUNDSCAPE_CONDITIONS.items():
        soundscapes = [mix_soundscape(seed, False, **options) for seed in REPORT_SEEDS]
        detections = [
            Recognizer.enroll(s.examples, sample_rate=SAMPLE_RATE).detect((s.waveform, SAMPLE_RATE))
            for s in soundscapes
        ]
        counts = count_soundscape_events(soundscapes, detections, DEFAULT_THRESHOLD)
        matches = list(map(correlate_soundscape, soundscapes))
        correlation_f1 = max(
            count_soundscape_events(soundscapes, matches, t).f1 for t in CORRELATION_THRESHOLDS
        )
        values = counts.precision, counts.recall, counts.f1, correlation_f1
        rows.append([name, *(f"{value:.3f}" for value in values)])
    print_table(["Mixed soundscapes", "precision", "recall", "F1", "cross-correlation"], rows)


if __name__ == "__main__":
    reports = {
        "real": report_real_sets,
        "unrelated": report_false_events,
        "soundscapes": report_soundscapes,
    }
    for report in [reports[name] for name in sys.argv[1:] if name in reports] or reports.values():
        report()
