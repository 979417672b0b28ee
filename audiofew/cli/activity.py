"""`audiofew activity`."""

import argparse
import logging
from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import add_output_options, has_duplicate_paths
from audiofew.cli.survey_options import TIME_ZONE_HELP, add_events_argument, add_recordings_option
from audiofew.errors import raise_failures
from audiofew.utils.outputs import check_output, write_output

logger = logging.getLogger(__name__)


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("activity")
    parser.epilog = "A recording's site is its directory. An event counts where it starts."
    add = parser.add_argument
    add_events_argument(parser)
    add_recordings_option(
        parser, "all that were searched, also those without events", required=True
    )
    add("--interval", default="1h", help="such as 10min, 1h or 1d (default: %(default)s)")
    add_output_options(parser, "FILE.csv")
    add("--plot", type=Path, metavar="FILE.png", help="events per recorded hour, by day and hour")
    add("--time_zone", metavar="ZONE", help=TIME_ZONE_HELP)
    options = parser.parse_args(arguments)
    if has_duplicate_paths(options.events, options.output, options.plot):
        parser.error("EVENTS.csv, --output and --plot must be different files")
    return options


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)

    from audiofew.annotations.reading import read_events
    from audiofew.survey.activity import HOUR, compute_activity, format_activity, parse_interval
    from audiofew.survey.recordings import read_recordings

    interval = parse_interval(options.interval)
    check_output(options.output, options.overwrite)
    check_output(options.plot, options.overwrite, suffix=".png")
    events = read_events(options.events)
    recordings = read_recordings(options.recordings, options.time_zone)
    if rows := compute_activity(events, recordings, interval):
        write_output(options.output, format_activity(rows), options.overwrite)
        event_count = sum(row.event_count or 0 for row in rows)
        site_count = len({row.site for row in rows})
        logger.info(f"Counted {event_count:,} event(s) at {site_count:,} site(s)")
    if rows and options.plot:
        from audiofew.survey.plots import plot_activity
        from audiofew.utils.plotting import render_png

        if HOUR % interval:
            rows = compute_activity(events, recordings, HOUR)
        write_output(options.plot, render_png(plot_activity, rows) or b"", options.overwrite)
    raise_failures([recording.error for recording in recordings])
