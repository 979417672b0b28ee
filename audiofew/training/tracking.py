"""Connects a run to Weights & Biases, if the user has named a project."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from audiofew.experiment.results import Results


def check_tracking(project: str | None) -> None:
    if project:
        from audiofew.experiment import tracking

        tracking.check_login()


@contextmanager
def track_run(project: str | None, run: Results, directory: Path) -> Iterator[dict[str, Any]]:
    """Yield extra Trainer options. On success, send the results that the block has written."""
    if not project:
        yield {}
        return
    from pytorch_lightning.loggers import WandbLogger

    from audiofew.experiment import tracking

    with tracking.start_run(project, run, directory) as wandb_run:
        # The run's config already has the hyperparameters.
        yield {"logger": WandbLogger(experiment=wandb_run), "enable_autolog_hparams": False}
        tracking.send_results(wandb_run, directory)
