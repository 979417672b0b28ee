"""Sampling and scoring episodes from precomputed embeddings, against easyfsl."""

import sys
from unittest import mock

import torch
from torch.utils.data import DataLoader, Sampler

from audiofew.episodes.sampler import EpisodeConfig, EpisodeSampler
from audiofew.episodes.scoring import score_episodes
from audiofew.models.evaluators import create_head_scorer
from audiofew.nn.heads import Prototypes
from benchmarks.timing import measure_seconds, print_comparison

# easyfsl imports torchvision for its image datasets and backbones, none of which is used here.
for name in ("", ".models", ".models.resnet", ".datasets", ".transforms"):
    sys.modules[f"torchvision{name}"] = mock.MagicMock(ImageFolder=type("ImageFolder", (), {}))

from easyfsl.datasets import FeaturesDataset  # noqa: E402
from easyfsl.methods import PrototypicalNetworks  # noqa: E402
from easyfsl.samplers import TaskSampler  # noqa: E402
from easyfsl.utils import evaluate  # noqa: E402

EPISODE_COUNT = 10_000
CONFIG = EpisodeConfig(5, 5, 15)


def compare_scoring(class_count: int, clips_per_class: int) -> None:
    labels = torch.arange(class_count).repeat_interleave(clips_per_class)
    embeddings = torch.randn(len(labels), 384) + 0.2 * torch.randn(class_count, 384)[labels]
    accuracy = {}

    def score_with_audiofew() -> None:
        sampler = EpisodeSampler(labels.tolist(), range(len(labels)))
        scorer = create_head_scorer(Prototypes(384), embeddings)
        accuracy["audiofew"] = score_episodes(scorer, sampler, CONFIG, EPISODE_COUNT, 0).accuracy

    def score_with_easyfsl() -> None:
        data = FeaturesDataset(labels.tolist(), embeddings, list(map(str, range(class_count))))
        with mock.patch.object(Sampler, "__init__", return_value=None):  # for recent torch
            tasks = TaskSampler(data, *CONFIG, EPISODE_COUNT)
        loader = DataLoader(data, batch_sampler=tasks, collate_fn=tasks.episodic_collate_fn)
        accuracy["easyfsl"] = evaluate(PrototypicalNetworks(), loader, "cpu", use_tqdm=False)

    title = f"{EPISODE_COUNT:,} episodes (5-way, 5-shot, 15 queries) over {len(labels):,} clips"
    print_comparison(
        title,
        measure_seconds(score_with_audiofew),
        {"easyfsl": measure_seconds(score_with_easyfsl, 1, warmup_count=0)},
    )
    print("  accuracy: {audiofew:.3f} and {easyfsl:.3f}".format(**accuracy))


torch.manual_seed(0)
compare_scoring(10, 40)
compare_scoring(20, 200)
