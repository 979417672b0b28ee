"""`audiofew export`."""

from audiofew.cli import create_parser
from audiofew.cli.options import add_output_options, add_recognizer_argument
from audiofew.cli.terminal import escape_control_characters
from audiofew.utils.outputs import check_output


def run(arguments: list[str]) -> None:
    parser = create_parser("export")
    add_recognizer_argument(parser)
    add_output_options(parser, "FILE.onnx")
    options = parser.parse_args(arguments)
    check_output(options.output, options.overwrite, suffix=".onnx")

    from audiofew.export.recognizer_graph import export_recognizer
    from audiofew.recognizer import Recognizer

    recognizer = Recognizer.load(options.recognizer)
    result = export_recognizer(recognizer, options.output, options.overwrite)
    lines = [
        f"waveform: mono float32 samples at {result.sample_rate} Hz, of any length",
        f"probabilities: {', '.join(result.labels)}",
        f"In onnxruntime they differ from those of predict by at most {result.max_error:.1e}.",
        f"The encoder's licence: {recognizer.licence}.",
        f"Saved in {options.output}",
    ]
    print("\n".join(map(escape_control_characters, lines)))
