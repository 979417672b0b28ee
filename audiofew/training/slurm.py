"""Runs inside a user's own Slurm job."""

import logging
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from audiofew.errors import InputError

INTERACTIVE_JOB_NAMES = "bash", "interactive"  # as Lightning defines them

logger = logging.getLogger(__name__)


def get_job_id() -> str | None:
    """Return the id of the enclosing batch job, which is the same after a requeue."""
    if os.getenv("SLURM_JOB_NAME") in INTERACTIVE_JOB_NAMES:
        return None
    return os.getenv("SLURM_JOB_ID")


def is_requeued() -> bool:
    return os.getenv("SLURM_RESTART_COUNT", "0") != "0"


def select_environment(process_count: int, node_count: int) -> ClusterEnvironment | None:
    """Return the environment of a run with `process_count` ranks, or None to let Lightning detect it.

    Lightning takes every Slurm task for a rank of one run. Here a task with one device is a run of
    its own, and a single task with several devices starts its other ranks itself.
    """
    if process_count == 1:
        return LightningEnvironment()
    if get_job_id() is None or TorchElasticEnvironment.detect():
        return None
    task_count = int(os.getenv("SLURM_STEP_NUM_TASKS", "1"))  # only `srun` sets it
    if task_count == 1 and node_count == 1:
        return LightningEnvironment()
    if task_count != process_count or "SLURM_NTASKS_PER_NODE" not in os.environ:
        device_count = process_count // node_count
        raise InputError(
            f"devices={device_count} and num_nodes={node_count} need one Slurm task per device, but "
            f"this step has {task_count} task(s). Start it with "
            f"srun --nodes {node_count} --ntasks-per-node {device_count}.",
            ["trainer.devices", "trainer.num_nodes"],
        )
    return SLURMEnvironment(auto_requeue=False)


@contextmanager
def requeue_on_signal() -> Iterator[None]:
    """Requeue the enclosing job, if any, on SIGUSR1. Only entry points call this.

    Nothing is saved then: the requeued run resumes from its own last checkpoint.
    """
    if (job_id := get_job_id()) is None:
        yield
        return

    def requeue_job(*_: object) -> None:
        if os.getenv("SLURM_PROCID", "0") != "0" or os.getenv("LOCAL_RANK", "0") != "0":
            return
        logger.info(f"Requeueing Slurm job {job_id}")
        try:
            subprocess.run(["scontrol", "requeue", job_id], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            logger.warning(f"The job could not be requeued, so training continues: {error}")

    previous_handler = signal.signal(signal.SIGUSR1, requeue_job)
    try:
        yield
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)
