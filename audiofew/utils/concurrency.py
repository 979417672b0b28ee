"""An ordered, bounded parallel map."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def get_worker_count() -> int:
    """Return `$OMP_NUM_THREADS` if it is a positive integer, or else the usable CPU count."""
    configured = os.getenv("OMP_NUM_THREADS", "")
    if configured.isdecimal() and int(configured) > 0:
        return int(configured)
    return getattr(os, "process_cpu_count", os.cpu_count)() or 1  # the former needs Python 3.13


def map_in_threads[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    prefetch: int = 8,
    on_exit: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, computed by one thread per CPU.

    At most `prefetch` items per thread are pending at a time. `on_exit` is called before waiting for
    the threads, also after an interrupt, so that it can ask long calls to return.
    """
    worker_count = get_worker_count()
    pending = deque[Future[Result]]()
    executor = ThreadPoolExecutor(worker_count)
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > prefetch * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        if on_exit:
            on_exit()
        executor.shutdown(cancel_futures=True)
