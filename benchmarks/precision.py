"""How often the 95% interval of precision covers the truth, over repeated samples.

    python -m benchmarks.precision [--repeats N]

Real tables are the detections of the first task of each set, graded by its annotations, and need the
real audio. Simulated tables add the sizes and the extreme precisions that those lack.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from audiofew.annotations import Event
from audiofew.detection.detector import MIN_THRESHOLD
from audiofew.survey.decisions import Decision, Verdict
from audiofew.survey.precision import estimate_precision, find_thresholds
from audiofew.survey.sampling import draw_sample
from audiofew.utils.filesystem import get_data_directory
from benchmarks.detection_tasks import IGNORED, TRUE, list_sets, list_tasks

SAMPLE_SIZES = 30, 100
MIN_PRECISION = 0.8
SIMULATED_COUNT = 1000
# The parameters of the probabilities' beta distribution, and the chance of being correct.
SIMULATIONS = {
    "calibrated": ((0.6, 0.6), lambda p: p),
    "mostly improbable": ((0.4, 3), lambda p: p),
    "overconfident": ((3, 0.5), lambda p: 0.7 * p**3),
    "nearly all correct": ((3, 0.5), lambda p: 0.96),
    "nearly all incorrect": ((1, 1), lambda p: 0.03),
    "uninformative": ((1, 1), lambda p: 0.5),
}


class GradedTable(NamedTuple):
    name: str
    events: list[Event]
    correct: set[Event]


def simulate_tables() -> Iterator[GradedTable]:
    generator = np.random.default_rng(0)
    for name, (shape, get_chance) in SIMULATIONS.items():
        probabilities = MIN_THRESHOLD + (1 - MIN_THRESHOLD) * generator.beta(
            *shape, SIMULATED_COUNT
        )
        events = [Event("a.wav", i, i + 1, "a", p) for i, p in enumerate(probabilities.tolist())]
        correct = {e for e in events if generator.random() < get_chance(e.probability)}
        yield GradedTable(f"simulated, {name}", events, correct)


def detect_tables() -> Iterator[GradedTable]:
    if not (get_data_directory() / "detection").is_dir():
        return
    for directory in list_sets():
        task = next(list_tasks(directory, 5))
        detections = task.enroll().detect(task.files, threshold=MIN_THRESHOLD)
        grades = dict(zip(detections, task.grade_detections(detections), strict=True))
        events = [event for event, grade in grades.items() if grade != IGNORED]
        yield GradedTable(directory.name, events, {e for e in events if grades[e] == TRUE})


def measure_coverage(table: GradedTable, sample_size: int, repeat_count: int) -> np.ndarray:
    """Print a row of figures, and return the coverage at each threshold."""
    correct_probabilities = np.array([event.probability for event in table.correct])
    is_covered, widths, failure_count = [], [], 0
    for seed in range(repeat_count):
        decisions = [
            Decision(event, Verdict.ACCEPT if event in table.correct else Verdict.REJECT)
            for event in draw_sample(table.events, sample_size, seed=seed)
        ]
        estimates = estimate_precision(table.events, decisions, seed)
        truths = {
            e: (correct_probabilities >= e.threshold).sum() / e.event_count for e in estimates
        }
        is_covered.append([e.precision_low <= truths[e] <= e.precision_high for e in estimates])
        widths += [estimate.precision_high - estimate.precision_low for estimate in estimates]
        (selected,) = find_thresholds(estimates, MIN_PRECISION).values()
        failure_count += selected is not None and truths[selected] < MIN_PRECISION
    coverages = np.mean(is_covered, axis=0)
    print(
        f"{table.name:32} {len(table.events):6} {sample_size:6} {coverages.mean():8.3f} "
        f"{coverages.min():6.3f} {np.mean(widths):6.3f} {failure_count / repeat_count:6.3f}",
        flush=True,
    )
    return coverages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    repeat_count = parser.parse_args().repeats
    print(f"failed: how often the threshold chosen for a precision of {MIN_PRECISION} misses it")
    print(f"{'':32} events sample coverage lowest  width failed")
    for kind, tables in {"simulated": simulate_tables(), "real": detect_tables()}.items():
        coverages = [
            coverage
            for table in tables
            for sample_size in SAMPLE_SIZES
            if sample_size < len(table.events)  # a complete review is exact
            for coverage in measure_coverage(table, sample_size, repeat_count)
        ]
        if coverages:
            print(f"All {kind}: coverage {np.mean(coverages):.3f}, lowest {min(coverages):.3f}")


if __name__ == "__main__":
    main()
