"""Everything that is sent to Weights & Biases. It is imported only if the user names a project."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb
from PIL import Image

from audiofew.errors import InputError
from audiofew.experiment import plots
from audiofew.experiment.comparison import Variant
from audiofew.experiment.configs import flatten_config
from audiofew.experiment.report import Report
from audiofew.experiment.results import (
    RESULTS_FILE,
    Results,
    get_evaluation_label,
    read_results,
    remove_absolute_paths,
)
from audiofew.utils.filesystem import write_atomically
from audiofew.utils.plotting import render_png

RUN_ID_FILE = ".wandb-id"


def check_login() -> None:
    """Raise an `InputError` if W&B would prompt for a key."""
    if os.getenv("WANDB_MODE") in ("offline", "dryrun", "disabled"):
        return
    try:
        is_logged_in = wandb.login(prompt=False, verify=False)
    except wandb.Error:
        is_logged_in = False
    if not is_logged_in:
        raise InputError(
            "`wandb` needs a key: run `wandb login`, or set WANDB_MODE=offline.", "wandb"
        )


def _create_run(project: str, directory: Path, **options: Any) -> wandb.Run:
    entity, _, project_name = project.rpartition("/")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        # Without "create_new", the seeds of one process would merge into one run.
        return wandb.init(
            entity or None, project_name, dir=directory, reinit="create_new", **options
        )
    except wandb.Error as error:
        raise InputError(f"wandb={project}: {error}", "wandb") from None


def start_run(project: str, run: Results, directory: Path) -> wandb.Run:
    """Open the W&B run of `run`, grouped by variant. A resumed run reopens the same one."""
    run = remove_absolute_paths(run)
    evaluation = get_evaluation_label(run)
    variant = f"{run['name']} ({evaluation})" if evaluation else run["name"]
    fold = f", fold {run['data']['fold']}" if "fold" in run["data"] else ""
    config = flatten_config(run["config"]) | {
        "variant": variant,
        "dataset": run["data"]["dataset"],
        "evaluation": evaluation or "inductive",
    }
    id_path = directory / RUN_ID_FILE
    resume_options = {"id": id_path.read_text(), "resume": "allow"} if id_path.exists() else {}
    wandb_run = _create_run(
        project,
        directory,
        name=f"{variant}, seed {run['seed']}{fold}",
        group=variant,
        job_type="run",
        config=config,
        **resume_options,
    )
    write_atomically(id_path, wandb_run.id)
    return wandb_run


def _convert_images(images: Mapping[str, bytes | None]) -> dict[str, wandb.Image]:
    return {name: wandb.Image(Image.open(io.BytesIO(png))) for name, png in images.items() if png}


def send_results(wandb_run: wandb.Run, directory: Path) -> None:
    """Send the selected checkpoint's metrics, confusion matrix and attention."""
    run = read_results(directory / RESULTS_FILE)
    metrics = {
        f"{split}/{setting}": score["accuracy"]
        for split in ("validation", "test")
        for setting, score in run[split].items()
    }
    last_split = "test" if run["test"] else "validation"
    images = {
        "confusion": render_png(plots.plot_confusion, [Variant(run["name"], [run])], last_split),
        "attention": render_png(plots.plot_attention, directory),
    }
    wandb_run.log(metrics | _convert_images(images))
    wandb_run.summary.update({key: run[key] for key in ("fit_seconds", "parameters") if key in run})


def send_summary(project: str, directory: Path) -> None:
    """Add one W&B run that holds the comparison table, plots and page of the sweep in `directory`."""
    report = Report([directory])
    records = report.create_records()
    table = wandb.Table(list(records[0]), [list(record.values()) for record in records])
    name = f"{report.title}: summary"
    with _create_run(project, directory, name=name, job_type="summary") as wandb_run:
        page = wandb.Html(report.format_html(), inject=False, data_is_not_path=True)
        images = _convert_images(report.sections[0].plots)
        wandb_run.log({"comparison": table, "report": page, **images})
