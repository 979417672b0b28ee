"""Finds the rows that are most similar to a query vector.

A small index is scanned exactly. A large one also stores the sign of every dimension, an eighth of
the bytes. Faiss compares those by Hamming distance, and only the closest rows are scored exactly.
"""

import numpy as np

from audiofew.index.store import Snapshot, get_code_size
from audiofew.index.windows import Rows

MAX_EXACT_ROW_COUNT = 100_000
MIN_CANDIDATE_COUNT, CANDIDATES_PER_RESULT = 10_000, 10
ROWS_PER_PASS = 256  # their float32 copy stays in the CPU cache


def encode_signs(vectors: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Return one binary code per row of `vectors`."""
    codes = np.packbits(vectors > center, axis=1)
    return np.pad(codes, ((0, 0), (0, get_code_size(len(center)) - codes.shape[1])))


def find_nearest(
    snapshot: Snapshot, query: np.ndarray, is_allowed: np.ndarray, count: int, exact: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `count` rows by falling cosine to the unit vector `query`, and those cosines.

    Args:
        is_allowed: For each row, whether it may be returned.
        exact: Whether to score every allowed row, however many there are.
    """
    candidate_count = max(MIN_CANDIDATE_COUNT, CANDIDATES_PER_RESULT * count)
    code_count = len(snapshot.codes)
    if not exact and np.count_nonzero(is_allowed[:code_count]) > candidate_count:
        is_close = _select_close_codes(snapshot, query, is_allowed[:code_count], candidate_count)
        is_allowed = np.concatenate([is_close, is_allowed[code_count:]])
    rows = np.flatnonzero(is_allowed)
    scores = compute_cosines(snapshot.rows, rows, query)
    if len(rows) > count:
        is_best = scores >= np.partition(scores, -count)[-count]
        rows, scores = rows[is_best], scores[is_best]
    order = np.lexsort((rows, snapshot.path_ranks[snapshot.row_files[rows]], -scores))[:count]
    return rows[order], scores[order]


def compute_cosines(all_rows: Rows, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Return the (rows,) cosines to one unit vector, which do not depend on the rows' order."""
    products = np.empty(len(rows), np.float32)
    query = query.astype(np.float32)
    for first in range(0, len(rows), ROWS_PER_PASS):
        selection = slice(first, first + ROWS_PER_PASS)
        vectors = all_rows.vectors[rows[selection]].astype(np.float32)
        products[selection] = np.vecdot(vectors, query)
    return products * all_rows.windows["scale"][rows]


def _select_close_codes(
    snapshot: Snapshot, query: np.ndarray, is_allowed: np.ndarray, count: int
) -> np.ndarray:
    """Return a mask of the `count` closest allowed codes, and of any that tie with the last."""
    import faiss

    codes = snapshot.codes
    query_code = encode_signs(query[None], np.array(snapshot.state.center, np.float32))
    distances = np.empty(len(codes), np.int32)
    query_pointer, codes_pointer, output = map(faiss.swig_ptr, (query_code, codes, distances))
    faiss.hammings(query_pointer, codes_pointer, 1, *codes.shape, output)  # type: ignore[attr-defined]
    max_distance = np.bincount(distances[is_allowed]).cumsum().searchsorted(count)
    return is_allowed & (distances <= max_distance)
