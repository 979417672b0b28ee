"""Groups short clips, so that each stage's weights stay in the CPU cache for several of them."""

from collections.abc import Callable, Iterator, Sequence

MAX_BATCH_SIZE, MAX_BATCH_SECONDS = 12, 60.0
BATCHES_PER_WORKER = 4


def split_batches[Item](
    items: Sequence[Item], get_seconds: Callable[[Item], float], worker_count: int = 1
) -> Iterator[list[Item]]:
    """Yield consecutive batches of bounded duration, enough of them to balance the workers."""
    min_batch_count = 1 if worker_count == 1 else BATCHES_PER_WORKER * worker_count
    max_size = min(MAX_BATCH_SIZE, len(items) // min_batch_count)
    batch: list[Item] = []
    seconds = 0.0
    for item in items:
        batch.append(item)
        seconds += get_seconds(item)
        if len(batch) >= max_size or seconds >= MAX_BATCH_SECONDS:
            yield batch
            batch, seconds = [], 0.0
    if batch:
        yield batch
