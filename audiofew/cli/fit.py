"""`audiofew fit`."""

import logging
import shlex

from audiofew.cli.training_parser import configure_process, parse_request, print_outcome
from audiofew.training.directory import CONFIG_FILE
from audiofew.training.fit import RunInterrupted, fit_run
from audiofew.training.slurm import requeue_on_signal

logger = logging.getLogger(__name__)


def run(arguments: list[str]) -> None:
    try:
        with configure_process(), requeue_on_signal():
            print_outcome(fit_run(parse_request("fit", arguments)))
    except RunInterrupted as interrupt:
        options = "--config", interrupt.directory / CONFIG_FILE, "--output", interrupt.directory
        logger.info(f"Stopped. To resume: audiofew fit {shlex.join(map(str, options))}")
        raise
