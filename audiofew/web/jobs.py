"""Runs long work in background threads, with progress and cancellation."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from audiofew.errors import InputError
from audiofew.utils.progress import ProgressCallback, observe_progress

logger = logging.getLogger(__name__)


@dataclass
class Job:
    """The status of one piece of work. `fraction` is None during a step that reports no progress."""

    description: str
    state: Literal["running", "cancelling", "done", "cancelled", "failed"] = "running"
    fraction: float | None = None
    error: str = ""

    @property
    def is_active(self) -> bool:
        return self.state in ("running", "cancelling")

    def run(self, work: Callable[[], None]) -> None:
        try:
            with observe_progress(self._observe_step):
                work()
        except CancelledError:
            self.state = "cancelled"
        except (InputError, OSError) as error:
            self.error, self.state = str(error), "failed"
        except Exception as error:
            logger.exception(f"{self.description} failed: {error!r}")
            self.error, self.state = f"An internal error occurred: {error!r}", "failed"
        else:
            self.state = "done"

    @contextmanager
    def _observe_step(self, description: str) -> Iterator[ProgressCallback]:
        outer_description, self.description = self.description, description
        self._set_fraction(0.0)
        yield self._set_fraction
        self.description, self.fraction = outer_description, None

    def _set_fraction(self, fraction: float) -> None:
        if self.state == "cancelling":
            raise CancelledError
        self.fraction = fraction


class JobRunner:
    """Runs at most one job of each kind, and keeps the latest one's status."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._threads: dict[str, threading.Thread] = {}
        self._lock = threading.Lock()

    def start(self, kind: str, description: str, work: Callable[[], None]) -> None:
        with self._lock:
            if kind in self.jobs and self.jobs[kind].is_active:
                raise InputError(f"A {kind} job is running already. Wait for it, or cancel it.")
            job = Job(description)
            self.jobs = self.jobs | {kind: job}  # a reader may be iterating over the old mapping
            self._threads[kind] = threading.Thread(target=job.run, args=[work], daemon=True)
            self._threads[kind].start()

    def cancel(self, kind: str) -> None:
        if (job := self.jobs.get(kind)) and job.state == "running":
            job.state = "cancelling"

    def stop(self) -> None:
        """Cancel all jobs, and wait for them."""
        for kind in self.jobs:
            self.cancel(kind)
        for thread in list(self._threads.values()):
            thread.join()
