"""Options that several commands take."""

import argparse
from pathlib import Path
from typing import Any

EXAMPLES_HELP = "one directory per class, a CSV of path and label, or recordings with --annotations"
EXAMPLE_OPTION_NAMES = (
    *("annotations", "label_column", "columns", "background"),
    *("channel", "encoder", "commercial", "false_alarm_rate", "band", "text"),
)


def add_recognizer_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recognizer", type=Path, metavar="NAME.safetensors", help="the output of `enroll`"
    )


def add_clip_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="clips, or directories of them"
    )


def add_channel_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channel", type=int, metavar="N", help="counted from 1 (default: mix all)"
    )


def add_threshold_option(parser: argparse.ArgumentParser, default: float | None = 0.5) -> None:
    help_text = "the minimum probability of an event (in detection 0.5 by default)"
    parser.add_argument("--threshold", type=float, default=default, metavar="P", help=help_text)


def add_label_column_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--label_column", metavar="TITLE", help="the table's column of labels")


class _ColumnAction(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        option_string: str | None = None,
    ) -> None:
        role, _, title = str(value).partition("=")
        if not title:
            parser.error(f"--columns {value} must be ROLE=TITLE, such as start=t1")
        namespace.columns = {**namespace.columns, role.strip().lower(): title}


def add_columns_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        action=_ColumnAction,
        default={},
        metavar="ROLE=TITLE",
        help="the column that holds the file, start, end, duration, low, high, probability or "
        "channel, if its title is unknown or ambiguous; may be repeated",
    )


def add_example_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--annotations",
        type=Path,
        metavar="FILE",
        help="a table of the examples' times, such as a Raven table or Audacity labels",
    )
    add_label_column_option(parser)
    add_columns_option(parser)
    parser.add_argument(
        "--background",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="audio that is none of the classes",
    )
    add_channel_option(parser)


def get_example_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name in EXAMPLE_OPTION_NAMES}


def add_enrollment_options(parser: argparse.ArgumentParser, needs_examples: bool = True) -> None:
    count = None if needs_examples else "?"
    parser.add_argument("examples", type=Path, nargs=count, metavar="EXAMPLES", help=EXAMPLES_HELP)
    add_example_options(parser)
    add_encoder_option(parser)
    add_commercial_option(parser)
    add_band_option(parser, "those of the examples")
    parser.add_argument(
        "--false_alarm_rate",
        type=float,
        metavar="P",
        help="with one class, the share of its sounds to call unknown (default: 0.05)",
    )


class _TextAction(argparse.Action):
    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        texts = dict(namespace.text)
        label, _, description = str(values).partition("=")
        if not label.strip() or not description.strip():
            parser.error(f'--text {values} must be LABEL=DESCRIPTION, such as "dog=a dog barking"')
        namespace.text = texts | {label: [*texts.get(label, ()), description]}


def add_text_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--text",
        action=_TextAction,
        default={},
        metavar="LABEL=DESCRIPTION",
        help="describe a class in English, through the encoder clap; may be repeated",
    )


def add_band_option(parser: argparse.ArgumentParser, default_description: str) -> None:
    help_text = f"the frequencies to use, in Hz (default: {default_description})"
    parser.add_argument("--band", type=float, nargs=2, metavar=("LOW", "HIGH"), help=help_text)


def add_encoder_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder",
        action="append",
        metavar="NAME",
        help="bundled (the default), clap, whisper, birdnet or perch, which are downloaded once; auto "
        "for all that have been; FILE.onnx or FILE.tflite, with ,rate=HZ ,window=S ,output=NAME as "
        "needed; a run's directory; or a Hub name. May be repeated",
    )


def add_commercial_option(parser: argparse.ArgumentParser) -> None:
    help_text = "use only encoders whose licences allow commercial use (default encoder: auto)"
    parser.add_argument("--commercial", action="store_true", help=help_text)


def add_output_options(
    parser: argparse.ArgumentParser, metavar: str, required: bool = True
) -> None:
    help_text = "the file to write" + ("" if required else " (default: print)")
    parser.add_argument("--output", type=Path, required=required, metavar=metavar, help=help_text)
    parser.add_argument("--overwrite", action="store_true", help="replace it if it exists")


def add_min_gap_option(parser: argparse.ArgumentParser) -> None:
    help_text = "join events closer than S seconds"
    parser.add_argument("--min_gap", type=float, default=0.0, metavar="S", help=help_text)


def has_duplicate_paths(*paths: Path | None) -> bool:
    """Return whether two of `paths` resolve to one file. None stands for an omitted option."""
    resolved_paths = [path.resolve() for path in paths if path]
    return len(set(resolved_paths)) < len(resolved_paths)
