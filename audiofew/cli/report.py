"""`audiofew report`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from audiofew.cli import create_parser
from audiofew.cli.terminal import escape_control_characters, print_table

if TYPE_CHECKING:
    from audiofew.experiment.report import Report

logger = logging.getLogger(__name__)


def run(arguments: list[str]) -> None:
    parser = create_parser("report")
    add = parser.add_argument
    add("directories", nargs="+", type=Path, metavar="DIR", help="runs, or directories above them")
    add(
        "--output",
        type=Path,
        metavar="DIR",
        help="for the page, the tables and the plot (default: report/ in the first DIR)",
    )
    add("--overwrite", action="store_true", help="also replace edited files, and others' files")
    add("--baseline", metavar="NAME", help="compare each variant with this one only")
    options = parser.parse_args(arguments)

    from audiofew.experiment.report import Report

    report = Report(options.directories, options.baseline)
    output_directory = options.output or options.directories[0] / "report"
    try:
        report.write_files(output_directory, options.overwrite)
    finally:  # the tables are useful even if the files cannot be written
        _print_report(report)
    logger.info(f"Wrote {output_directory / 'report.html'}, and beside it Markdown, CSV and LaTeX")


def _print_report(report: "Report") -> None:
    from audiofew.experiment.formats import blank_repeats

    for section in report.sections:
        _print_lines(section.heading, "")
        for table in section.tables.values():
            _print_lines(table.title)
            print_table(table.header, blank_repeats(table))
            _print_lines(*([""] if table.notes else []), *table.notes, "")
    _print_lines(*report.notes)


def _print_lines(*lines: str) -> None:
    for line in lines:
        print(escape_control_characters(line))
