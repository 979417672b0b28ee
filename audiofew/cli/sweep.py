"""`audiofew sweep`."""

import argparse
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from audiofew.cli import create_parser
from audiofew.cli.slurm_options import add_slurm_option
from audiofew.errors import InputError, format_list
from audiofew.experiment import launch
from audiofew.experiment.configs import find_config
from audiofew.experiment.sweep import Job, archive_stale_runs, plan_sweep
from audiofew.utils.progress import track_progress

logger = logging.getLogger(__name__)


def _parse_arguments(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Return the sweep's options, and the arguments for every run."""
    parser = create_parser("sweep")
    parser.allow_abbrev = False
    parser.epilog = "Any other option, such as --trainer.max_epochs 5, is passed to every run."
    add = parser.add_argument
    add("sweep", metavar="SWEEP.yaml", help="a sweep file, or a name from `audiofew configs`")
    add("--output", type=Path, required=True, metavar="DIR", help="reuse it to resume the sweep")
    add("--seeds", nargs="+", type=int, default=[], metavar="N", help="replace the file's seeds")
    add("--only", nargs="+", default=[], metavar="NAME", help="run only these variants")
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="concurrent runs on this machine, on each of --gpus, or in each Slurm task",
    )
    add("--gpus", metavar="0,1", help="distribute the runs over these GPUs")
    add_slurm_option(parser)
    add("--wandb", metavar="PROJECT", help="send each run, and a summary, to Weights & Biases")
    add("--dry_run", action="store_true", help="only print each run's command")
    options, extra_arguments = parser.parse_known_args(arguments)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if min(options.seeds, default=0) < 0:
        parser.error("--seeds cannot be negative")
    if options.gpus and options.slurm is not None:
        parser.error("--gpus names this machine's GPUs. On Slurm, use --slurm gpus_per_node=1")
    options.gpus = options.gpus.replace(",", " ").split() if options.gpus else []
    return options, extra_arguments


def run(arguments: list[str]) -> None:
    options, extra_arguments = _parse_arguments(arguments)
    path = find_config(options.sweep)
    jobs = plan_sweep(path, options.output, extra_arguments, options.seeds, options.only)
    if options.dry_run:
        print(*(shlex.join(["audiofew", "fit", *job.arguments]) for job in jobs), sep="\n")
        return
    if options.wandb:
        from audiofew.experiment import tracking

        tracking.check_login()
        for job in jobs:
            job.arguments.append(f"--wandb={options.wandb}")
    for stage in sorted({job.stage for job in jobs}):
        stage_jobs = [job for job in jobs if job.stage == stage]
        archive_stale_runs(stage_jobs, options.output)
        _run_pending_jobs(stage_jobs, options)

    failed_jobs = [job for job in jobs if not job.is_finished]
    if finished_count := len(jobs) - len(failed_jobs):
        print(f"{finished_count} of {len(jobs)} runs are finished. To compare them:")
        print(shlex.join(["audiofew", "report", str(options.output)]))
        if options.wandb:
            tracking.send_summary(options.wandb, options.output)
    if failed_jobs:
        failures = [f"{job.title}: {_read_failure(job)} (see {job.log})" for job in failed_jobs]
        raise InputError(
            f"{len(failed_jobs)} run(s) failed. Repeat the command to retry them."
            f"{format_list(failures)}"
        )


def _run_pending_jobs(jobs: Sequence[Job], options: argparse.Namespace) -> None:
    pending_jobs = [job for job in jobs if not job.is_finished]
    job_count = len(pending_jobs)
    if job_count < len(jobs):
        logger.info(f"Skipping {len(jobs) - job_count} finished run(s)")
    if not pending_jobs:
        return
    if options.slurm is None:
        slots = launch.create_slots(options.jobs, options.gpus)
        exited_jobs = launch.run_locally(pending_jobs, slots)
    else:
        log_directory = options.output / ".slurm"
        slurm_options = dict(options.slurm)
        exited_jobs = launch.run_on_slurm(pending_jobs, log_directory, slurm_options, options.jobs)
    tracked_jobs = track_progress(exited_jobs, f"Running {job_count} run(s)", job_count)
    for number, job in enumerate(tracked_jobs, start=1):
        status = "finished" if job.is_finished else "failed"
        logger.info(f"[{number}/{job_count}] {job.title}: {status}")


def _read_failure(job: Job) -> str:
    """Return the run's error message, or else the last line of its log."""
    log = job.log.read_text(encoding="utf-8", errors="replace") if job.log.exists() else ""
    _, prefix, message = log.partition("audiofew fit: ")
    lines = message.splitlines()[:3] if prefix else log.splitlines()[-1:]
    return " ".join(map(str.strip, lines)) or "its log is empty"
