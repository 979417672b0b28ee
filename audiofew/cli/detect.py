"""`audiofew detect`."""

import argparse
import functools
import logging
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

from audiofew.annotations import Event
from audiofew.annotations.writing import (
    COLUMNS,
    EVENT_FORMATS,
    TIMESTAMP_FORMATS,
    format_events,
    format_json_line,
    format_timestamp,
    get_track_paths,
)
from audiofew.cli import create_parser
from audiofew.cli.options import (
    add_channel_option,
    add_min_gap_option,
    add_output_options,
    add_recognizer_argument,
    add_threshold_option,
    has_duplicate_paths,
)
from audiofew.cli.slurm_options import add_shard_options, get_slurm_config
from audiofew.cli.survey_options import TIME_ZONE_HELP
from audiofew.cli.terminal import print_table
from audiofew.errors import InputError, raise_failures
from audiofew.utils.outputs import check_output, write_output
from audiofew.utils.tables import format_csv

if TYPE_CHECKING:
    from io import BufferedReader

    from audiofew.detection.search import DetectionResult
    from audiofew.embedding.base import Embedder

FORMATS_BY_SUFFIX = {".json": "json", ".txt": "raven"}
STDIN = Path("-")
FILE_OPTIONS = (
    *("output", "summary", "timeline", "clips", "channel", "exclusive"),
    *("timestamps", "time_zone", "slurm", "shards"),
)

logger = logging.getLogger(__name__)


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("detect")
    parser.epilog = "Each file's events are cached, so the same command resumes a stopped job."
    add = parser.add_argument
    add_recognizer_argument(parser)
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="recordings or directories, or - for stdin",
    )
    add("--sample_rate", type=int, metavar="R", help="that of the 16-bit mono PCM on stdin, in Hz")
    add_output_options(parser, "FILE.csv", required=False)
    add(
        "--format",
        choices=["table", *EVENT_FORMATS],
        help="by default a table, or by the output's extension (.txt is raven). Audacity labels of "
        "several recordings go into the directory that --output names",
    )
    add_threshold_option(parser)
    add_min_gap_option(parser)
    add(
        "--exclusive",
        action="store_true",
        help="the classes are states that follow each other, such as idle and running: label whole "
        "stretches, which never overlap",
    )
    add("--summary", type=Path, metavar="FILE.csv", help="each file's seconds, events and problems")
    add("--timeline", type=Path, metavar="FILE.png", help="a plot of the events")
    add("--clips", type=Path, metavar="DIR", help="each class's best and most doubtful events")
    add_channel_option(parser)
    add("--timestamps", action="store_true", help="add a column of each event's date and time")
    add("--time_zone", metavar="ZONE", help=f"{TIME_ZONE_HELP}; implies --timestamps")
    add_shard_options(parser)
    options = parser.parse_args(arguments)
    if STDIN in options.paths:
        _check_stream_options(parser, options)
        return options
    if options.sample_rate is not None:
        parser.error("--sample_rate is only for stdin (-): a file states its own")
    if options.exclusive and (options.min_gap or options.slurm is not None):
        parser.error("--exclusive takes no --min_gap or --slurm")
    output = options.output
    if not options.format:
        options.format = FORMATS_BY_SUFFIX.get(output.suffix.lower(), "csv") if output else "table"
    if output and options.format == "table":
        parser.error("--format table is only printed: omit --output")
    if has_duplicate_paths(output, options.summary, options.timeline):
        parser.error("--output, --summary and --timeline must be different files")
    options.timestamps |= bool(options.time_zone)
    if options.timestamps and options.format not in ("table", *TIMESTAMP_FORMATS):
        parser.error(f"--format {options.format} has no column for --timestamps")
    return options


def _check_stream_options(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if len(options.paths) > 1:
        parser.error("stdin (-) cannot be searched together with files")
    if options.sample_rate is None:
        parser.error("stdin (-) needs --sample_rate")
    names = [f"--{name}" for name in FILE_OPTIONS if getattr(options, name) not in (None, False)]
    if options.format not in (None, "json"):
        names.append(f"--format {options.format}")
    if names:
        parser.error(f"stdin (-) gives JSON lines on stdout, and takes no {' or '.join(names)}")


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)
    if STDIN in options.paths:
        _search_stdin(options)
    else:
        _search_recordings(options)


def _search_stdin(options: argparse.Namespace) -> None:
    from audiofew.audio.raw import read_pcm_blocks
    from audiofew.recognizer import Recognizer

    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("There is no pipe on stdin. Send it 16-bit mono PCM, or name a recording.")
    detector = Recognizer.load(options.recognizer).create_detector(
        options.sample_rate, threshold=options.threshold, min_gap=options.min_gap
    )
    if labels := detector.skipped_labels:
        logger.warning(f"{options.sample_rate:,} Hz is too low to search for {', '.join(labels)}")
    for block in read_pcm_blocks(cast("BufferedReader", sys.stdin.buffer)):
        _print_json_lines(detector.process(block))
    _print_json_lines(detector.flush())


def _print_json_lines(events: Sequence[Event]) -> None:
    for event in events:
        print(format_json_line(event), flush=True)


def _search_recordings(options: argparse.Namespace) -> None:
    from audiofew.audio.timestamps import parse_time_zone
    from audiofew.detection.clips import check_clip_directory, write_review_clips
    from audiofew.detection.detector import check_settings
    from audiofew.detection.job import search_files, search_shards
    from audiofew.recognition.inputs import list_inputs
    from audiofew.recognizer import Recognizer

    check_settings(options.threshold, options.min_gap)
    slurm_config = get_slurm_config(options)
    options.time_zone = parse_time_zone(options.time_zone) if options.time_zone else None
    recognizer, recordings = Recognizer.load(options.recognizer), list_inputs(options.paths)
    destinations = _assign_outputs(options, [recording.name for recording in recordings])
    for path in (*destinations, options.summary):
        check_output(path, options.overwrite)
    check_output(options.timeline, options.overwrite, suffix=".png")
    if options.clips:
        check_clip_directory(options.clips)

    if options.exclusive:
        from audiofew.detection.states import segment_recordings

        unfiltered = segment_recordings(recognizer.predictor, recordings, options.channel)
    elif slurm_config:
        model = recognizer.detection_model
        load_embedder = functools.partial(_load_embedder, options.recognizer)
        unfiltered = search_shards(model, load_embedder, recordings, slurm_config, options.channel)
    else:
        model, embedder = recognizer.detection_model, recognizer.detection_embedder
        unfiltered = search_files(model, embedder, recordings, options.channel)
    results = [
        result._replace(events=result.select_events(options.threshold, options.min_gap))
        for result in unfiltered
    ]
    searched = {result.file: result for result in results if not result.error}
    for path, files in destinations.items():
        if selected := [searched[file] for file in files if file in searched]:
            _write_events(selected, path, options)
    _write_summaries(results, recognizer.classes, options)
    if options.clips:
        events = [event for result in unfiltered for event in result.events]
        clip_count = write_review_clips(events, options.clips, options.threshold)
        logger.info(f"Saved {clip_count} clip(s) in {options.clips}")
    _report_outcome(results)


def _load_embedder(recognizer_path: Path) -> "Embedder":
    from audiofew.recognizer import Recognizer

    return Recognizer.load(recognizer_path).detection_embedder


def _assign_outputs(options: argparse.Namespace, files: list[str]) -> dict[Path | None, list[str]]:
    """Map each output file, or None for stdout, to the recordings whose events it gets."""
    output = options.output
    if options.format != "audacity" or (len(files) == 1 and not (output and output.is_dir())):
        return {output: files}
    if not output or output.is_file():
        raise InputError("Audacity labels of several recordings need a directory as --output.")
    return {output / track: [file] for file, track in get_track_paths(files).items()}


def _write_events(
    results: Sequence["DetectionResult"], path: Path | None, options: argparse.Namespace
) -> None:
    events = [event for result in results for event in result.events]
    timestamps = None
    if options.timestamps:
        from audiofew.survey.recordings import compute_timestamps

        timestamps = compute_timestamps(events, options.time_zone)
    if options.format == "table":
        _print_events(events, timestamps)
        return
    durations = {result.file: result.seconds for result in results}
    text = format_events(events, options.format, durations, timestamps)
    if path:
        write_output(path, text, options.overwrite)
    else:
        print(text, end="")


def _print_events(events: Sequence[Event], timestamps: Sequence[datetime | None] | None) -> None:
    rows = [[e.file, f"{e.start:.3f}", f"{e.end:.3f}", e.label, e.probability] for e in events]
    if timestamps is None:
        print_table(COLUMNS, rows)
        return
    for row, timestamp in zip(rows, timestamps, strict=True):
        row.append(format_timestamp(timestamp))
    print_table([*COLUMNS, "timestamp"], rows)


def _write_summaries(
    results: Sequence["DetectionResult"], class_names: list[str], options: argparse.Namespace
) -> None:
    from audiofew.detection.summary import plot_timeline, summarize_results

    if options.summary:
        text = format_csv(summarize_results(results, class_names))
        write_output(options.summary, text, options.overwrite)
    if options.timeline:
        from audiofew.utils.plotting import render_png

        png = render_png(plot_timeline, results, class_names)
        write_output(options.timeline, png or b"", options.overwrite)


def _report_outcome(results: Sequence["DetectionResult"]) -> None:
    for result in results:
        if result.warning:
            logger.warning(f"{result.file}: {result.warning}")
    event_count = sum(len(result.events) for result in results)
    minutes = sum(result.seconds for result in results) / 60
    logger.info(f"{event_count:,} event(s) in {minutes:,.1f} minutes")
    raise_failures([result.error for result in results], parameter="channel")
