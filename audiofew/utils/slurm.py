"""Runs a function on shards of a list of files, as one Slurm job array."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from audiofew.errors import InputError
from audiofew.utils.dependencies import require_modules

SLURM_DEFAULTS = {"job_name": "audiofew", "time": 240, "cpus_per_task": 2}
POLL_INTERVAL = 1  # seconds
DEFAULT_SHARD_COUNT = 16


@dataclass(frozen=True)
class SlurmConfig:
    """How to distribute files over a cluster whose nodes share the file system.

    Attributes:
        shard_count: The number of tasks, unless there are fewer files.
        options: submitit's Slurm options, such as `partition` and `time`.
    """

    shard_count: int = DEFAULT_SHARD_COUNT
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.shard_count < 1:
            raise InputError(f"shards={self.shard_count} must be at least 1.", "shards")


def run_job_array(
    function: Callable[[Any], Any],
    arguments: Sequence[Any],
    log_directory: Path,
    options: Mapping[str, Any],
) -> Iterator[tuple[int, Any]]:
    """Submit one task per argument. Yield the index and the submitit job of each as it exits."""
    require_modules("Running on Slurm", "submitit", extra="slurm")
    import submitit

    try:
        executor = submitit.SlurmExecutor(log_directory)
        executor.update_parameters(**(SLURM_DEFAULTS | dict(options)))
        pending_tasks = dict(enumerate(executor.map_array(function, arguments)))
    except (RuntimeError, ValueError) as error:
        raise InputError(f"`slurm` could not submit the tasks: {error}", "slurm") from None
    while pending_tasks:
        time.sleep(POLL_INTERVAL)
        for index in [index for index, task in pending_tasks.items() if task.done()]:
            yield index, pending_tasks.pop(index)


def map_shards[Item, Result](
    function: Callable[[list[Item]], Result],
    items: Sequence[Item],
    config: SlurmConfig,
    log_directory: Path,
) -> Iterator[tuple[list[Item], Result | InputError]]:
    """Deal `items` into shards, and yield each shard with its result as its task exits.

    `function`, the items and the results are pickled. A task that fails, times out or is cancelled
    has an `InputError` that names its log as its result, and does not affect the other tasks.
    """
    shard_count = min(config.shard_count, len(items))
    shards = [list(items[index::shard_count]) for index in range(shard_count)]
    if not shards:
        return
    for index, task in run_job_array(function, shards, log_directory, config.options):
        try:
            result = task.result()
        except RuntimeError:  # the base class of submitit's errors
            result = InputError(f"its Slurm task failed; see {task.paths.stderr}")
        yield shards[index], result
