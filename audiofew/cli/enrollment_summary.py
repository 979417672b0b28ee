"""Prints what `enroll` and `update` produced."""

from pathlib import Path
from typing import TYPE_CHECKING

from audiofew.cli.terminal import escape_control_characters, print_table

if TYPE_CHECKING:
    from audiofew.recognizer import Recognizer


def print_enrollment(recognizer: "Recognizer", path: Path) -> None:
    from audiofew.recognition.storage import get_examples_path

    enrollment = recognizer.enrollment
    labels, band = enrollment.labels.tolist(), enrollment.band
    counts = {name: labels.count(index) for index, name in enumerate(enrollment.class_names)}
    checks = recognizer.detection_model.self_checks if counts else []
    detected = {
        check.label: f"{check.recovered_count} of {check.example_count}"
        for check in checks
        if check.recovered_count is not None
    }
    rows = [
        [name, counts.get(name, 0), detected.get(name, "not checked")]
        for name in recognizer.classes
    ]
    if background_count := labels.count(len(counts)):
        rows.append(["(background)", background_count, ""])
    print_table(["class", "examples", "detected when left out"], rows)
    lines = [
        "",
        *(f"{check.label}: {check.problem}" for check in checks if check.problem),
        *(f"{item.label} is described as: {item.text}" for item in enrollment.options.descriptions),
        *_describe_limit(recognizer),
        *_describe_choice(recognizer.encoder_weights),
        f"The band is {band.low:,.0f} to {band.high:,.0f} Hz.",
        f"The encoder's licence: {recognizer.licence}.",
    ]
    if counts:
        lines.append(
            f"The examples' audio, for update and explain, is in {get_examples_path(path)}."
        )
    print("\n".join(map(escape_control_characters, [*lines, f"Saved in {path}"])))


def _describe_limit(recognizer: "Recognizer") -> list[str]:
    from audiofew.recognition.one_class import DEFAULT_FALSE_ALARM_RATE, MIN_GROUP_COUNT

    enrollment = recognizer.enrollment
    if len(recognizer.classes) > 1 or enrollment.options.descriptions:
        return []
    recordings = enrollment.recordings[enrollment.labels == 0].tolist()
    if len(recordings) < MIN_GROUP_COUNT:
        return [f"With {MIN_GROUP_COUNT} examples or more, `predict` also gives an anomaly score."]
    rate = enrollment.options.false_alarm_rate or DEFAULT_FALSE_ALARM_RATE
    scope = "recordings like these"
    if len(set(recordings)) < MIN_GROUP_COUNT:
        scope = "the same recordings; add others to fit it to new ones"
    return [f"`predict` has a false alarm rate of about {100 * rate:g}%, on {scope}."]


def _describe_choice(weights: dict[str, float]) -> list[str]:
    if len(weights) == 1:
        return []
    shares = ", ".join(f"{name} {weight:.0%}" for name, weight in weights.items() if weight)
    dropped_names = ", ".join(name for name, weight in weights.items() if not weight)
    note = f" Dropped, as they add nothing here: {dropped_names}." if dropped_names else ""
    return [f"The encoders' weights: {shares}.{note}"]
