"""Non-maximum suppression of scored intervals, offline and with bounded look-ahead."""

import numpy as np


def select_intervals(intervals: np.ndarray, priorities: np.ndarray) -> np.ndarray:
    """Greedily select intervals that do not overlap. Return their indices by falling priority."""
    remaining = np.lexsort((intervals[:, 1], intervals[:, 0], -priorities))
    selected = []
    while len(remaining):
        selected.append(remaining[0])
        start, stop = intervals[remaining[0]]
        others = intervals[remaining]
        remaining = remaining[(others[:, 0] >= stop) | (others[:, 1] <= start)]
    return np.array(selected, int)


class StreamingSuppressor:
    """Decides on each interval once those that stop up to `horizon` frames after it are known.

    The decisions do not depend on how the intervals are divided among the calls.
    """

    def __init__(self, horizon: int) -> None:
        self._step = max(1, horizon // 4)  # intervals that stop this close are decided together
        self.horizon = horizon
        self._intervals = np.empty((0, 2), int)
        self._priorities = np.empty(0, np.float32)
        self._last_stop = 0

    def add(self, intervals: np.ndarray, priorities: np.ndarray, known_until: float) -> np.ndarray:
        """Return the newly selected intervals in order of time.

        Args:
            intervals: All intervals that stop after those of earlier calls, up to `known_until`.
            known_until: A frame, or infinity at the end of the stream.
        """
        order = np.argsort(intervals[:, 1], kind="stable")
        intervals = np.concatenate([self._intervals, intervals[order]])
        priorities = np.concatenate([self._priorities, priorities[order]])
        stops = np.ascontiguousarray(intervals[:, 1])
        selected, first = [], 0
        while first < len(stops) and stops[first] + self.horizon <= known_until:
            decided, visible = stops.searchsorted(
                stops[first] + (self._step, self.horizon), side="right"
            )
            indices = first + np.flatnonzero(intervals[first:visible, 0] >= self._last_stop)
            if len(indices) and indices[0] < decided:
                winners = indices[select_intervals(intervals[indices], priorities[indices])]
                for index in np.sort(winners[winners < decided]):
                    selected.append(index)
                    self._last_stop = stops[index]
            first = decided
        self._intervals, self._priorities = intervals[first:], priorities[first:]
        return intervals[selected]
