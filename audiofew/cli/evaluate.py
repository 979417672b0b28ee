"""`audiofew evaluate`."""

from typing import TYPE_CHECKING

from audiofew.cli import create_parser
from audiofew.cli.options import add_enrollment_options, get_example_options
from audiofew.cli.terminal import escape_control_characters, print_table
from audiofew.errors import format_list
from audiofew.utils.process import retain_freed_memory

if TYPE_CHECKING:
    from audiofew.recognition.evaluation import Evaluation

MAX_MATRIX_CLASSES = 20


def run(arguments: list[str]) -> None:
    parser = create_parser("evaluate")
    add_enrollment_options(parser)
    options = parser.parse_args(arguments)
    retain_freed_memory()

    from audiofew.recognizer import Recognizer

    result = Recognizer.evaluate(options.examples, **get_example_options(options))
    if result.in_training:
        print(
            f"This is no benchmark: the encoder was trained on {result.in_training:,} of these "
            "clips, so new ones will do worse.\n"
        )
    if result.is_inconclusive:
        print(
            f"There is too little to tell: {result.recordings} recording(s) can be tested. Add "
            "examples from other recordings of each class.\n"
        )
    if result.recordings:
        _print_accuracy(result)
        _print_encoders(result)
        _print_confusion(result)
    sections = {
        "Not tested, as all their examples are of one recording": result.untested,
        "May be mislabelled": [f"{name} sounds like {label}" for name, label in result.mislabelled],
        "Look like duplicates": [f"{name} and {copy}" for name, copy in result.duplicates],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}:{format_list(map(escape_control_characters, lines))}")


def _print_accuracy(result: "Evaluation") -> None:
    low, high = result.interval
    print(
        f"Accuracy {result.accuracy:.1%} (95% interval {low:.0%} to {high:.0%}), on "
        f"{result.confusion.sum():,} examples from {result.recordings:,} recordings."
    )
    if len(result.classes) > 1:
        print(f"The nearest class is right for {result.nearest_accuracy:.1%}.")
    if result.curve:
        points = ", ".join(f"{size}: {accuracy:.0%}" for size, accuracy in result.curve.items())
        print(f"By examples per class, it is right for {points}.")
    if (gain := result.gain_from_doubling) is not None:
        print(f"Twice the examples should add roughly {100 * gain:.0f} point(s).")
    print()


def _print_encoders(result: "Evaluation") -> None:
    if not result.encoders or len(result.classes) == 1:
        return
    rows = [
        [name, f"{accuracy:.1%}", f"{weight:.0%}" if weight else "dropped"]
        for name, (accuracy, weight) in result.encoders.items()
    ]
    rows.append(["(weighted anew in each fold)", f"{result.nearest_accuracy:.1%}", ""])
    print_table(["encoder", "nearest class is right", "weight"], rows)
    print()


def _print_confusion(result: "Evaluation") -> None:
    class_counts = list(zip(result.classes, result.confusion.tolist(), strict=True))
    if len(class_counts) > MAX_MATRIX_CLASSES:
        labels = [*result.classes, "unknown"]
        rows = [[name, _format_counts(labels, counts)] for name, counts in class_counts]
        print_table(["true", "predicted"], rows)
        return
    rows = [
        [f"{number:2} {name}", *(str(count or ".") for count in counts)]
        for number, (name, counts) in enumerate(class_counts, start=1)
    ]
    print_table(["true \\ predicted", *map(str, range(1, len(rows) + 1)), "unknown"], rows)


def _format_counts(labels: list[str], counts: list[int]) -> str:
    pairs = sorted(zip(counts, labels, strict=True), reverse=True)
    return ", ".join(f"{label} {count}" for count, label in pairs if count)
