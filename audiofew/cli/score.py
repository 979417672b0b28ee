"""`audiofew score`."""

import argparse
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, harmonic_mean

from audiofew.annotations import Event
from audiofew.annotations.metrics import compute_average_precision, compute_curve, evaluate_presence
from audiofew.annotations.reading import read_event_pair
from audiofew.annotations.scoring import (
    DCASE_SHOTS,
    DEFAULT_IOU,
    EventCounts,
    Outcomes,
    evaluate_events,
    merge_outcomes,
    sum_counts,
)
from audiofew.cli import create_parser
from audiofew.cli.options import add_columns_option
from audiofew.cli.terminal import print_table
from audiofew.errors import InputError
from audiofew.utils.outputs import check_output, write_output
from audiofew.utils.tables import format_csv

COUNT_COLUMNS = "precision", "recall", "F1", "found", "false", "missed"
CURVE_COLUMNS = "label", "threshold", "precision", "recall", "f1", "found", "false", "missed"
ALL_CLASSES = "(all)"


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("score")
    parser.epilog = (
        "Given only a directory of DCASE task 5 data, it enrolls and detects by that protocol."
    )
    add = parser.add_argument
    add("reference", type=Path, metavar="REFERENCE", help="a table, or a directory of tables")
    add("detections", type=Path, nargs="?", metavar="DETECTIONS", help="likewise")
    add("--threshold", type=float, metavar="P", help="the minimum probability of a detection")
    add(
        "--iou",
        type=float,
        default=DEFAULT_IOU,
        help="the minimum intersection over union of a match (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--dcase", action="store_true", help="score only what follows a class's first five events")
    mode("--presence", action="store_true", help="score the presence of each class per recording")
    mode("--window", type=float, metavar="SECONDS", help="score presence per window of this length")
    add("--average_precision", action="store_true", help="add a column of average precision")
    add(
        "--curve", type=Path, metavar="FILE", help="write the precision-recall curve (.csv or .png)"
    )
    add("--overwrite", action="store_true", help="replace a file that audiofew did not write")
    add("--label_column", metavar="TITLE", help="the labels' column, in each table that has it")
    add_columns_option(parser)
    add("--encoder", metavar="NAME", help="for the DCASE protocol (default: the bundled encoder)")
    options = parser.parse_args(arguments)
    if not 0 < options.iou <= 1:
        parser.error("--iou must be above 0, and at most 1")
    if not 0 <= (options.threshold or 0) <= 1:
        parser.error("--threshold is a probability, from 0 to 1")
    if options.curve and options.curve.suffix.lower() not in (".csv", ".png"):
        parser.error("--curve must be a .csv or a .png file")
    if not options.detections:
        if not options.reference.is_dir():
            parser.error("name the DETECTIONS, or a directory of the DCASE task's data")
        if options.curve or options.average_precision or options.presence or options.window:
            parser.error("--curve, --average_precision, --presence and --window need DETECTIONS")
    return options


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)
    if options.detections:
        _score_tables(options)
    else:
        _score_protocol(options)


def _score_tables(options: argparse.Namespace) -> None:
    check_output(options.curve, options.overwrite)
    reference, detected = read_event_pair(
        options.reference, options.detections, options.label_column, options.columns
    )
    if options.threshold:
        _check_probabilities(detected, options.detections)
    if options.presence or options.window is not None:
        outcomes = evaluate_presence(reference, detected, options.window)
    else:
        outcomes = evaluate_events(reference, detected, options.iou, DCASE_SHOTS * options.dcase)

    threshold = options.threshold or -math.inf
    counts = {label: part.count_events(threshold) for label, part in outcomes.items()}
    rows = [_format_row(label, counts[label]) for label in counts if any(counts[label])]
    rows.append(_format_row(ALL_CLASSES, sum_counts(counts.values())))
    header = ["class", *COUNT_COLUMNS]
    if options.average_precision:
        precisions = {label: compute_average_precision(part) for label, part in outcomes.items()}
        defined_precisions = [value for value in precisions.values() if not math.isnan(value)]
        precisions[ALL_CLASSES] = fmean(defined_precisions or [math.nan])
        header.append("AP")
        for row in rows:
            row.append("-" if math.isnan(precisions[row[0]]) else f"{precisions[row[0]]:.3f}")
    print_table(header, rows)
    if options.curve:
        all_outcomes = {**outcomes, ALL_CLASSES: merge_outcomes(outcomes.values())}
        write_output(options.curve, _format_curves(all_outcomes, options.curve), options.overwrite)


def _check_probabilities(detected: Sequence[Event], path: Path) -> None:
    if event := next((event for event in detected if event.probability > 1), None):
        raise InputError(
            f"{path}, line {event.line}: {event.probability:g} is not a probability, so --threshold "
            "cannot apply. If the column holds percentages, end its title with (%)."
        )


def _format_curves(outcomes: Mapping[str, Outcomes], path: Path) -> str | bytes:
    curves = {label: compute_curve(part) for label, part in outcomes.items()}
    if path.suffix.lower() == ".png":
        from audiofew.annotations.plots import plot_curves
        from audiofew.utils.plotting import render_png

        return render_png(plot_curves, curves) or b""
    rows = [
        (label, threshold, counts.precision, counts.recall, counts.f1, *counts)
        for label, points in curves.items()
        for threshold, counts in points
    ]
    return format_csv([dict(zip(CURVE_COLUMNS, row, strict=True)) for row in rows], CURVE_COLUMNS)


def _score_protocol(options: argparse.Namespace) -> None:
    from audiofew.dcase_protocol import run_protocol

    counts = run_protocol(options.reference, options.encoder, options.threshold or 0.5, options.iou)
    rows = [_format_row(name, directory_counts) for name, directory_counts in counts.items()]
    rows.append(_format_row(ALL_CLASSES, sum_counts(counts.values())))
    print_table(["directory", *COUNT_COLUMNS], rows)
    overall_f1 = harmonic_mean([directory_counts.f1 for directory_counts in counts.values()])
    print(f"\nThe task's metric, the harmonic mean of the directories' F1: {overall_f1:.3f}")


def _format_row(name: str, counts: EventCounts) -> list[str]:
    ratios = counts.precision, counts.recall, counts.f1
    return [name, *(f"{ratio:.3f}" for ratio in ratios), *map(str, counts)]
