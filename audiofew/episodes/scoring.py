"""Scores many episodes over one set of clips."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from audiofew.episodes.sampler import ABSENT, EpisodeConfig, EpisodeSampler

MAX_PAIRS_PER_CHUNK = 500_000  # of a query and a support clip
Z_95 = 1.959963984540054

EpisodeScorer = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Maps support indices (episode, way, shot), query indices (episode, query) and the boolean mask
of the queries that are present to logits (episode, query, way)."""


class EpisodeProtocol(NamedTuple):
    """The episodes on which a split is scored."""

    configs: list[EpisodeConfig]
    """In ascending order. The last one selects the checkpoint."""
    final_episode_count: int | None = 10_000
    """None means one episode per clip, which is its only query."""
    monitoring_episode_count: int | None = 1_000
    """For validation during training."""
    seed: int = 0


class Score(NamedTuple):
    accuracy: float
    ci95: float
    """Half the 95% confidence interval over episodes. It omits the variance between runs."""
    confusion: np.ndarray
    """Query counts by true class (rows) and predicted class (columns)."""


def score_episodes(
    scorer: EpisodeScorer,
    sampler: EpisodeSampler,
    config: EpisodeConfig,
    episode_count: int | None,
    seed: int,
    sources_apart: bool = False,
    max_pairs_per_chunk: int = MAX_PAIRS_PER_CHUNK,
) -> Score:
    """Classify the queries of `episode_count` episodes, and average the accuracy over episodes.

    Each episode's queries are shuffled, so that their position does not reveal their class. An
    absent query is masked, and holds the index of a support clip. With `episode_count=None`, each
    clip is the only query of one episode.
    """
    if episode_count is None:
        episodes = sampler.sample_episode_per_clip(config, seed, sources_apart)
    else:
        episodes = sampler.sample_episodes(config, seed, 0, range(episode_count), sources_apart)
    support = episodes[..., : config.n_shot]
    sorted_queries = episodes[..., config.n_shot :].reshape(len(episodes), -1)
    positions = np.broadcast_to(np.arange(sorted_queries.shape[1]), sorted_queries.shape)
    order = np.random.default_rng([seed, *config]).permuted(positions, axis=1)
    queries = np.take_along_axis(sorted_queries, order, axis=1)
    query_mask = queries != ABSENT
    queries = np.where(query_mask, queries, support[:, :1, 0])

    chunk_size = max(1, max_pairs_per_chunk // (support[0].size * queries.shape[1]))
    chunks = (torch.from_numpy(array).split(chunk_size) for array in (support, queries, query_mask))
    chunk_predictions = [scorer(*chunk).max(dim=-1).indices for chunk in zip(*chunks, strict=True)]
    predicted_ways = torch.cat(chunk_predictions).cpu().numpy()

    way_labels = sampler.labels[support[..., 0]]
    predicted_labels = np.take_along_axis(way_labels, predicted_ways, axis=1)
    return _summarize_predictions(
        sampler.labels[queries], predicted_labels, query_mask, len(sampler.classes)
    )


def _summarize_predictions(
    labels: np.ndarray, predicted_labels: np.ndarray, query_mask: np.ndarray, class_count: int
) -> Score:
    cells = (labels * class_count + predicted_labels)[query_mask]
    confusion = np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)
    correct_counts = ((labels == predicted_labels) & query_mask).sum(axis=1)
    query_counts = query_mask.sum(axis=1)
    accuracies = correct_counts[query_counts > 0] / query_counts[query_counts > 0]
    accuracy = accuracies.mean() if len(accuracies) else np.nan
    if len(accuracies) < 2:
        return Score(float(accuracy), 1.0, confusion)
    standard_error = accuracies.std(ddof=1) / np.sqrt(len(accuracies))
    return Score(float(accuracy), float(Z_95 * standard_error), confusion)
