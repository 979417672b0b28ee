"""Samples episodes. Each is a function of the seed, the epoch and its index alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

from audiofew.errors import InputError, format_list

ABSENT = -1  # the clip index of a query that could not be sampled


class EpisodeConfig(NamedTuple):
    """The number of classes in an episode, and of support and query clips per class."""

    n_way: int
    n_shot: int
    n_query: int

    @property
    def name(self) -> str:
        return f"{self.n_way}way_{self.n_shot}shot"


class EpisodeSampler:
    """Samples clip indices, which are positions in `labels` and `sources`."""

    def __init__(self, labels: Sequence[str], sources: Sequence[str]) -> None:
        self.classes, self.labels, self.class_sizes = np.unique(
            np.asarray(labels, str), return_inverse=True, return_counts=True
        )
        self.sources = np.unique(np.asarray(sources, str), return_inverse=True)[1]
        self._clips_by_class = np.argsort(self.labels, kind="stable")

    def check_config(self, config: EpisodeConfig, split: str, parameters: Sequence[str]) -> None:
        """Raise an `InputError` if some episode could not be filled.

        Args:
            config: The episode size to check.
            split: The name of the split, for the message.
            parameters: The three parameters that set the fields of `config`, for the message.
        """
        way_name, shot_name, query_name = (name.rpartition(".")[2] for name in parameters)
        if config.n_way < 2 or min(config) < 1:
            raise InputError(
                f"{split.capitalize()} episodes need at least 2 ways, 1 shot and 1 query, but have "
                f"{way_name}={config.n_way}, {shot_name}={config.n_shot} and "
                f"{query_name}={config.n_query}.",
                parameters,
            )
        if config.n_way > len(self.classes):
            raise InputError(
                f"{config.n_way}-way episodes need {config.n_way} {split} classes, but there are "
                f"{len(self.classes)}. Lower `{way_name}`, or change `val_classes` and "
                "`test_classes`.",
                [*parameters, "data.val_classes", "data.test_classes"],
            )
        min_size = config.n_shot + config.n_query
        class_sizes = zip(self.classes, self.class_sizes, strict=True)
        if small_classes := [f"{name}: {size}" for name, size in class_sizes if size < min_size]:
            raise InputError(
                f"Each {split} class needs {min_size} clips ({config.n_shot} shots and "
                f"{config.n_query} queries). Add clips, or lower `{shot_name}` or `{query_name}`. "
                f"These have fewer:{format_list(small_classes, len(small_classes))}",
                parameters,
            )

    def sample_episodes(
        self,
        config: EpisodeConfig,
        seed: int,
        epoch: int,
        episode_indices: range,
        sources_apart: bool = False,
    ) -> np.ndarray:
        """Return (episode, way, shot + query) clip indices, which are distinct within an episode.

        With `sources_apart`, no query shares a source with any support clip. If a class runs out
        of such clips, its remaining queries are `ABSENT`. The support is the same either way.
        """
        shape = len(episode_indices), config.n_way, config.n_shot + config.n_query
        episodes = np.full(shape, ABSENT)
        key = np.random.SeedSequence([seed, epoch, *config]).generate_state(1, np.uint64)[0]
        _fill_episodes(
            episodes,
            key,
            np.asarray(episode_indices, np.uint64),
            self._clips_by_class,
            self.class_sizes,
            self.sources if sources_apart else np.arange(len(self.labels)),
            config.n_shot,
        )
        return episodes

    def sample_episode_per_clip(
        self, config: EpisodeConfig, seed: int, sources_apart: bool = False
    ) -> np.ndarray:
        """Return (clip, way, shot + 1) clip indices: for each clip, an episode with it as the query.

        The other ways' queries are `ABSENT`. With `sources_apart`, so is a query that shares a
        source with a support clip.
        """
        rng = np.random.default_rng([seed, config.n_way, config.n_shot])
        class_clips = np.split(self._clips_by_class, self.class_sizes.cumsum()[:-1])
        episodes = np.full((len(self.labels), config.n_way, config.n_shot + 1), ABSENT)
        for query, (episode, label) in enumerate(zip(episodes, self.labels, strict=True)):
            other_labels = np.delete(np.arange(len(self.classes)), label)
            way_labels = rng.choice(other_labels, config.n_way - 1, replace=False)
            query_way = rng.integers(config.n_way)
            for way, way_label in enumerate(np.insert(way_labels, query_way, label)):
                candidates = class_clips[way_label][class_clips[way_label] != query]
                episode[way, :-1] = rng.choice(candidates, config.n_shot, replace=False)
            if not (sources_apart and self.sources[query] in self.sources[episode[:, :-1]]):
                episode[query_way, -1] = query
        return episodes


@numba.njit(cache=True)
def _advance_state(state: np.uint64) -> np.uint64:
    """Apply one step of the SplitMix64 generator."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@numba.njit(cache=True, inline="always")
def _sample_item(items: np.ndarray, start: int, end: int, state: np.uint64, swaps: list) -> int:
    """Swap a random one of `items[start:end]` to `start` and return it: one Fisher-Yates step."""
    offset = (state >> np.uint64(32)) * np.uint64(end - start) >> np.uint64(32)
    index = start + np.int64(offset)
    items[start], items[index] = items[index], items[start]
    swaps.append(start)
    swaps.append(index)
    return items[start]


@numba.njit(cache=True)
def _fill_episodes(
    episodes: np.ndarray,
    key: np.uint64,
    episode_indices: np.ndarray,
    clips_by_class: np.ndarray,
    class_sizes: np.ndarray,
    sources: np.ndarray,
    shot_count: int,
) -> None:
    # `items` holds the class indices, followed by each class's clips. An episode shuffles only the
    # entries that it needs and then reverts the swaps, so its cost does not grow with the dataset.
    class_count = len(class_sizes)
    items = np.concatenate((np.arange(class_count), clips_by_class))
    ends = class_count + class_sizes.cumsum()
    starts = ends - class_sizes
    last_support_episode = np.full(len(clips_by_class), -1)  # by source
    swaps = [0 for _ in range(0)]  # numba infers the item type from the expression
    for position, episode in enumerate(episodes):
        state = _advance_state(key ^ _advance_state(episode_indices[position]))
        for way in range(len(episode)):
            state = _advance_state(state)
            label = _sample_item(items, way, class_count, state, swaps)
            for shot in range(shot_count):
                state = _advance_state(state)
                clip = _sample_item(items, starts[label] + shot, ends[label], state, swaps)
                episode[way, shot] = clip
                last_support_episode[sources[clip]] = position
        for way in range(len(episode)):
            label = items[way]
            filled_count = shot_count
            for start in range(starts[label] + shot_count, ends[label]):
                state = _advance_state(state)
                clip = _sample_item(items, start, ends[label], state, swaps)
                if last_support_episode[sources[clip]] != position:
                    episode[way, filled_count] = clip
                    filled_count += 1
                    if filled_count == episode.shape[1]:
                        break
        while swaps:
            first, second = swaps.pop(), swaps.pop()
            items[first], items[second] = items[second], items[first]
