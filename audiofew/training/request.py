"""The input and the output of a run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from audiofew.datamodules import AudioDataModule
from audiofew.experiment.results import Results
from audiofew.models import BaseTask


@dataclass
class RunRequest:
    """A parsed configuration, with the objects that it describes."""

    model: BaseTask
    data: AudioDataModule
    config: dict[str, Any]
    """Every option's plain value, as in a run's `config.yaml`."""
    trainer_options: dict[str, Any]
    """The arguments of `Trainer`."""
    output_directory: Path | None = None
    checkpoint_path: Path | None = None
    checkpoint_metadata: dict[str, Any] | None = None
    """The `audiofew` entry of that checkpoint."""
    inherited_options: set[str] = field(default_factory=set)
    """The options whose values come from the checkpoint, not from the user."""
    initial_model_path: Path | None = None
    """The model file that `init_from` names."""

    @property
    def root_directory(self) -> Path:
        """The parent of new run directories."""
        return Path(self.trainer_options.get("default_root_dir") or "runs").expanduser()


class RunOutcome(NamedTuple):
    results: Results
    directory: Path
    is_new: bool = True
    """False if the directory already held these results."""
