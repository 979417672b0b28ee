"""Selects a run's directory, and checks that a checkpoint belongs to the run."""

import itertools
import re
import time
from pathlib import Path
from typing import Any

from audiofew.errors import InputError, format_list
from audiofew.experiment import results
from audiofew.training import slurm
from audiofew.training.checkpoints import LAST_CHECKPOINT, hash_inputs
from audiofew.training.stored_config import list_changes
from audiofew.utils.hashing import hash_json

CONFIG_FILE = "config.yaml"
LENGTH_OPTIONS = {"trainer.max_epochs", "trainer.max_steps"}


def create_run_directory(root: Path, name: str) -> Path:
    """Create a directory that no other run has, even one that starts in the same second."""
    stem = re.sub(r"\W+", "-", name.lower()).strip("-") + time.strftime("-%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        directory = root / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            directory.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return directory


def claim_directory(directory: Path, run: results.Results) -> None:
    """Create `directory` unless it holds foreign files, and mark it with any enclosing Slurm job."""
    if any(directory.glob("[!.]*")) and not (directory / results.INPUTS_FILE).exists():
        message = f"output={directory} holds other files. Choose a new or empty directory."
        raise InputError(message, "output")
    directory.mkdir(parents=True, exist_ok=True)
    if slurm.get_job_id():
        (directory / _get_job_marker(run)).touch()


def find_requeued_run(root: Path, run: results.Results) -> Path | None:
    """Return the directory that this same run had before its Slurm job was requeued."""
    if not (slurm.get_job_id() and slurm.is_requeued()):
        return None
    return max((marker.parent for marker in root.glob(f"*/{_get_job_marker(run)}")), default=None)


def _get_job_marker(run: results.Results) -> str:
    return f".slurm-{hash_json([slurm.get_job_id(), run['config']])}"


def find_unfinished_run(checkpoint_path: Path) -> Path | None:
    """Return the directory of the stopped run whose last checkpoint this is, if there is one."""
    directory = checkpoint_path.absolute().parent.parent
    is_last = checkpoint_path.absolute() == directory / LAST_CHECKPOINT
    is_started = (directory / results.INPUTS_FILE).exists()
    is_finished = (directory / results.RESULTS_FILE).exists()
    return directory if is_last and is_started and not is_finished else None


def check_same_run(metadata: dict[str, Any], run: results.Results, location: Path) -> None:
    """Refuse to resume from a checkpoint with other options or data. Only the length may differ."""
    if "config" not in metadata:  # it was written from Python, so only its components are checked
        return
    changes = list_changes(metadata["config"], run["config"])
    problems = [text for option, text in changes.items() if option not in LENGTH_OPTIONS]
    if not problems and metadata["inputs"] != hash_inputs(run):
        problems = [
            "the audio, its labels, the `init_from` file, or one of your own classes has changed"
        ]
    if problems:
        raise InputError(
            f"{location} belongs to another run. Resume it with its own {CONFIG_FILE}, or start a "
            f"new run:{format_list(problems)}"
        )
