"""`audiofew precision`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from audiofew.annotations import Event
from audiofew.cli import create_parser
from audiofew.cli.options import add_output_options, has_duplicate_paths
from audiofew.cli.survey_options import (
    DECISION_HELP,
    add_directory_option,
    add_events_argument,
    add_recordings_option,
)
from audiofew.cli.terminal import escape_control_characters, print_table
from audiofew.errors import InputError, format_list
from audiofew.survey.decisions import Decision, Verdict, match_decisions
from audiofew.survey.sampling import DEFAULT_SAMPLE_SIZE, draw_sample
from audiofew.utils.outputs import check_output, write_output
from audiofew.utils.tables import format_csv

if TYPE_CHECKING:
    from audiofew.survey.pages import ReviewDirectory
    from audiofew.survey.precision import PrecisionEstimate

PAGE_PREFIX = "sample"
TABLE_HEADER = (
    *("label", "threshold", "events", "reviewed"),
    *("precision", "95% interval", "corrected count", "95% interval"),
)


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("precision")
    parser.epilog = "The first run writes a random sample to review. The next prints the estimates."
    add = parser.add_argument
    add_events_argument(parser)
    add_directory_option(parser)
    add(
        "--sample_size",
        type=int,
        default=DEFAULT_SAMPLE_SIZE,
        metavar="N",
        help="events to review per class (default: %(default)s)",
    )
    add(
        "--min_precision", type=float, metavar="P", help="find the lowest threshold that reaches it"
    )
    add_output_options(parser, "FILE.csv", required=False)
    add("--plot", type=Path, metavar="FILE.png", help="precision against threshold")
    add_recordings_option(parser, "if they are not where the table says", required=False)
    options = parser.parse_args(arguments)
    if has_duplicate_paths(options.events, options.output, options.plot):
        parser.error("EVENTS.csv, --output and --plot must be different files")
    return options


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)

    from audiofew.survey.pages import ReviewDirectory
    from audiofew.survey.precision import check_min_precision, estimate_precision

    if options.min_precision is not None:
        check_min_precision(options.min_precision)
    check_output(options.output, options.overwrite)
    check_output(options.plot, options.overwrite, suffix=".png")
    events = _read_events(options.events, options.recordings)
    directory = ReviewDirectory(options.directory)
    tables = _update_sample(directory, events, options.sample_size)
    estimates = estimate_precision(events, directory.store.read_decisions())
    if any(estimate.reviewed_count for estimate in estimates):
        _write_estimates(estimates, options)
        if options.min_precision is not None:
            _print_thresholds(estimates, options.min_precision)
    for table, count in tables.items():
        print(f"{table} has {count:,} clip(s) to review. {DECISION_HELP}.")
    if tables:
        print("Then run this command again.")


def _read_events(table: Path, recordings: list[Path] | None) -> list[Event]:
    from audiofew.annotations.reading import read_events
    from audiofew.recognition.inputs import list_inputs
    from audiofew.survey.recordings import assign_recordings

    if not (events := read_events(table)):
        raise InputError(f"{table} has no events.")
    if recordings:
        return assign_recordings(events, [item.name for item in list_inputs(recordings)])
    if missing := sorted(file for file in {e.file for e in events} if not os.path.isfile(file)):
        names = format_list((file or "(the table names no file)" for file in missing), 5)
        raise InputError(
            f"{len(missing):,} file(s) of {table} were not found. Name their directory with "
            f"--recordings:{names}"
        )
    return events


def _update_sample(
    directory: "ReviewDirectory", events: list[Event], sample_size: int
) -> dict[Path, int]:
    """Write a page of the sampled events that no page lists. Return the undecided count per table."""
    pages = directory.import_pages(PAGE_PREFIX)
    decisions = directory.store.read_decisions()
    remaining = draw_sample(events, sample_size, decisions)
    counts = {}
    for page in pages:
        matches = match_decisions(remaining, [Decision(e, Verdict.UNSURE) for e in page.undecided])
        remaining = [event for event, match in zip(remaining, matches, strict=True) if not match]
        counts[page.table] = len(matches) - len(remaining)
    if remaining:
        counts[directory.write_page(PAGE_PREFIX, remaining)] = len(remaining)
    return {table: count for table, count in counts.items() if count}


def _write_estimates(estimates: Sequence["PrecisionEstimate"], options: argparse.Namespace) -> None:
    if options.output:
        text = format_csv([estimate._asdict() for estimate in estimates])
        write_output(options.output, text, options.overwrite)
    else:
        print_table(TABLE_HEADER, [_format_estimate(estimate) for estimate in estimates])
    if options.plot:
        from audiofew.survey.plots import plot_precision
        from audiofew.utils.plotting import render_png

        write_output(options.plot, render_png(plot_precision, estimates) or b"", options.overwrite)


def _format_estimate(estimate: "PrecisionEstimate") -> list[object]:
    return [
        *(estimate.label, estimate.threshold, estimate.event_count, estimate.reviewed_count),
        "" if estimate.precision is None else estimate.precision,
        f"{estimate.precision_low:.2f} to {estimate.precision_high:.2f}",
        "" if estimate.corrected_count is None else round(estimate.corrected_count),
        f"{estimate.corrected_count_low} to {estimate.corrected_count_high}",
    ]


def _print_thresholds(estimates: Sequence["PrecisionEstimate"], min_precision: float) -> None:
    from audiofew.survey.precision import find_thresholds

    for label, estimate in find_thresholds(estimates, min_precision).items():
        name = escape_control_characters(label)
        if estimate is None:
            print(
                f"{name}: no threshold is shown to reach a precision of {min_precision:g}. A larger "
                "--sample_size narrows the intervals."
            )
        else:
            print(
                f"{name}: threshold {estimate.threshold:g} has a precision of at least "
                f"{min_precision:g}, and keeps {estimate.event_count:,} event(s)."
            )
