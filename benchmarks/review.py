"""One example and 30 decisions against ten marked examples. It needs the real audio.

    python -m benchmarks.review [--full | --development] [SET ...]

The annotations are the reviewer, and a round is one page of ten. Every recognizer of a task is scored
at the default threshold on the same events: those after the ten examples that were never reviewed.
By default each label has its first task. Settings were compared on `--development`: the last task of
up to two labels per set.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from audiofew import Recognizer, Review
from audiofew.annotations import Event
from audiofew.annotations.scoring import EventCounts, sum_counts
from audiofew.survey.decisions import Decision, Verdict
from audiofew.survey.selection import is_overlapping
from benchmarks.detection_tasks import FALSE, IGNORED, TRUE, Task, list_sets, list_tasks

ROUND_COUNT, PAGE_SIZE, MARKED_COUNT = 3, 10, 10
MAX_DROP = 0.02
MIN_UNSEEN_COUNT = 5  # a set with fewer unseen events is left out
VERDICTS = {TRUE: Verdict.ACCEPT, FALSE: Verdict.REJECT, IGNORED: Verdict.UNSURE}


class Outcome(NamedTuple):
    """`counts` has one entry before each round, one after the last, and one for the ten examples."""

    counts: list[EventCounts]
    page_seconds: list[float]
    page_cpu_seconds: list[float]
    decision_seconds: list[float]


def select_tasks(directory: Path, options: argparse.Namespace) -> list[Task]:
    tasks: dict[str, list[Task]] = {}
    for task in list_tasks(directory, MARKED_COUNT):
        tasks.setdefault(task.label, []).append(task)
    if options.development:
        return [members[-1] for members in tasks.values() if len(members) > 1][:2]
    return [task for members in tasks.values() for task in members[: None if options.full else 1]]


def review_events(task: Task, events: Sequence[Event]) -> Iterator[Decision]:
    """Judge each event against all annotations of the task's label.

    Scoring pads short events, so a bat call's echo would match the call. An accepted event must
    also overlap an annotation without that padding.
    """
    whole_task = next(t for t in list_tasks(task.directory, 0) if t.label == task.label)
    for event in events:
        (grade,) = whole_task.grade_detections([event])
        calls = (call for call in whole_task.expected if call.file == event.file)
        if grade == TRUE and not any(c.start < event.end and event.start < c.end for c in calls):
            grade = FALSE
        yield Decision(event, VERDICTS[grade])


def run_task(task: Task, store_path: Path) -> Outcome:
    original = task._replace(support=task.support[:1]).enroll()
    review = Review(original, task.files, store_path)
    outcome, recognizers = Outcome([], [], [], []), [original]
    page = review.select_events(PAGE_SIZE)
    for _ in range(ROUND_COUNT):
        for decision in review_events(task, page):
            start = time.perf_counter()
            review.store.add([decision])
            outcome.decision_seconds.append(time.perf_counter() - start)
        start, cpu_start = time.perf_counter(), time.process_time()
        page = review.select_events(PAGE_SIZE)
        outcome.page_seconds.append(time.perf_counter() - start)
        outcome.page_cpu_seconds.append(time.process_time() - cpu_start)
        recognizers.append(review.refit_recognizer())
    reviewed = [decision.event for decision in review.store.read_decisions()]
    outcome.counts.extend(count_unseen(task, r, reviewed) for r in [*recognizers, task.enroll()])
    return outcome


def count_unseen(task: Task, recognizer: Recognizer, reviewed: Sequence[Event]) -> EventCounts:
    """Score without the reviewed events, and without the detections of either them or their calls."""

    def drop_overlapping(events: Sequence[Event], others: Sequence[Event]) -> list[Event]:
        return [e for e in events if not any(is_overlapping(e, other) for other in others)]

    unseen = drop_overlapping(task.expected, reviewed)
    seen = [*reviewed, *set(task.expected).difference(unseen)]
    detections = drop_overlapping(recognizer.detect(task.files), seen)
    return task._replace(expected=unseen).count_events(detections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--development", action="store_true")
    options = parser.parse_args()
    print(
        f"{'F1 after decisions':18} {'unseen':>6}", *(f"{n:>5}" for n in (0, 10, 20, 30)), "marked"
    )
    outcomes, set_scores = [], []
    for directory in list_sets():
        if options.sets and directory.name not in options.sets:
            continue
        set_outcomes = []
        for task in select_tasks(directory, options):
            with tempfile.TemporaryDirectory() as store_directory:
                set_outcomes.append(run_task(task, Path(store_directory, "decisions.sqlite")))
        outcomes += set_outcomes
        totals = [sum_counts(c) for c in zip(*(o.counts for o in set_outcomes), strict=True)]
        if totals and (unseen_count := totals[0].found + totals[0].missed) >= MIN_UNSEEN_COUNT:
            set_scores.append([counts.f1 for counts in totals])
            scores = (f"{score:.3f}" for score in set_scores[-1])
            print(f"{directory.name:18} {unseen_count:6}", *scores, flush=True)
        else:
            print(f"{directory.name:18} too few unseen events", flush=True)
    means = np.mean(set_scores, axis=0)
    print(f"{'mean of the sets':25}", *(f"{score:.3f}" for score in means))
    drops = -np.diff(np.array(set_scores)[:, :-1])
    print(
        f"Rounds that lower a set's F1 by over {MAX_DROP}: {(drops > MAX_DROP).sum()} of "
        f"{drops.size}; the largest drop is {max(0, drops.max()):.3f}"
    )
    for name in Outcome._fields[1:]:
        values = [value for outcome in outcomes for value in getattr(outcome, name)]
        print(f"{name}: median {median(values):.3f}, maximum {max(values):.3f}")


if __name__ == "__main__":
    main()
