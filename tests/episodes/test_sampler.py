import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from audiofew import InputError
from audiofew.episodes.sampler import ABSENT, EpisodeConfig, EpisodeSampler

PARAMETERS = "data.n_way", "data.n_shot", "data.n_query"


@st.composite
def generate_cases(draw):
    config = EpisodeConfig(
        draw(st.integers(2, 5)), draw(st.integers(1, 4)), draw(st.integers(1, 4))
    )
    sizes = draw(st.lists(st.integers(8, 15), min_size=5, max_size=8))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return EpisodeSampler(labels, rng.integers(25, size=len(labels))), config


@given(generate_cases())
def test_episode_has_distinct_clips_of_distinct_classes(case):
    sampler, config = case
    for episode in sampler.sample_episodes(config, 0, 0, range(20)):
        labels = sampler.labels[episode]
        assert episode.min() >= 0
        assert len(set(episode.flat)) == episode.size
        assert (labels == labels[:, :1]).all()
        assert len(set(labels[:, 0])) == config.n_way


@given(generate_cases(), st.integers(0, 2**32 - 1), st.integers(0, 99))
def test_episode_depends_only_on_seed_epoch_and_index(case, seed, epoch):
    sampler, config = case
    episodes = sampler.sample_episodes(config, seed, epoch, range(12))
    assert np.array_equal(
        episodes[3::4], sampler.sample_episodes(config, seed, epoch, range(3, 12, 4))
    )
    assert not np.array_equal(episodes, sampler.sample_episodes(config, seed + 1, epoch, range(12)))
    assert not np.array_equal(episodes, sampler.sample_episodes(config, seed, epoch + 1, range(12)))


@given(generate_cases())
def test_sources_apart_excludes_queries_from_support_sources(case):
    sampler, config = case
    for episode in sampler.sample_episodes(config, 1, 0, range(20), sources_apart=True):
        support, queries = np.split(episode, [config.n_shot], axis=1)
        allowed = ~np.isin(sampler.sources, sampler.sources[support])
        for shots, class_queries in zip(support, queries, strict=True):
            available = np.flatnonzero(allowed & (sampler.labels == sampler.labels[shots[0]]))
            assert set(class_queries) - {ABSENT} <= set(available)
            assert len(set(class_queries) - {ABSENT}) == min(config.n_query, len(available))


def test_clips_are_uniform_at_every_position():
    sampler = EpisodeSampler(np.arange(60) % 6, np.arange(60))
    episodes = sampler.sample_episodes(EpisodeConfig(3, 2, 2), 0, 0, range(12_000))
    for position_clips in episodes.reshape(len(episodes), -1).T:
        assert chisquare(np.bincount(position_clips, minlength=60)).pvalue > 1e-4


def test_check_config_names_the_parameters():
    sampler = EpisodeSampler(["owl"] * 3 + ["bat"] * 2 + ["fox"] * 9, range(14))
    with pytest.raises(InputError, match=r"(?s)needs 6 clips.*`n_shot`.*bat: 2\n  owl: 3$"):
        sampler.check_config(EpisodeConfig(2, 5, 1), "test", PARAMETERS)
    with pytest.raises(InputError, match=r"4 test classes, but there are 3\. Lower `n_way`"):
        sampler.check_config(EpisodeConfig(4, 1, 1), "test", PARAMETERS)
    with pytest.raises(InputError, match="at least 2 ways, 1 shot"):
        sampler.check_config(EpisodeConfig(2, 0, 1), "test", PARAMETERS)
