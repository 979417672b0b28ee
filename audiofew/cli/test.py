"""`audiofew test`."""

from audiofew.cli.training_parser import configure_process, parse_request, print_outcome
from audiofew.training.evaluate import evaluate_checkpoint


def run(arguments: list[str]) -> None:
    with configure_process():
        print_outcome(evaluate_checkpoint(parse_request("test", arguments), "test"))
