"""The `audiofew` command. A subcommand's module is imported only once it is chosen."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from audiofew.cli.terminal import connect_terminal, format_error
from audiofew.errors import InputError
from audiofew.version import __version__

COMMANDS = {
    "serve": "open the web app: listen, mark, find, review and report in one window",
    "enroll": "create a recognizer from a few examples of each sound",
    "update": "add examples to a recognizer, or remove some",
    "evaluate": "estimate the accuracy of a recognizer from these examples",
    "predict": "classify clips",
    "embed": "write the embeddings of clips",
    "detect": "find the sounds in long recordings",
    "listen": "find the sounds in a microphone's audio",
    "review": "improve a recognizer by accepting or rejecting its detections",
    "precision": "estimate how many detections are correct, from a reviewed sample",
    "activity": "count detections per site and time interval",
    "score": "compare detections with annotations",
    "index": "embed an archive of recordings once, for searching and clustering",
    "search": "find the sounds in an index that match an example, a text or a recognizer",
    "cluster": "list the kinds of sound in an index, and its most unusual moments",
    "explain": "plot why a clip got its label",
    "export": "write a recognizer as one ONNX file",
    "fit": "train a model, test it, and compare it with the published results",
    "validate": "score a checkpoint on the validation data",
    "test": "score a checkpoint on the test data",
    "download": "download a dataset",
    "configs": "list the experiment configs, or print one",
    "sweep": "run configs over seeds, folds and options",
    "report": "compare runs, with intervals",
}
TRAINING_COMMANDS = {"fit", "validate", "test", "sweep"}
INTERRUPTED_EXIT_STATUS = 130


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. An `InputError` gives a message and exit status 1, without a traceback."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(
        "audiofew",
        description="Recognises sounds from a few examples.",
        epilog="Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has the plus-minus sign
    try:
        with connect_terminal():
            import_module(f"audiofew.cli.{command}").run(arguments[1:])
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError) as error:
        sys.exit(f"audiofew {command}: {format_error(error)}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_EXIT_STATUS)


def run_program() -> None:
    """Run `main` as the process entry point, with the settings that suit the command."""
    if TRAINING_COMMANDS.isdisjoint(sys.argv[1:2]):
        gc.set_threshold(50_000)  # training's reference cycles may hold large tensors
        # Inference runs one clip per thread, and OpenBLAS's own threads would spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    main()


def create_parser(command: str) -> argparse.ArgumentParser:
    summary = COMMANDS[command]
    description = f"{summary[0].upper()}{summary[1:]}."
    return argparse.ArgumentParser(f"audiofew {command}", description=description)
