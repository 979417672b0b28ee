"""A sliding buffer that is indexed by absolute position in a stream."""

import numpy as np


class StreamBuffer:
    """Holds rows `start` to `stop` of a stream.

    Args:
        rows: The initial rows. They may be empty, and give the shape and type of all rows.
        start: The position of the first of them.
    """

    def __init__(self, rows: np.ndarray, start: int = 0) -> None:
        self.rows, self.start = rows, start

    @property
    def stop(self) -> int:
        return self.start + len(self.rows)

    def append(self, rows: np.ndarray) -> None:
        self.rows = np.concatenate([self.rows, rows]) if len(self.rows) else rows

    def get(self, start: int, stop: int) -> np.ndarray:
        """Return a view of the rows from `start` to `stop` that the buffer holds."""
        return self.rows[max(0, start - self.start) : max(0, stop - self.start)]

    def discard_before(self, position: int) -> None:
        count = min(max(0, position - self.start), len(self.rows))
        self.rows, self.start = self.rows[count:], self.start + count
