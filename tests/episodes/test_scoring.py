import numpy as np
import pytest
import scipy.stats
import torch
import torch.nn.functional as F

from audiofew.episodes.sampler import ABSENT, EpisodeConfig, EpisodeSampler
from audiofew.episodes.scoring import score_episodes
from audiofew.models.evaluators import create_head_scorer
from audiofew.nn.heads import Prototypes

SAMPLER = EpisodeSampler(np.arange(35) // 7, np.arange(35) // 3)
CONFIG = EpisodeConfig(3, 2, 4)


@pytest.mark.parametrize("sources_apart", [False, True])
def test_score_episodes_matches_a_loop_over_queries(sources_apart):
    labels = SAMPLER.labels
    embeddings = torch.randn(35, 4) + torch.randn(5, 4)[labels]
    accuracies, confusion = [], np.zeros((5, 5), int)
    for episode in SAMPLER.sample_episodes(CONFIG, 7, 0, range(50), sources_apart):
        prototypes, is_correct = embeddings[episode[:, :2]].mean(dim=1), []
        for clip in episode[:, 2:][episode[:, 2:] != ABSENT]:
            predicted_label = labels[
                episode[(prototypes - embeddings[clip]).norm(dim=1).argmin(), 0]
            ]
            confusion[labels[clip], predicted_label] += 1
            is_correct.append(labels[clip] == predicted_label)
        accuracies.append(np.mean(is_correct))

    scorer = create_head_scorer(Prototypes(4), embeddings)
    score = score_episodes(scorer, SAMPLER, CONFIG, 50, 7, sources_apart, max_pairs_per_chunk=500)
    assert score.accuracy == pytest.approx(np.mean(accuracies))
    assert score.ci95 == pytest.approx(scipy.stats.norm.ppf(0.975) * scipy.stats.sem(accuracies))
    assert np.array_equal(score.confusion, confusion)
    assert (confusion.sum() < 50 * 12) == sources_apart


@pytest.mark.parametrize("get_way", [lambda index: index // 4, lambda index: index % 3])
def test_query_position_does_not_reveal_the_class(get_way):
    def score_by_position(support, query, query_mask):
        return F.one_hot(get_way(torch.arange(12))).expand(len(query), -1, -1)

    score = score_episodes(score_by_position, SAMPLER, CONFIG, 2000, seed=0)
    assert score.accuracy == pytest.approx(1 / 3, abs=0.015)


def test_absent_queries_are_masked_and_stay_within_the_episode():
    episodes = SAMPLER.sample_episodes(CONFIG, 0, 0, range(50), sources_apart=True)
    assert (episodes == ABSENT).any()

    def check_arguments(support, query, query_mask):
        for episode, indices, is_present in zip(episodes, query, query_mask, strict=True):
            assert set(indices[is_present].tolist()) == set(episode[:, 2:].flat) - {ABSENT}
            assert set(indices[~is_present].tolist()) <= set(episode[:, :2].flat)
        return torch.zeros(*query.shape, 3)

    score_episodes(check_arguments, SAMPLER, CONFIG, 50, seed=0, sources_apart=True)
