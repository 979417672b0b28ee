"""`audiofew predict`."""

from audiofew.cli import create_parser
from audiofew.cli.options import (
    add_channel_option,
    add_clip_arguments,
    add_output_options,
    add_recognizer_argument,
)
from audiofew.cli.terminal import print_table
from audiofew.errors import raise_failures
from audiofew.utils.outputs import check_output, write_output
from audiofew.utils.process import retain_freed_memory
from audiofew.utils.progress import track_progress
from audiofew.utils.tables import format_csv, format_json

COLUMNS = "file", "label", "probability", "nearest"


def run(arguments: list[str]) -> None:
    parser = create_parser("predict")
    add_recognizer_argument(parser)
    add_clip_arguments(parser)
    add_output_options(parser, "FILE.csv", required=False)
    parser.add_argument(
        "--format",
        choices=["table", "csv", "json"],
        help="default: a table, or the format of the output's extension",
    )
    parser.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="the probability below which a clip is unknown (default: if that is the likeliest)",
    )
    add_channel_option(parser)
    options = parser.parse_args(arguments)
    check_output(options.output, options.overwrite)
    retain_freed_memory()

    from audiofew.recognition.inputs import list_inputs
    from audiofew.recognizer import Recognizer

    recognizer, inputs = Recognizer.load(options.recognizer), list_inputs(options.paths)
    results = recognizer.iterate_predictions(inputs, options.channel, options.threshold)
    predictions = list(track_progress(results, f"Classifying {len(inputs):,} file(s)", len(inputs)))
    has_anomalies = any(prediction.anomaly is not None for prediction in predictions)
    columns = (*COLUMNS, "anomaly") if has_anomalies else COLUMNS
    records = [
        {column: getattr(prediction, column) for column in columns}
        for prediction in predictions
        if not prediction.error
    ]
    format_name = options.format or (
        options.output.suffix.lower()[1:] if options.output else "table"
    )
    if format_name == "table" and not options.output:
        print_table(columns, [list(record.values()) for record in records])
    else:
        text = format_json(records) if format_name == "json" else format_csv(records, columns)
        if not options.output:
            print(text, end="")
        elif records:
            write_output(options.output, text, options.overwrite)
    raise_failures([prediction.error for prediction in predictions], parameter="channel")
