"""The default sizes of evaluation episodes."""

from collections.abc import Iterable, Sequence

from audiofew.datamodules.partition import Subset
from audiofew.episodes.sampler import EpisodeConfig
from audiofew.episodes.scoring import EpisodeProtocol

DEFAULT_WAYS = (5, 10)
DEFAULT_SHOTS = (1, 5)
DEFAULT_QUERY_COUNT = 15


def select_ways(ways: Iterable[int], class_count: int) -> list[int]:
    """Return the `ways` that `class_count` classes can fill or, if there is none, that count."""
    return [way for way in sorted(ways) if way <= class_count] or [class_count]


def select_query_count(subsets: Iterable[Subset], shots: Sequence[int]) -> int:
    """Return the default number of queries, or as many as the smallest class can spare."""
    class_sizes = [size for subset in subsets for size in subset.sampler.class_sizes]
    spare_count = int(min(class_sizes, default=0)) - max(shots)
    return max(1, min(DEFAULT_QUERY_COUNT, spare_count))


def create_default_protocol(subset: Subset) -> EpisodeProtocol:
    """Return the default episodes, as far as `subset` can fill them."""
    min_size = subset.sampler.class_sizes.min()
    shots = [shot for shot in DEFAULT_SHOTS if shot < min_size] or [1]
    query_count = select_query_count([subset], shots)
    ways = select_ways(DEFAULT_WAYS, len(subset.classes))
    configs = [EpisodeConfig(way, shot, query_count) for way in ways for shot in shots]
    subset.sampler.check_config(configs[-1], "evaluation", EpisodeConfig._fields)
    return EpisodeProtocol(configs)
