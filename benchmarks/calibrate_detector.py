"""Fits the detector's calibration on the real sets, and reports it with each set left out in turn.

    python -m benchmarks.calibrate_detector [--write]

It needs the audio under `$AUDIOFEW_DATA`, and takes about five minutes on one core. `--write` replaces
`audiofew/detection/calibration.json`. Of the mixed soundscapes only the development seeds are used.
"""

import functools
import itertools
import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from audiofew import Recognizer
from audiofew.annotations import Event
from audiofew.audio.reader import read_native_audio
from audiofew.detection.calibration import (
    CALIBRATION_PATH,
    EVIDENCE_NAMES,
    EnrollmentKind,
    compute_probabilities,
)
from audiofew.detection.class_search import ClassSearch
from audiofew.detection.embedding_view import EventEmbedder
from audiofew.detection.frames import FrameStream
from audiofew.detection.model import ClassModel
from audiofew.dsp.buffer import StreamBuffer
from audiofew.embedding.loading import load_embedder
from benchmarks.detection_tasks import (
    FALSE,
    TRUE,
    Task,
    list_sets,
    list_tasks,
    list_unrelated_files,
)
from benchmarks.soundscapes import COLLECTIONS, DEVELOPMENT_SEEDS, SAMPLE_RATE, mix_soundscape

MATCH_NAMES = "logit", "length_prior", "kernel", "ridge", "constant"
GATE_NAMES = "cosine", "constant"
FALSE_EVENT_WEIGHT = 0.002  # of one false event an hour, where a task's events together weigh 1
MAX_UNRELATED_WEIGHT = 3
# The weight of a true event against a false one. F1 is highest at a true probability of half its own
# value, so these weights move the best threshold to about 0.5.
MISS_WEIGHTS = {
    EnrollmentKind.ONE_MARK: 4,
    EnrollmentKind.MARKS: 2,
    EnrollmentKind.CLIPS: 2,
    EnrollmentKind.CLEAN_CLASSES: 1.5,
}
PENALTY = 3e-3  # on the first factor's standardised coefficients
ESC50_STEP, UNRELATED_SECONDS = 20, 10  # every so many clips; of each file

read_file = functools.cache(read_native_audio)
get_embedder = functools.cache(load_embedder)


class Sample(NamedTuple):
    """The graded candidates of one task.

    Attributes:
        group: The set, or the soundscapes' collection.
        condition: How it was enrolled.
        unrelated_hours: If positive, the candidates come from this much audio without the class.
    """

    group: str
    condition: str
    evidence: np.ndarray
    is_true: np.ndarray
    expected_count: int
    unrelated_hours: float = 0.0


def list_candidates(
    model: ClassModel, waveform: np.ndarray, sample_rate: int, file: str = ""
) -> list[tuple[Event, np.ndarray]]:
    if sample_rate < model.min_sample_rate:
        return []
    stream = FrameStream.from_waveform(waveform, sample_rate, model.resolution)
    embedder = EventEmbedder(get_embedder(), StreamBuffer(waveform), sample_rate)
    search = ClassSearch(model, stream, embedder)
    candidates = search.verify(search.propose(is_final=True))
    return [
        (Event(file, c.start, c.end, model.label, c.probability), c.evidence)
        for c in candidates
        if len(c.evidence)
    ]


def create_sample(
    task: Task, group: str, condition: str, candidates: list[tuple[Event, np.ndarray]]
) -> Sample:
    grades = task.grade_detections([event for event, _ in candidates])
    evidence = np.reshape([row for _, row in candidates], (-1, len(EVIDENCE_NAMES)))
    is_scored = (grades == TRUE) | (grades == FALSE)
    return Sample(
        group, condition, evidence[is_scored], grades[is_scored] == TRUE, len(task.expected)
    )


def collect_real_samples(shot_count: int, from_clips: bool) -> Iterator[Sample]:
    condition = f"{shot_count} {'clips' if from_clips else 'marks'}"
    for directory in list_sets():
        labels = set()
        for task in list_tasks(directory, shot_count):
            (model,) = task.enroll(from_clips).detection_model.classes
            candidates = [
                candidate
                for path in task.files
                for candidate in list_candidates(model, *read_file(path), str(path))
            ]
            yield create_sample(task, directory.name, condition, candidates)
            if shot_count <= 5 and task.label not in labels:
                labels.add(task.label)
                yield from collect_unrelated_sample(model, directory, condition)


def collect_unrelated_sample(
    model: ClassModel, directory: Path, condition: str
) -> Iterator[Sample]:
    rows, seconds = [], 0.0
    for path in list_unrelated_files(directory, ESC50_STEP):
        waveform, sample_rate = read_file(path)
        if sample_rate >= model.min_sample_rate and "bats" not in str(path):
            waveform = waveform[: UNRELATED_SECONDS * sample_rate]
            rows += [row for _, row in list_candidates(model, waveform, sample_rate)]
            seconds += len(waveform) / sample_rate
    if rows:
        is_true = np.zeros(len(rows), bool)
        yield Sample(directory.name, condition, np.array(rows), is_true, 0, seconds / 3600)


def collect_soundscape_samples() -> Iterator[Sample]:
    for seed in DEVELOPMENT_SEEDS:
        soundscape = mix_soundscape(seed, is_development=True)
        recognizer = Recognizer.enroll(soundscape.examples, sample_rate=SAMPLE_RATE)
        for model in recognizer.detection_model.classes:
            expected = [event for event in soundscape.events if event.label == model.label]
            task = Task(Path(), model.label, [], {}, expected, [])
            candidates = list_candidates(model, soundscape.waveform, SAMPLE_RATE)
            yield create_sample(task, COLLECTIONS[seed % 2], "soundscapes", candidates)


def compute_weights(samples: Sequence[Sample]) -> np.ndarray:
    """Weigh each row so that every set counts equally in each condition."""
    keys = [(s.group, s.condition, s.unrelated_hours > 0) for s in samples]
    task_counts, weights = Counter(keys), []
    for sample, key in zip(samples, keys, strict=True):
        row_count = len(sample.evidence)
        if sample.unrelated_hours:
            weight = min(
                FALSE_EVENT_WEIGHT / sample.unrelated_hours, MAX_UNRELATED_WEIGHT / row_count
            )
        else:
            weight = 1 / sample.expected_count
        weights.append(np.full(row_count, weight / task_counts[key]))
    return np.concatenate(weights)


def fit_product(
    inputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    initial: np.ndarray,
    is_free: np.ndarray,
) -> np.ndarray:
    """Fit the `is_free` entries of the (factors, inputs) coefficients of a product of logistics."""
    weights = weights / weights.sum()
    variances = np.zeros_like(initial)
    variances[0] = weights @ (inputs - weights @ inputs) ** 2

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = initial.copy()
        coefficients[is_free] = values
        factors = expit(inputs @ coefficients.T)
        products = factors.prod(axis=1).clip(1e-9, 1 - 1e-9)
        loss = -weights @ np.where(targets, np.log(products), np.log1p(-products))
        slopes = weights * np.where(targets, -1, products / (1 - products))
        gradient = (slopes[:, None] * (1 - factors)).T @ inputs + PENALTY * variances * coefficients
        return loss + PENALTY / 2 * (variances * coefficients**2).sum(), gradient[is_free]

    fitted = initial.copy()
    fitted[is_free] = minimize(compute_loss, initial[is_free], jac=True, method="BFGS").x
    return fitted


def stack_samples(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the evidence, the targets and the weights of all rows."""
    evidence = np.concatenate([sample.evidence for sample in samples])
    return (
        evidence,
        np.concatenate([sample.is_true for sample in samples]),
        compute_weights(samples),
    )


def fit_calibration(
    samples: dict[EnrollmentKind, list[Sample]], enrollment_kind: EnrollmentKind, has_embedder: bool
) -> np.ndarray:
    """Fit with the unrelated audio, then set the first factor's offset on annotated audio alone."""
    factors = [MATCH_NAMES, GATE_NAMES] if has_embedder else [set(MATCH_NAMES) - {"ridge"}]
    is_free = np.array([[name in names for name in EVIDENCE_NAMES] for names in factors])
    initial = np.zeros(is_free.shape)
    initial[1:, EVIDENCE_NAMES.index("cosine")] = 8
    # Detectors of one mark vary too much to fit slopes on, so they take those of several marks.
    slope_enrollment_kind = (
        EnrollmentKind.MARKS if enrollment_kind is EnrollmentKind.ONE_MARK else enrollment_kind
    )
    coefficients = fit_product(*stack_samples(samples[slope_enrollment_kind]), initial, is_free)

    annotated = [sample for sample in samples[enrollment_kind] if not sample.unrelated_hours]
    evidence, targets, weights = stack_samples(annotated)
    weights *= np.where(targets, MISS_WEIGHTS[enrollment_kind], 1)
    is_offset = np.zeros(is_free.shape, bool)
    is_offset[0, EVIDENCE_NAMES.index("constant")] = True
    return fit_product(evidence, targets, weights, coefficients, is_offset)


def report_left_out(
    samples: dict[EnrollmentKind, list[Sample]], enrollment_kind: EnrollmentKind, has_embedder: bool
) -> None:
    """Print each condition's F1 and false events, each set scored by a fit to the other sets."""
    thresholds = np.array([0.5, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8])
    results: dict[tuple[str, bool], dict[str, list[np.ndarray]]] = {}
    for group in dict.fromkeys(sample.group for sample in samples[enrollment_kind]):
        others = {key: [s for s in members if s.group != group] for key, members in samples.items()}
        coefficients = fit_calibration(others, enrollment_kind, has_embedder)
        for sample in (s for s in samples[enrollment_kind] if s.group == group):
            is_accepted = (
                compute_probabilities(sample.evidence, coefficients)[:, None] >= thresholds
            )
            counts, found = is_accepted.sum(axis=0), is_accepted[sample.is_true].sum(axis=0)
            if sample.unrelated_hours:
                values = counts / sample.unrelated_hours
            else:
                values = 2 * found / (counts + sample.expected_count)
            key = sample.condition, sample.unrelated_hours > 0
            results.setdefault(key, {}).setdefault(group, []).append(values)
    for (condition, is_unrelated), groups in results.items():
        means = np.array([np.mean(values, axis=0) for values in groups.values()])
        curve = means.mean(axis=0)
        if is_unrelated:
            summary = f"false events/h: median {np.median(means[:, 0]):.0f}, mean {curve[0]:.0f}"
        else:
            summary = f"F1 {curve[0]:.3f}; at best {curve.max():.3f} ({thresholds[curve.argmax()]})"
        print(f"  {condition:12} {summary}", flush=True)


def fit_enrollment_kinds(
    samples: dict[EnrollmentKind, list[Sample]],
) -> dict[str, list[dict[str, float]]]:
    calibration = {}
    for enrollment_kind, has_embedder in itertools.product(samples, (True, False)):
        arguments = samples, enrollment_kind, has_embedder
        print(
            f"From {enrollment_kind.get_key(has_embedder)}, each set left out of its calibration:"
        )
        report_left_out(*arguments)
        calibration[enrollment_kind.get_key(has_embedder)] = [
            {name: round(v, 3) for name, v in zip(EVIDENCE_NAMES, factor, strict=True) if v}
            for factor in fit_calibration(*arguments).tolist()
        ]
    return calibration


def main() -> None:
    samples = {
        EnrollmentKind.ONE_MARK: [*collect_real_samples(1, from_clips=False)],
        EnrollmentKind.MARKS: [
            s for n in (5, 10) for s in collect_real_samples(n, from_clips=False)
        ],
        EnrollmentKind.CLIPS: [*collect_real_samples(5, from_clips=True)],
        EnrollmentKind.CLEAN_CLASSES: [*collect_soundscape_samples()],
    }
    calibration = fit_enrollment_kinds(samples)
    if "--write" in sys.argv:
        CALIBRATION_PATH.write_text(json.dumps(calibration, indent=1) + "\n")


if __name__ == "__main__":
    main()
