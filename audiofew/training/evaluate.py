"""Scores a checkpoint on the validation or the test split."""

from typing import Any, Literal

from audiofew.datamodules.partition import Subset, anonymize_sources
from audiofew.errors import InputError
from audiofew.experiment import published, results
from audiofew.models.checkpoint import hide_absolute_paths, is_same_component, read_training_record
from audiofew.training import outcome
from audiofew.training.directory import create_run_directory
from audiofew.training.request import RunOutcome, RunRequest
from audiofew.training.tracking import check_tracking, track_run
from audiofew.training.trainer import create_trainer


def evaluate_checkpoint(
    request: RunRequest, stage: Literal["validate", "test"]
) -> RunOutcome | None:
    """Score the checkpoint. Return None on other ranks than 0, and for `fast_dev_run`."""
    model, data, metadata = request.model, request.data, request.checkpoint_metadata
    directory = request.output_directory
    if metadata is None:
        message = "Name the model to score with ckpt_path=RUN/checkpoints/best.ckpt."
        raise InputError(message, "ckpt_path")
    if directory and (directory / results.RESULTS_FILE).exists():
        message = f"output={directory} already holds results. Choose another directory."
        raise InputError(message, "output")
    check_tracking(request.config["wandb"])
    trainer = create_trainer(request.trainer_options)

    _discard_foreign_classes(request)
    trained_on = read_training_record(metadata)
    model.set_training_classes(trained_on["classes"])
    model.chain.trained_on = trained_on
    data.prepare_splits(model.get_data_requirements(), stage)
    _check_subset(data.splits["test" if stage == "test" else "validation"], trained_on, request)
    evaluate = trainer.test if stage == "test" else trainer.validate
    evaluate(model, datamodule=data, ckpt_path=request.checkpoint_path, verbose=False)
    if not trainer.is_global_zero or request.trainer_options.get("fast_dev_run"):
        return None

    run = outcome.describe_run(request)
    run["trained_with"] = hide_absolute_paths(metadata.get("config"))
    trained_head, head = metadata["parts"]["head"], run["parts"]["head"]
    if not is_same_component(trained_head, head):
        run["replaced_head"] = trained_head["name"]
        method = published.identify_method(run) or type(model).__name__
        run["name"] = request.config["name"] or f"{method} with {head['name']} head"
    directory = directory or create_run_directory(request.root_directory, f"{run['name']} {stage}")
    with track_run(request.config["wandb"], run, directory):
        return RunOutcome(outcome.write_outcome(request, trainer, run, directory), directory)


def _discard_foreign_classes(request: RunRequest) -> None:
    """Unset the class lists that come from the checkpoint, if they name another dataset's classes."""
    data = request.data
    names = [
        name
        for name in ("val_classes", "test_classes")
        if f"data.{name}" in request.inherited_options and getattr(data, name) is not None
    ]
    if not names:
        return
    dataset = data.create_dataset()
    dataset.prepare(data.download)
    classes = {row.label for row in dataset.manifest()}
    for name in names:
        if not classes.issuperset(map(str, getattr(data, name))):
            setattr(data, name, None)
            request.config["data"]["init_args"][name] = None


def _check_subset(subset: Subset, trained_on: dict[str, Any], request: RunRequest) -> None:
    if not subset.classes:
        raise InputError(
            "There are no clips to score: set `val_classes`, `test_classes` or `val_fold`.",
            ["data.val_classes", "data.test_classes", "data.val_fold"],
        )
    sources = set(anonymize_sources(subset.sources))
    # Only Freesound ids identify a recording across datasets.
    has_global_ids = any(source.startswith("freesound:") for source in sources)
    if has_global_ids and sources <= set(trained_on["sources"]):
        raise InputError(
            f"{request.checkpoint_path} was trained on all of these recordings "
            f"({trained_on['dataset']}), so its accuracy on them is no benchmark. Score it on "
            "other data."
        )
