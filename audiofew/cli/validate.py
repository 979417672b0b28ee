"""`audiofew validate`."""

from audiofew.cli.training.score import score


def run(arguments: list[str]) -> None:
    score("validate", arguments)
