"""Fingerprints the files that a run read, so that a sweep can detect a stale run."""

import json
from collections.abc import Iterable
from pathlib import Path

from audiofew.audio.search import find_audio
from audiofew.experiment.results import INPUTS_FILE
from audiofew.utils.filesystem import write_atomically
from audiofew.utils.hashing import fingerprint_files, hash_json


def fingerprint_input(path: Path) -> str | None:
    """Hash a file, or the names and contents of the audio below a directory."""
    try:
        files = find_audio(path) if path.is_dir() else [path]
        names = [file.relative_to(path) for file in files]
        return hash_json([names, fingerprint_files(files)])
    except OSError:
        return None


def record_inputs(directory: Path, paths: Iterable[Path]) -> None:
    fingerprints = {str(path.absolute()): fingerprint_input(path) for path in paths}
    write_atomically(directory / INPUTS_FILE, json.dumps(fingerprints, indent=1))


def read_recorded_inputs(directory: Path) -> dict[Path, str | None]:
    path = directory / INPUTS_FILE
    fingerprints = json.loads(path.read_bytes()) if path.exists() else {}
    return {Path(name): fingerprint for name, fingerprint in fingerprints.items()}
