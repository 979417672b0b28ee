"""A running quantile of band power, as an estimate of the stationary background."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FLOOR_QUANTILE = 0.3
# In a dense series that quantile lies inside the events, so the floor is also limited by the pauses.
PAUSE_QUANTILE, MAX_PAUSE_RATIO = 0.12, 8
DYNAMIC_RANGE = 1e-7  # power more than 70 dB below the window's peak does not count
MIN_POWER = 1e-25


def average_blocks(rows: np.ndarray, block_size: int) -> np.ndarray:
    """Average each `block_size` consecutive rows. A last, partial block repeats its last row."""
    if missing_count := -len(rows) % block_size:
        rows = np.concatenate([rows, np.repeat(rows[-1:], missing_count, axis=0)])
    return rows.reshape(-1, block_size, rows.shape[1]).sum(axis=1) / block_size


def estimate_noise_floor(
    power: np.ndarray, positions: np.ndarray, history: int, lookahead: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (positions, bands) floor of (time, bands) `power`, and the least power that counts.

    The window of a position has `history` rows before it and `lookahead` after it, or as many of
    them as `power` holds.
    """
    padded = np.full((power.shape[1], history + len(power) + lookahead), np.inf, np.float32)
    padded[:, history : history + len(power)] = power.T
    windows = sliding_window_view(padded, history + 1 + lookahead, axis=1)[:, positions]
    windows.sort(axis=2)
    last_ranks = np.minimum(positions + lookahead, len(power) - 1) - (positions - history).clip(0)
    indices = np.arange(len(positions))
    floors, pauses = (
        windows[:, indices, (quantile * last_ranks).round().astype(int)]
        for quantile in (FLOOR_QUANTILE, PAUSE_QUANTILE)
    )
    floors = np.minimum(floors, MAX_PAUSE_RATIO * pauses)
    peaks = windows[:, indices, last_ranks].max(axis=0)
    return floors.T, (DYNAMIC_RANGE * peaks + MIN_POWER)[:, None]
