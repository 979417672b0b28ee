"""Answers a query: shortlists the nearest windows, and locates the events in their audio."""

import functools
import itertools
import logging
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.audio.reader import Clip, read_clip
from audiofew.detection.detector import MIN_THRESHOLD
from audiofew.errors import InputError, format_list
from audiofew.index.hits import Hit, Interval, overlaps_any, select_hits
from audiofew.index.nearest import find_nearest
from audiofew.index.queries import Query
from audiofew.index.store import Snapshot
from audiofew.recognition.segments import group_overlapping
from audiofew.utils.concurrency import map_in_threads

DEFAULT_TOP_K, MAX_TOP_K = 10, 100_000
MIN_SHORTLIST_SIZE, WINDOWS_PER_HIT = 16, 1.5
WINDOWS_PER_FILE_HIT = 3  # with `max_per_file`
# A file of at most this many example lengths is a clip, which its cosine ranks better than a locator.
MAX_CLIP_LENGTHS = 3
ROWS_PER_WINDOW = 8  # are looked up at a time, as many overlap a better window

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchOptions:
    """Which hits a search returns.

    Attributes:
        top_k: The most hits.
        max_per_file: Spreads the hits over recordings.
        exclude: Stretches that no hit may overlap, such as earlier hits.
        within: Only these recordings, or those below these directories, are searched.
        localize: Whether to find the events in the best windows, which reads their audio.
        exact: Whether to score every window, even in a large index.
    """

    top_k: int = DEFAULT_TOP_K
    max_per_file: int | None = None
    exclude: Sequence[Interval] = ()
    within: Sequence[Path | str] | None = None
    localize: bool = True
    exact: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.top_k <= MAX_TOP_K:
            raise InputError(f"top_k={self.top_k} must be from 1 to {MAX_TOP_K:,}.", "top_k")
        if self.max_per_file is not None and self.max_per_file < 1:
            raise InputError(
                f"max_per_file={self.max_per_file} must be at least 1.", "max_per_file"
            )


def run_queries(snapshot: Snapshot, queries: Iterable[Query], options: SearchOptions) -> list[Hit]:
    """Return the best hits of all `queries` together."""
    candidates = []
    for query in queries:
        if query.locator and options.localize:
            candidates += _localize_events(snapshot, query, options)
        else:
            candidates += _shortlist_windows(snapshot, query, options, options.top_k, None)
    return _select_hits(candidates, options)


def _select_hits(candidates: Sequence[Hit], options: SearchOptions) -> list[Hit]:
    excluded = _match_files(options.exclude, {hit.file for hit in candidates})
    return select_hits(candidates, options.top_k, options.max_per_file, excluded)


def _match_files(intervals: Sequence[Interval], files: Iterable[str]) -> list[Hit]:
    """Return `intervals` under each of `files` that names the same recording."""
    names = defaultdict[str, list[str]](list)
    for file in files if intervals else ():
        names[os.path.realpath(file)].append(file)
    real_paths = {file: os.path.realpath(file) for file in {item.file for item in intervals}}
    return [Hit(name, i.start, i.end, 0) for i in intervals for name in names[real_paths[i.file]]]


def _select_rows(snapshot: Snapshot, view: int, within: Sequence[Path | str] | None) -> np.ndarray:
    is_allowed = snapshot.row_views == view
    if within is not None:
        prefixes = tuple(os.path.join(os.path.abspath(path), "") for path in within)
        for file in snapshot.files:
            if not (file.path + os.sep).startswith(prefixes):
                is_allowed[file.row_slice] = False
    return is_allowed


def _shortlist_windows(
    snapshot: Snapshot, query: Query, options: SearchOptions, count: int, spacing: float | None
) -> list[Hit]:
    """Return the nearest windows that start `spacing` seconds apart or, if None, do not overlap."""
    is_allowed = _select_rows(snapshot, query.view, options.within)
    max_per_file = options.max_per_file or math.inf
    max_per_file *= 1 if spacing is None else WINDOWS_PER_FILE_HIT
    exact = options.exact or query.needs_exact_scan
    windows = defaultdict[int, list[Hit]](list)
    excluded: dict[int, list[Hit]] = {}
    row_count, missing_count = ROWS_PER_WINDOW * count, count
    while missing_count and is_allowed.any():
        rows, scores = find_nearest(snapshot, query.vector, is_allowed, row_count, exact)
        is_allowed[rows] = False
        columns = (column.tolist() for column in (*snapshot.locate_rows(rows), scores))
        for file_index, start, end, score in zip(*columns, strict=True):
            file, siblings = snapshot.files[file_index], windows[file_index]
            window = Hit(file.path, start, end, round(score, 6), query.label)
            if file_index not in excluded:
                excluded[file_index] = _match_files(options.exclude, [file.path])
            if spacing is None:  # a window that only overlaps an excluded event may hold another
                is_redundant = overlaps_any(window, siblings + excluded[file_index])
            else:
                is_redundant = any(abs(other.start - start) < spacing for other in siblings)
            if is_redundant or len(siblings) >= max_per_file:
                continue
            siblings.append(window)
            if len(siblings) == max_per_file:
                is_allowed[file.row_slice] = False
            if spacing is None or not overlaps_any(window, excluded[file_index]):
                missing_count -= 1
            if not missing_count:
                break
        row_count *= 2
    return [window for siblings in windows.values() for window in siblings]


class _Region(NamedTuple):
    """A stretch of a recording that is read at once, and the shortlisted windows in it."""

    file: str
    start: float
    end: float
    windows: list[Hit]


class _ScoredEvent(NamedTuple):
    hit: Hit
    is_confident: bool


def _localize_events(snapshot: Snapshot, query: Query, options: SearchOptions) -> list[Hit]:
    """Return the events in the shortlist, and its windows with the scores of unlikely events."""
    assert query.locator is not None
    event_seconds = query.locator.event_seconds
    count = MIN_SHORTLIST_SIZE + round(WINDOWS_PER_HIT * options.top_k)
    windows = _shortlist_windows(snapshot, query, options, count, event_seconds / 2)
    regions = _merge_windows(windows, event_seconds)
    events: list[_ScoredEvent] = []
    failed_files, window_count = set(), 0
    search_region = functools.partial(_search_region, snapshot, query)
    results = map_in_threads(search_region, regions, prefetch=1)
    with closing(results):  # type: ignore[type-var]
        for region, result in zip(regions, results, strict=False):
            if result is None:
                failed_files.add(region.file)
            events += result or ()
            window_count += len(region.windows)
            if window_count >= options.top_k and _has_enough_events(events, options):
                break
    if failed_files:
        logger.warning(
            f"{len(failed_files):,} recording(s) are missing or have changed since they were "
            "indexed, so their hits are whole windows with low scores. Update the index:"
            + format_list(sorted(failed_files), 5)
        )
    unverified = [w._replace(score=_combine_scores(MIN_THRESHOLD / 2, w, query)) for w in windows]
    return [event.hit for event in events] + unverified


def _has_enough_events(events: Sequence[_ScoredEvent], options: SearchOptions) -> bool:
    hits = [event.hit for event in events if event.is_confident]
    return len(hits) >= options.top_k and len(_select_hits(hits, options)) == options.top_k


def _merge_windows(windows: Sequence[Hit], margin: float) -> list[_Region]:
    """Widen the windows by `margin` seconds, and merge those that overlap. The best comes first."""
    regions = []
    for file, members in itertools.groupby(sorted(windows), lambda window: window.file):
        for group in group_overlapping(members, lambda w: (w.start - margin, w.end + margin)):
            end = max(window.end for window in group) + margin
            regions.append(_Region(file, max(0, group[0].start - margin), end, group))
    return sorted(regions, key=lambda region: -max(window.score for window in region.windows))


def _search_region(snapshot: Snapshot, query: Query, region: _Region) -> list[_ScoredEvent] | None:
    """Return the events that overlap the region's windows, or None if its file has changed."""
    assert query.locator is not None
    file = snapshot.files_by_path[region.file]
    if not query.label and file.seconds <= MAX_CLIP_LENGTHS * query.locator.event_seconds:
        return [_ScoredEvent(window, is_confident=True) for window in region.windows]
    try:
        if os.path.getsize(file.path) != file.size:  # a copy of the archive may have other times
            return None
        clip = Clip(Path(file.path), region.start, min(region.end, file.seconds))
        decoded = read_clip(clip, snapshot.config.channel)
    except InputError, OSError:
        return None
    events = []
    for match in query.locator.locate_events(decoded.waveform, decoded.sample_rate):
        start, end = region.start + match.start, min(region.start + match.end, file.seconds)
        hit = Hit(file.path, round(start, 6), round(end, 6), 0, query.label, is_event=True)
        if overlapping := [window for window in region.windows if overlaps_any(window, [hit])]:
            score = max(_combine_scores(match.score, window, query) for window in overlapping)
            is_confident = match.score >= query.locator.confident_score
            events.append(_ScoredEvent(hit._replace(score=score), is_confident))
    return events


def _combine_scores(event_score: float, window: Hit, query: Query) -> float:
    """Return the weighted geometric mean of the locator's score and the window's cosine."""
    weight = query.window_weight
    return round(event_score ** (1 - weight) * max(window.score, 0) ** weight, 6)
