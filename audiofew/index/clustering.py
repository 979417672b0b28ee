"""Groups an index's windows into kinds of sound, and finds the most unusual ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from audiofew.dsp.arrays import normalize_rows
from audiofew.dsp.whitening import compute_class_means
from audiofew.errors import InputError
from audiofew.index.hits import Hit, select_hits
from audiofew.index.store import Snapshot
from audiofew.utils.progress import track_progress
from audiofew.utils.tables import format_csv

SAMPLE_SIZE = 3000  # windows per view, on which the clusters are fitted
MAX_AUTOMATIC_COUNT, MAX_CLUSTER_COUNT = 30, 200
MIN_SILHOUETTE = 0.05  # below it, a view has a single kind of sound
TYPICAL_COUNT, UNUSUAL_COUNT = 4, 8
NEIGHBOR_COUNT = 3
ROWS_PER_PASS = 4096
UNUSUAL_LABEL = "unusual"
COLUMNS = "file", "start", "end", "cluster", "score"


class Cluster(NamedTuple):
    """One kind of sound.

    Attributes:
        name: Its rank by duration, from "1". It is the label of its hits.
        stretches: Each run of consecutive windows. The score is the best one's cosine to the centre.
        typical: The windows nearest the centre, from different recordings where possible.
        view: 0, or 1 or 2 for a sound above the encoder's range.
    """

    name: str
    stretches: list[Hit]
    typical: list[Hit]
    view: int

    @property
    def seconds(self) -> float:
        return sum(stretch.end - stretch.start for stretch in self.stretches)

    @property
    def file_count(self) -> int:
        return len({stretch.file for stretch in self.stretches})


@dataclass(frozen=True)
class Clustering:
    """The clusters by falling duration, and the windows that are least like any others."""

    clusters: list[Cluster]
    unusual: list[Hit]

    def format_csv(self) -> str:
        """Return a row for each stretch, the most typical of a cluster first, and each unusual one."""
        hits = [*(hit for cluster in self.clusters for hit in cluster.stretches), *self.unusual]
        return format_csv([hit._asdict() | {"cluster": hit.label} for hit in hits], COLUMNS)


def cluster_windows(snapshot: Snapshot, cluster_count: int | None = None) -> Clustering:
    """Cluster each view on its own. Each gets at least one of the `cluster_count` clusters."""
    if cluster_count is not None and not 1 <= cluster_count <= MAX_CLUSTER_COUNT:
        raise InputError(
            f"cluster_count={cluster_count} must be from 1 to {MAX_CLUSTER_COUNT}.", "cluster_count"
        )
    view_sizes = np.bincount(snapshot.row_views[snapshot.row_views >= 0])
    if not view_sizes.any():
        raise InputError("The index holds no sound to cluster.")
    clusters: list[Cluster] = []
    unusual: list[Hit] = []
    for view in reversed(np.flatnonzero(view_sizes).tolist()):
        size = view_sizes[view]
        if cluster_count and not view:
            counts = [max(1, cluster_count - len(clusters))]
        else:
            max_count = min(MAX_AUTOMATIC_COUNT, 1 + round(size**0.5))
            if cluster_count:
                max_count = round(cluster_count * size / view_sizes.sum())
            counts = list(range(1, max(1, max_count) + 1))
        view_clusters, outliers = _cluster_view(snapshot, view, counts)
        clusters += view_clusters
        unusual += outliers
    clusters.sort(key=lambda cluster: -cluster.seconds)
    named = [_name_cluster(cluster, str(rank)) for rank, cluster in enumerate(clusters, start=1)]
    return Clustering(named, select_hits(unusual, UNUSUAL_COUNT))


def _cluster_view(
    snapshot: Snapshot, view: int, counts: Sequence[int]
) -> tuple[list[Cluster], list[Hit]]:
    """Return a number of clusters that is among `counts`, and the candidates for unusual windows."""
    rows = np.flatnonzero(snapshot.row_views == view)
    rows = rows[np.argsort(snapshot.path_ranks[snapshot.row_files[rows]], kind="stable")]
    sampled = np.random.default_rng(0).choice(len(rows), min(len(rows), SAMPLE_SIZE), replace=False)
    sample_rows = rows[np.sort(sampled)]
    sample = snapshot.rows.select(sample_rows).dequantize()
    centers = normalize_rows(compute_class_means(sample, _cluster_sample(sample, counts)))
    labels, scores = _assign_rows(snapshot, rows, centers.astype(np.float32))
    clusters = []
    for label in np.unique(labels):
        is_member = labels == label
        stretches = _join_windows(snapshot, rows, is_member, scores)
        typical = _select_typical(snapshot, rows[is_member], scores[is_member])
        clusters.append(Cluster("", stretches, typical, view))
    # A rare sound is far from every centre, unless it was sampled and formed a cluster of its own.
    farthest_rows = rows[np.argsort(scores, kind="stable")[:SAMPLE_SIZE]]
    return clusters, _score_outliers(snapshot, np.union1d(farthest_rows, sample_rows), sample_rows)


def _cluster_sample(sample: np.ndarray, counts: Sequence[int]) -> np.ndarray:
    """Cut Ward's tree into the number of clusters with the best silhouette. Return the labels."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform
    from sklearn.metrics import silhouette_score

    if max(counts) == 1 or len(sample) == 1:
        return np.zeros(len(sample), int)
    distances = np.sqrt((2 - 2 * sample @ sample.T).clip(0))
    np.fill_diagonal(distances, 0)
    tree = linkage(squareform(distances, checks=False), "ward")

    def compute_silhouette(labels: np.ndarray) -> float:
        if not 0 < labels.max() < len(labels) - 1:
            return MIN_SILHOUETTE
        return silhouette_score(distances, labels, metric="precomputed")

    return max((fcluster(tree, count, "maxclust") - 1 for count in counts), key=compute_silhouette)


def _assign_rows(
    snapshot: Snapshot, rows: np.ndarray, centers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest centre, and its cosine to it."""
    labels, scores = np.empty(len(rows), np.int16), np.empty(len(rows), np.float32)
    firsts = range(0, len(rows), ROWS_PER_PASS)
    for first in track_progress(firsts, f"Clustering {len(rows):,} window(s)", len(firsts)):
        selection = slice(first, first + ROWS_PER_PASS)
        cosines = snapshot.rows.select(rows[selection]).dequantize() @ centers.T
        labels[selection], scores[selection] = cosines.argmax(axis=1), cosines.max(axis=1)
    return labels, scores


def _create_hits(
    snapshot: Snapshot, file_indices: np.ndarray, *columns: np.ndarray
) -> Iterator[Hit]:
    """Yield a hit for each row of the columns start, end and score."""
    values = (column.astype(float).round(6).tolist() for column in columns)
    for index, start, end, score in zip(file_indices.tolist(), *values, strict=True):
        yield Hit(snapshot.files[index].path, start, end, score)


def _join_windows(
    snapshot: Snapshot, rows: np.ndarray, is_member: np.ndarray, scores: np.ndarray
) -> list[Hit]:
    """Return the runs of member windows. Where two runs overlap, each gets half of the overlap."""
    members = np.flatnonzero(is_member)
    file_indices, starts, ends = snapshot.locate_rows(rows[members])
    before = snapshot.locate_rows(rows[(members - 1).clip(0)])
    after = snapshot.locate_rows(rows[(members + 1).clip(max=len(rows) - 1)])
    has_previous = (members > 0) & (before.file_indices == file_indices) & (before.ends > starts)
    has_next = (
        (members < len(rows) - 1) & (after.file_indices == file_indices) & (after.starts < ends)
    )
    starts = np.where(has_previous, (starts + before.ends) / 2, starts)
    ends = np.where(has_next, (ends + after.starts) / 2, ends)
    firsts = np.flatnonzero(~(has_previous & is_member[members - 1]))
    lasts = np.append(firsts[1:], len(members)) - 1
    best_scores = np.maximum.reduceat(scores[members], firsts)
    hits = _create_hits(snapshot, file_indices[firsts], starts[firsts], ends[lasts], best_scores)
    return sorted(hits, key=lambda hit: -hit.score)


def _select_typical(snapshot: Snapshot, rows: np.ndarray, scores: np.ndarray) -> list[Hit]:
    """Choose among the three quarters of the windows that are nearest the centre."""
    best = np.argsort(-scores, kind="stable")[: min(SAMPLE_SIZE, 1 + len(rows) * 3 // 4)]
    candidates = list(_create_hits(snapshot, *snapshot.locate_rows(rows[best]), scores[best]))
    spread = select_hits(candidates, TYPICAL_COUNT, max_per_file=1)
    return spread + select_hits(candidates, TYPICAL_COUNT - len(spread), excluded=spread)


def _score_outliers(snapshot: Snapshot, rows: np.ndarray, sample_rows: np.ndarray) -> list[Hit]:
    """Score `rows` by their cosine distance to the nearest sampled windows at other times."""
    if len(sample_rows) < 3 * NEIGHBOR_COUNT:
        return []
    # A recording's last window is shorter than the others, which alone would make it unusual.
    file_indices, starts, ends = snapshot.locate_rows(rows)
    durations = np.array([snapshot.files[index].seconds for index in file_indices])
    rows = rows[(starts == 0) | (ends < durations - 1e-5)]
    vectors, sample = (snapshot.rows.select(part).dequantize() for part in (rows, sample_rows))
    cosines = vectors @ sample.T
    locations, others = snapshot.locate_rows(rows), snapshot.locate_rows(sample_rows)
    is_adjacent = locations.file_indices[:, None] == others.file_indices
    is_adjacent &= locations.starts[:, None] <= others.ends
    is_adjacent &= others.starts <= locations.ends[:, None]
    cosines[is_adjacent] = -1
    nearest = np.partition(cosines, -NEIGHBOR_COUNT, axis=1)[:, -NEIGHBOR_COUNT:]
    hits = _create_hits(snapshot, *locations, (1 - nearest.mean(axis=1)).clip(0, 1))
    return [hit._replace(label=UNUSUAL_LABEL) for hit in hits]


def _name_cluster(cluster: Cluster, name: str) -> Cluster:
    stretches = [hit._replace(label=name) for hit in cluster.stretches]
    return Cluster(name, stretches, [h._replace(label=name) for h in cluster.typical], cluster.view)
