"""`audiofew update`."""

from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.enrollment_summary import print_enrollment
from audiofew.cli.options import (
    EXAMPLES_HELP,
    add_example_options,
    add_recognizer_argument,
    add_text_option,
    get_example_options,
)
from audiofew.utils.process import retain_freed_memory


def run(arguments: list[str]) -> None:
    parser = create_parser("update")
    add_recognizer_argument(parser)
    parser.add_argument(
        "--add", type=Path, action="append", default=[], metavar="EXAMPLES", help=EXAMPLES_HELP
    )
    parser.add_argument(
        "--remove",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="a class, background, an example such as dog/bark3.wav, or an enrolled file; removed "
        "before any is added",
    )
    add_example_options(parser)
    add_text_option(parser)
    options = parser.parse_args(arguments)
    if not (options.add or options.remove or options.background or options.text):
        parser.error("name something to --add, to --remove, or as --background or --text")
    if options.annotations and len(options.add) != 1:
        parser.error("--annotations needs one --add, which names the recordings")
    retain_freed_memory()

    from audiofew.recognizer import Recognizer

    example_options = get_example_options(options)
    first_examples, *other_examples = options.add or [None]
    with Recognizer.edit(options.recognizer) as recognizer:
        recognizer.add(first_examples, remove=options.remove, **example_options)
        del example_options["background"]
        for examples in other_examples:
            recognizer.add(examples, **example_options)
    print_enrollment(recognizer, options.recognizer)
