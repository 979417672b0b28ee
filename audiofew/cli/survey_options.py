"""Options that the commands on tables of detections share."""

import argparse
from pathlib import Path

TIME_ZONE_HELP = "the zone of the recorders' clocks, such as Europe/Berlin or UTC-5"
DECISION_HELP = "Enter y, n or ? under decision, or the right class under new_label"


def add_events_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("events", type=Path, metavar="EVENTS.csv", help="the output of `detect`")


def add_recordings_option(parser: argparse.ArgumentParser, help_text: str, required: bool) -> None:
    parser.add_argument(
        "--recordings", type=Path, nargs="+", required=required, metavar="PATH", help=help_text
    )


def add_directory_option(parser: argparse.ArgumentParser) -> None:
    help_text = "holds the clips, the tables to fill in, and the stored decisions"
    parser.add_argument("--directory", type=Path, required=True, metavar="DIR", help=help_text)
