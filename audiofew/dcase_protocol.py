"""The protocol of the DCASE few-shot bioacoustic task (task 5), on a directory of its data."""

from collections import defaultdict
from pathlib import Path

from audiofew.annotations import UNCERTAIN_LABEL, Event
from audiofew.annotations.reading import read_events
from audiofew.annotations.scoring import DCASE_SHOTS, EventCounts, score_recording, sum_counts
from audiofew.audio.search import find_audio
from audiofew.embedding.loading import EncoderSource, load_embedder
from audiofew.errors import InputError, format_list
from audiofew.recognizer import Recognizer
from audiofew.utils.progress import track_progress


def run_protocol(
    directory: Path, encoder: EncoderSource | None, threshold: float, iou: float
) -> dict[str, EventCounts]:
    """Enroll each recording's first five events and search it. Return each subdirectory's counts."""
    references = _read_references(directory)
    embedder = load_embedder(encoder)
    counts = defaultdict[str, list[EventCounts]](list)
    description = f"Searching {len(references):,} recording(s)"
    for path, reference in track_progress(references.items(), description, len(references)):
        support = [event for event in reference if event.label != UNCERTAIN_LABEL][:DCASE_SHOTS]
        uncertain = [
            event
            for event in reference
            if event.label == UNCERTAIN_LABEL and event.start < support[-1].end
        ]
        recognizer = Recognizer.enroll(path, annotations=support + uncertain, encoder=embedder)
        detected = recognizer.detect(path, threshold=threshold)
        class_counts = score_recording(reference, detected, iou, DCASE_SHOTS)
        counts[path.parent.resolve().name] += class_counts.values()
    return {name: sum_counts(recording_counts) for name, recording_counts in counts.items()}


def _read_references(directory: Path) -> dict[Path, list[Event]]:
    csv_paths = (path for path in directory.rglob("[!.]*") if path.suffix.lower() == ".csv")
    tables = {path.with_suffix(""): path for path in csv_paths}
    recordings = find_audio(directory)
    unannotated = [path for path in recordings if path.with_suffix("") not in tables]
    if unannotated or not recordings:
        raise InputError(
            f"{directory} should hold recordings, each with a CSV of the same name."
            + format_list(unannotated, 5)
        )
    references = {}
    for path in recordings:
        table = tables[path.with_suffix("")]
        references[path] = read_events(table)
        labels = [event.label for event in references[path] if event.label != UNCERTAIN_LABEL]
        if len(labels) < DCASE_SHOTS or len(set(labels)) > 1:
            raise InputError(f"{table} should mark {DCASE_SHOTS} or more events of one class.")
    return references
