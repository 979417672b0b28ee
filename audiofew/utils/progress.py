"""Progress reporting. The library is silent unless the caller installs an observer."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

type ProgressCallback = Callable[[float], None]
"""Receives the completed fraction of a task, from 0 to 1. It may raise to cancel the task."""

type ProgressObserver = Callable[[str], AbstractContextManager[ProgressCallback]]
"""Maps a task's description to a context that spans the task and provides its callback."""

_observer = ContextVar[ProgressObserver | None]("progress_observer", default=None)


def ignore_progress(fraction: float) -> None:
    """Discard `fraction`. This is the default `ProgressCallback`."""


@contextmanager
def observe_progress(observer: ProgressObserver) -> Iterator[None]:
    """Send the progress of the tasks that this thread starts within the block to `observer`."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def report_progress(description: str) -> AbstractContextManager[ProgressCallback]:
    """Return the context of one task, which provides its progress callback."""
    observer = _observer.get()
    return observer(description) if observer else nullcontext(ignore_progress)


def track_progress[Item](
    items: Iterable[Item], description: str, total: int | None
) -> Iterator[Item]:
    """Yield `items`, and report each as one of `total` steps."""
    with report_progress(description) as set_progress:
        for count, item in enumerate(items, start=1):
            yield item
            set_progress(count / total if total else 0.0)
