"""Runs the real command line, in this process or in its own."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from audiofew.cli import main

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-P", "-m", "audiofew"]
SHORT_RUN = [
    *("--trainer.accelerator=cpu", "--trainer.precision=32-true", "--trainer.max_epochs=1"),
    *("--data.episodes_per_epoch=2", "--data.n_way=3", "--data.n_shot=2", "--data.test_queries=1"),
    *("--data.test_episodes=40", "--data.val_episodes=20"),
]
TINY_DATA = [
    "--data=SyntheticDataModule",
    "--data.classes=15",
    "--data.clips=8",
    "--data.seconds=0.5",
]
TINY = ["--config=proto_ha", *TINY_DATA, *SHORT_RUN, "--model.encoder.channels=[8,8,16]"]


def run_cli(*arguments):
    main([str(argument) for argument in arguments])


def run_fit(*arguments, output="run"):
    run_cli("fit", *arguments, "--output", output)
    return read_results(output)


def read_results(directory):
    return json.loads(Path(directory, "results.json").read_text())


def get_metrics(results):
    return {key: results.get(key) for key in ("validation", "test", "confusion")}


def get_error_message(*arguments):
    """Return the message with which the command exits."""
    with pytest.raises(SystemExit) as exit_info:
        run_cli(*arguments)
    assert isinstance(exit_info.value.code, str)
    return exit_info.value.code


def run_process(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    completed = subprocess.run(command, capture_output=True, text=True, timeout=280, **options)
    assert completed.returncode == 0, completed.stderr
    return completed


def wait_until(condition, timeout=200):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextmanager
def limit_file_size(size):
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


def assert_fails_on_full_disk(*arguments, max_size=100):
    with limit_file_size(max_size):
        assert "too large" in get_error_message(*arguments)


def run_until_killed(*arguments, writes=0):
    """Run the command in a child that is killed just before its rename number `writes`, from 0."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about threads
        child_pid = os.fork()
    if not child_pid:
        remaining_counts = iter(range(writes, -1, -1))
        os.replace = os.rename = lambda *paths, move=os.replace: (
            move(*paths) if next(remaining_counts) else os.kill(os.getpid(), signal.SIGKILL)
        )
        with suppress(BaseException):
            run_cli(*arguments)
        os._exit(0)
    assert os.waitpid(child_pid, 0)[1] == signal.SIGKILL
