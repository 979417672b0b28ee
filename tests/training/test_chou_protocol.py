"""Tests the options that reproduce Chou's released trainer."""

import numpy as np
import torch
from helpers import TINY, run_fit

from audiofew.episodes.sampler import ABSENT, EpisodeConfig, EpisodeSampler


def test_each_clip_is_the_only_query_of_one_episode():
    labels, sources = np.arange(60) % 6, np.arange(60) // 12 * 6 + np.arange(60) % 6
    sampler = EpisodeSampler(labels.tolist(), sources.tolist())
    config = EpisodeConfig(4, 3, 15)
    episodes = sampler.sample_episode_per_clip(config, seed=0)
    apart_episodes = sampler.sample_episode_per_clip(config, seed=0, sources_apart=True)
    assert len(episodes) == 60
    assert set(episodes[..., -1].argmax(axis=1)) == {0, 1, 2, 3}
    for clip, (episode, apart) in enumerate(zip(episodes, apart_episodes, strict=True)):
        support, queries = episode[:, :-1], episode[:, -1]
        assert sorted(queries) == [ABSENT, ABSENT, ABSENT, clip]
        assert len({clip, *support.ravel()}) == 13
        assert (labels[support] == labels[support[:, :1]]).all()
        assert len(set(labels[support[:, 0]])) == 4
        assert labels[support[queries.argmax(), 0]] == labels[clip]
        assert (apart[:, :-1] == support).all()
        assert (clip in apart[:, -1]) == (sources[clip] not in sources[support])


def test_fit_scores_each_test_clip_once():
    results = run_fit(*TINY, "--config=chou_protocol")
    assert set(np.sum(results["confusion"]["test"]["counts"], axis=1)) == {8}
    assert results["data"]["episodes"] == 8 * len(results["data"]["split"]["test"])


def test_batch_norm_statistics_stop_changing_after_batch_norm_epochs():
    run_fit(*TINY, "--model.batch_norm_epochs=1", "--trainer.max_epochs=3")
    state = torch.load("run/checkpoints/last.ckpt")["state_dict"]
    assert {int(count) for name, count in state.items() if "num_batches" in name} == {2}
