"""`audiofew explain`."""

from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.options import add_channel_option, add_output_options, add_recognizer_argument
from audiofew.cli.predict import COLUMNS
from audiofew.cli.terminal import escape_control_characters, print_table
from audiofew.errors import InputError
from audiofew.utils.outputs import check_output, write_output


def run(arguments: list[str]) -> None:
    parser = create_parser("explain")
    add_recognizer_argument(parser)
    parser.add_argument("file", type=Path, metavar="FILE", help="a clip")
    add_output_options(parser, "FILE.png")
    add_channel_option(parser)
    options = parser.parse_args(arguments)
    check_output(options.output, options.overwrite, suffix=".png")
    if options.file.is_dir():
        raise InputError(f"{options.file} is a directory. Name one clip.")

    from audiofew.recognizer import Recognizer

    recognizer = Recognizer.load(options.recognizer)
    prediction, image = recognizer.explain(options.file, channel=options.channel)
    write_output(options.output, image, options.overwrite)
    print_table(COLUMNS, [[getattr(prediction, column) for column in COLUMNS]])
    print(f"\nSaved in {escape_control_characters(options.output)}")
