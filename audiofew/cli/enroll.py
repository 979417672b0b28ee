"""`audiofew enroll`."""

from audiofew.cli import create_parser
from audiofew.cli.enrollment_summary import print_enrollment
from audiofew.cli.options import (
    add_enrollment_options,
    add_output_options,
    add_text_option,
    get_example_options,
)
from audiofew.utils.outputs import check_output
from audiofew.utils.process import retain_freed_memory


def run(arguments: list[str]) -> None:
    parser = create_parser("enroll")
    add_enrollment_options(parser, needs_examples=False)
    add_text_option(parser)
    add_output_options(parser, "NAME.safetensors")
    options = parser.parse_args(arguments)
    if not options.examples and not options.text:
        parser.error("name the EXAMPLES, or describe the classes with --text")
    check_output(options.output, overwrite=True, suffix=".safetensors")
    retain_freed_memory()

    from audiofew.recognition.storage import check_replaceable
    from audiofew.recognizer import Recognizer

    if not options.overwrite:
        check_replaceable(options.output, known_version=None)
    recognizer = Recognizer.enroll(options.examples, **get_example_options(options))
    recognizer.save(options.output, options.overwrite)
    print_enrollment(recognizer, options.output)
