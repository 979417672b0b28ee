"""Trains a model in a run directory, and scores the selected checkpoint."""

import logging
import tempfile
from pathlib import Path

import yaml
from filelock import FileLock
from pytorch_lightning import Trainer

from audiofew.errors import InputError
from audiofew.experiment import results
from audiofew.experiment.inputs import record_inputs
from audiofew.models.checkpoint import read_checkpoint
from audiofew.training import directory as directories
from audiofew.training import outcome
from audiofew.training.checkpoints import BEST_CHECKPOINT, LAST_CHECKPOINT, RunCheckpoint
from audiofew.training.initialization import load_initial_weights
from audiofew.training.request import RunOutcome, RunRequest
from audiofew.training.stored_config import list_changes
from audiofew.training.tracking import check_tracking, track_run
from audiofew.training.trainer import create_trainer, to_list
from audiofew.utils.filesystem import write_atomically

logger = logging.getLogger(__name__)


class RunInterrupted(KeyboardInterrupt):
    """A signal has stopped the run, which can be resumed from `directory`."""

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        self.directory = directory


def fit_run(request: RunRequest) -> RunOutcome | None:
    """Start, resume or look up a run. Return None on other ranks than 0, and for `fast_dev_run`."""
    model, data = request.model, request.data
    check_tracking(request.config["wandb"])
    model.chain.check_serializable()
    with tempfile.TemporaryDirectory() as empty_directory:
        # Under Slurm, Lightning loads any hpc_ckpt file that it finds in `default_root_dir`.
        options = request.trainer_options | {"default_root_dir": empty_directory}
        trainer = create_trainer(options)  # refuses an invalid option before any download
        data.prepare_splits(model.get_data_requirements())
        _check_validation_interval(trainer, len(data.create_training_batches()))
        if request.initial_model_path:
            load_initial_weights(model.chain, request.initial_model_path, data.splits["train"])
        if options.get("fast_dev_run"):
            trainer.fit(model, datamodule=data)
            return None
        run = outcome.describe_run(request)
        directory = _find_directory(request, run)
        if not trainer.is_global_zero:
            checkpoint_path = _select_checkpoint(request, directory)
            return _train(request, run, Path(empty_directory), checkpoint_path, is_rank_zero=False)

    directory = directory or directories.create_run_directory(request.root_directory, run["name"])
    directories.claim_directory(directory, run)
    with FileLock(directory / ".lock"):  # a second start waits for the first, and finds it finished
        checkpoint_path = _select_checkpoint(request, directory)
        if checkpoint_path == directory / LAST_CHECKPOINT:
            metadata = read_checkpoint(directory / LAST_CHECKPOINT)["audiofew"]
            directories.check_same_run(metadata, run, directory)
        if (directory / results.RESULTS_FILE).exists():
            return _read_finished_run(request, run, directory)
        input_paths = [*data.list_inputs(), *outcome.find_user_code(request)]
        record_inputs(directory, input_paths + to_list(request.initial_model_path))
        config_text = yaml.safe_dump(request.config, sort_keys=False)
        write_atomically(directory / directories.CONFIG_FILE, config_text)
        logger.info(f"Training {run['name']} on {run['data']['dataset']} in {directory}")
        try:
            return _train(request, run, directory, checkpoint_path, is_rank_zero=True)
        except (KeyboardInterrupt, SystemExit):  # Lightning turns a signal into an exit
            raise RunInterrupted(directory) from None


def _check_validation_interval(trainer: Trainer, step_count: int) -> None:
    interval = trainer.val_check_interval
    if trainer.check_val_every_n_epoch and isinstance(interval, int) and interval > step_count:
        message = f"val_check_interval={interval} is more than an epoch's {step_count} steps."
        raise InputError(message, "trainer.val_check_interval")


def _find_directory(request: RunRequest, run: results.Results) -> Path | None:
    """Return the directory that the user has named, or that this run already has."""
    directory = request.output_directory
    if request.checkpoint_path and request.checkpoint_metadata:
        directories.check_same_run(request.checkpoint_metadata, run, request.checkpoint_path)
        directory = directory or directories.find_unfinished_run(request.checkpoint_path)
    return directory or directories.find_requeued_run(request.root_directory, run)


def _select_checkpoint(request: RunRequest, directory: Path | None) -> Path | None:
    if directory and (directory / LAST_CHECKPOINT).exists():
        return directory / LAST_CHECKPOINT
    return request.checkpoint_path


def _read_finished_run(request: RunRequest, run: results.Results, directory: Path) -> RunOutcome:
    finished = results.read_results(directory / results.RESULTS_FILE)
    is_same_scope = (finished["name"], bool(finished["test"])) == (
        run["name"],
        request.config["test"],
    )
    if list_changes(finished["config"], run["config"]) or not is_same_scope:
        message = f"{directory} holds a finished run with other options. Choose another `output`."
        raise InputError(message, "output")
    return RunOutcome(finished, directory, is_new=False)


def _train(
    request: RunRequest,
    run: results.Results,
    directory: Path,
    checkpoint_path: Path | None,
    is_rank_zero: bool,
) -> RunOutcome | None:
    model, data = request.model, request.data
    checkpoints = RunCheckpoint(directory, run)
    if checkpoint_path:
        checkpoints.restore(checkpoint_path, is_rank_zero)
    project = request.config["wandb"] if is_rank_zero else None
    with track_run(project, run, directory) as tracking_options:
        options = request.trainer_options | tracking_options | {"default_root_dir": directory}
        trainer = create_trainer(options, [checkpoints])
        trainer.fit(model, datamodule=data, ckpt_path=checkpoint_path)
        run = run | checkpoints.finish(trainer, model)
        model.load_state_dict(
            read_checkpoint(checkpoints.directory / BEST_CHECKPOINT)["state_dict"]
        )
        if data.splits["validation"].classes:
            trainer.validate(model, datamodule=data, verbose=False)
        if request.config["test"] and data.splits["test"].classes:
            trainer.test(model, datamodule=data, verbose=False)
        if not is_rank_zero:
            return None
        device = trainer.strategy.root_device
        outcome.save_model(
            model, data.create_clips("train"), device, directory / results.MODEL_FILE
        )
        return RunOutcome(outcome.write_outcome(request, trainer, run, directory), directory)
