"""`audiofew review`."""

import argparse
import logging
from collections import Counter
from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import add_channel_option, add_recognizer_argument
from audiofew.cli.survey_options import DECISION_HELP, add_directory_option
from audiofew.errors import InputError

PAGE_PREFIX = "page"
REFITTED_NAME = "recognizer.safetensors"

logger = logging.getLogger(__name__)


def _parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = create_parser("review")
    parser.epilog = (
        f"Each run reads the decisions in DIR's tables, refits DIR/{REFITTED_NAME}, and writes the "
        "next page."
    )
    add = parser.add_argument
    add_recognizer_argument(parser)
    add("paths", nargs="+", type=Path, metavar="PATH", help="recordings, or directories of them")
    add_directory_option(parser)
    add("--count", type=int, default=10, metavar="N", help="events per page (default: %(default)s)")
    add_channel_option(parser)
    options = parser.parse_args(arguments)
    if options.count < 1:
        parser.error("--count must be at least 1")
    for path in options.paths:
        if options.directory.resolve().is_relative_to(path.resolve()):
            parser.error(f"--directory must be outside {path}, or its clips would be searched too")
    return options


def run(arguments: list[str]) -> None:
    options = _parse_arguments(arguments)

    from audiofew.recognizer import Recognizer
    from audiofew.review import Review
    from audiofew.survey.pages import ReviewDirectory

    refitted_path = options.directory / REFITTED_NAME
    if refitted_path.resolve() == options.recognizer.resolve():
        raise InputError(
            f"{refitted_path} is the output of each run. Name the recognizer that the review started "
            "from, or choose another --directory."
        )
    recognizer = Recognizer.load(options.recognizer)
    directory = ReviewDirectory(options.directory)
    if refitted_path.exists() and not directory.store.read_history():
        raise InputError(f"{refitted_path} is not from a review. Choose another --directory.")
    review = Review(recognizer, options.paths, directory.store, options.channel)
    pages = directory.import_pages(PAGE_PREFIX)
    if directory.store.read_history():
        review.refit_recognizer().save(refitted_path, overwrite=True)
        counts = Counter(decision.verdict for decision in directory.store.read_decisions())
        summary = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(counts.items()))
        print(f"Refitted {refitted_path} from {counts.total():,} decision(s): {summary or 'none'}")
    if pages and len(pages[-1].undecided) == len(pages[-1].events) > 0:
        table = pages[-1].table
    elif events := review.select_events(options.count):
        table = directory.write_page(PAGE_PREFIX, events)
    else:
        print("No undecided event was found.")
        return
    print(f"Listen to the clips of {table}. {DECISION_HELP}. Then run this command again.")
