"""Runs a sweep's jobs as subprocesses, on this machine or on a Slurm cluster."""

import itertools
import os
import queue
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from audiofew.errors import InputError
from audiofew.experiment.sweep import Job
from audiofew.utils.concurrency import get_worker_count
from audiofew.utils.dependencies import require_modules

SLURM_DEFAULTS = {"job_name": "audiofew", "time": 240, "cpus_per_task": 2}
SLURM_POLL_INTERVAL = 1  # seconds

type Environment = dict[str, str]


def run_job(job: Job, environment: Environment) -> None:
    """Run `audiofew fit`, which resumes from a checkpoint in the job's directory."""
    # Under any other job name, Lightning treats a process under srun as a rank of its own cluster.
    variables = os.environ | environment | {"SLURM_JOB_NAME": "interactive"}
    command = [sys.executable, "-P", "-m", "audiofew", "fit", *job.arguments]
    with job.log.open("wb") as log:
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=variables)


def create_slots(jobs_per_device: int, gpus: Sequence[str] = ()) -> list[Environment]:
    """Return the environment of each concurrent job. The jobs share the CPU cores equally.

    Args:
        jobs_per_device: The number of concurrent jobs on each of `gpus`, or in all without any.
        gpus: Values of `CUDA_VISIBLE_DEVICES`.
    """
    devices = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]
    slots = devices * jobs_per_device
    if len(slots) == 1 or "OMP_NUM_THREADS" in os.environ:
        return slots
    thread_count = max(1, get_worker_count() // len(slots))
    return [slot | {"OMP_NUM_THREADS": str(thread_count)} for slot in slots]


def run_locally(jobs: Sequence[Job], slots: Sequence[Environment]) -> Iterator[Job]:
    """Run one job per slot at a time, and yield each as it exits, whether or not it succeeded."""
    free_slots: queue.Queue[Environment] = queue.Queue()
    for slot in slots:
        free_slots.put(slot)

    def run_in_free_slot(job: Job) -> Job:
        slot = free_slots.get()
        try:
            run_job(job, slot)
        finally:
            free_slots.put(slot)
        return job

    executor = ThreadPoolExecutor(len(slots))
    try:
        for future in as_completed([executor.submit(run_in_free_slot, job) for job in jobs]):
            yield future.result()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def run_concurrently(jobs: Sequence[Job]) -> None:
    """Run all `jobs` at once, on the cores and the GPU of one Slurm task."""
    for _ in run_locally(jobs, create_slots(len(jobs))):
        pass


def run_on_slurm(
    jobs: Sequence[Job], log_directory: Path, options: dict[str, Any], jobs_per_task: int = 1
) -> Iterator[Job]:
    """Submit the jobs as one array, and yield each as its task exits.

    Args:
        jobs: The jobs.
        log_directory: For submitit's files.
        options: submitit's Slurm options.
        jobs_per_task: The number of jobs that run concurrently in each task, sharing its GPU.
    """
    require_modules("Running on Slurm", "submitit", extra="slurm")
    import submitit

    batches = list(itertools.batched(jobs, jobs_per_task))
    try:
        executor = submitit.SlurmExecutor(log_directory)
        executor.update_parameters(**(SLURM_DEFAULTS | options))
        tasks = executor.map_array(run_concurrently, batches)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"`slurm` could not submit the runs: {error}", "slurm") from None
    pending_tasks = dict(enumerate(tasks))
    while pending_tasks:
        time.sleep(SLURM_POLL_INTERVAL)
        for index in [index for index, task in pending_tasks.items() if task.done()]:
            del pending_tasks[index]
            yield from batches[index]
