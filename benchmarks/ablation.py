"""What each step of best.yaml adds, cross-validated over the 40 non-test classes of ESC-50.

    python -m benchmarks.ablation DIRECTORY [EPOCHS]

Each of four folds trains on 30 classes and is scored on the other ten. The runs are kept in
DIRECTORY, so it resumes after a stop. The steps that follow training share their weights.
"""

import contextlib
import json
import sys
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch

from audiofew import AudioDataModule, Chain
from audiofew.cli import main
from audiofew.cli.training_parser import parse_request
from audiofew.datasets.esc50 import ESC50
from audiofew.episodes.scoring import score_episodes
from audiofew.models.evaluators import create_head_scorer
from audiofew.nn.heads import Prototypes
from audiofew.nn.whitening import Whitening


class Row(NamedTuple):
    training: str
    groups: slice
    """Which groups of the embedding to use."""
    whitening_options: dict[str, Any] | None = None
    uses_ridge: bool = False


FOLD_COUNT = 4
EPISODE_COUNT = 2000
TRAINING_OPTIONS = {
    "plain": ["--model.pretext.band_shifts=[0]", "--model.pretext.reverse=false"],
    "whole": [],
    "untrained": ["--trainer.max_epochs=0"],
}
OUTPUT, LAYERS, TEXTURE, ALL = slice(1), slice(4), slice(4, None), slice(None)
UNIT_WHITENING = {"shrinkage": 16, "lead": 1.4}
BEST_WHITENING = UNIT_WHITENING | {"unit": False}
ROWS = {
    "Whole-class training, prototypes": Row("plain", OUTPUT),
    "+ shifted and reversed clips as classes": Row("whole", OUTPUT),
    "+ whitening": Row("whole", OUTPUT, {"shrinkage": 3}),
    "+ the earlier layers' averages": Row("whole", LAYERS, {"shrinkage": 3}),
    "+ the texture": Row("whole", ALL, UNIT_WHITENING),
    "+ the ridge head with five shots": Row("whole", ALL, UNIT_WHITENING, True),
    "+ products in place of cosines with one": Row("whole", ALL, BEST_WHITENING, True),
    "All but the shifted and reversed classes": Row("plain", ALL, BEST_WHITENING, True),
    "All, with untrained weights": Row("untrained", ALL, BEST_WHITENING, True),
    "All but the network": Row("untrained", TEXTURE, {"shrinkage": 16, "unit": False}, True),
}


@torch.no_grad()
def embed_split(chain: Chain, data: AudioDataModule, split: str) -> tuple[torch.Tensor, ...]:
    """Return each group of the split's embeddings, before whitening."""
    embeddings = [
        chain.embed(chain.standardize_features(clips.power), whiten=False, texture=clips.texture)
        for clips in data.create_clips(split, keeps_order=True)
    ]
    return torch.cat(embeddings).split(chain.group_sizes, dim=1)


def score_training(training: str, arguments: list[str], directory: str) -> dict[str, dict]:
    """Train or reuse one run, and return its rows' validation accuracies by setting."""
    with contextlib.redirect_stdout(sys.stderr):
        main(["fit", *arguments, f"--output={directory}"])
    request = parse_request("fit", arguments)
    chain, data = Chain.load(f"{directory}/model.safetensors"), request.data
    data.prepare_splits(request.model.get_data_requirements())
    training_groups = embed_split(chain, data, "train")
    validation_groups = embed_split(chain, data, "validation")
    labels = torch.from_numpy(data.splits["train"].sampler.labels)
    sampler = data.splits["validation"].sampler
    accuracies = {}
    for title, row in ROWS.items():
        if row.training != training:
            continue
        embeddings = torch.cat(validation_groups[row.groups], dim=1)
        if row.whitening_options:
            whitening = Whitening(chain.group_sizes[row.groups], **row.whitening_options).eval()
            whitening.fit(torch.cat(training_groups[row.groups], dim=1), labels)
            embeddings = whitening(embeddings)
        head = chain.head if row.uses_ridge else Prototypes(embeddings.shape[1])
        scorer = create_head_scorer(head, embeddings)
        accuracies[title] = {
            f"{config.n_way}-way {config.n_shot}-shot": (
                score_episodes(scorer, sampler, config, EPISODE_COUNT, seed=0).accuracy
            )
            for config in data.get_protocol("validation").configs
        }
    return accuracies


def run_ablation(directory: str, epoch_count: str = "100") -> None:
    classes = sorted({row.label for row in ESC50().manifest()} - set(ESC50.class_split.test))
    fold_accuracies = defaultdict(list)
    for fold in range(FOLD_COUNT):
        for training, options in TRAINING_OPTIONS.items():
            arguments = [
                *("--config=best", "--test=false", "--data.test_episodes=10"),
                f"--data.val_classes={json.dumps(classes[fold::FOLD_COUNT])}",
                f"--trainer.max_epochs={epoch_count}",
                *options,
            ]
            rows = score_training(training, arguments, f"{directory}/{training}{fold}")
            for title, accuracies in rows.items():
                fold_accuracies[title].append(list(accuracies.values()))
    print("| Step | " + " | ".join(accuracies) + " |")
    print("| --- |" + " --: |" * len(accuracies))
    for title in ROWS:
        means = 100 * np.mean(fold_accuracies[title], axis=0)
        print(f"| {title} | " + " | ".join(f"{mean:.1f}" for mean in means) + " |")


if __name__ == "__main__":
    run_ablation(*sys.argv[1:])
