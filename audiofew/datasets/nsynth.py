"""NSynth (Engel et al. 2017, CC BY 4.0)."""

import json
from pathlib import Path

from audiofew.datasets.base import Dataset
from audiofew.datasets.manifest import Manifest, build_manifest
from audiofew.datasets.splits import assign_folds, get_metaaudio_split_sizes
from audiofew.errors import InputError


class NSynth(Dataset):
    """Musical notes of four seconds. As in MetaAudio, each of the 1,006 instruments is a class.

    The official subsets separate instruments, so they are merged, and the folds are ours.
    """

    name = directory_name = "NSynth"
    metadata = tuple(f"nsynth-{subset}/examples.json" for subset in ("train", "valid", "test"))
    size, seconds = 305_979, 4.0

    def manifest(self) -> Manifest:
        rows = []
        for table_name in self.metadata:
            table_path = self.root / table_name
            instruments = _read_instruments(table_path)
            rows += build_manifest(
                (table_path.parent / "audio" / f"{note}.wav" for note in instruments),
                instruments.values(),
                (f"nsynth:{note}" for note in instruments),
            )
        return assign_folds(rows)

    def get_split_sizes(self, class_count: int) -> tuple[int, int]:
        return get_metaaudio_split_sizes(class_count)


def _read_instruments(table_path: Path) -> dict[str, str]:
    """Map each note's name to its instrument's, sorted by note."""
    try:
        examples = json.loads(table_path.read_bytes())
        return {note: examples[note]["instrument_str"] for note in sorted(examples)}
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{table_path} is not the dataset's official table: {error!r}") from None
