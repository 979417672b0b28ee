"""Collects a model's outputs for a split's clips, and computes the metrics from them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchmetrics.functional import classification as metrics

from audiofew.datamodules.clips import Clips
from audiofew.datamodules.partition import Subset
from audiofew.episodes.scoring import Z_95, EpisodeProtocol, EpisodeScorer, score_episodes
from audiofew.errors import InputError, format_list
from audiofew.nn.heads import Head

Metrics = dict[str, Any]
"""{"scores": {setting: {"accuracy": ..., "ci95": ...}}, "confusion": ...}. The last setting is the
one that selects the checkpoint."""


class OutputCollector:
    """Keeps each batch's outputs on the device until the split is complete."""

    def __init__(self) -> None:
        self._batches: list[tuple[Tensor, Tensor, Tensor | None]] = []

    def add_batch(self, outputs: Tensor, clips: Clips) -> None:
        self._batches.append((outputs, clips.labels, clips.indices))

    def pop_outputs(self, world_size: int) -> tuple[Tensor, np.ndarray]:
        """Return each clip's output and label once, in the split's order, from all ranks."""
        batches, self._batches = self._batches, []
        if world_size > 1:
            local_batches = [
                [None if tensor is None else tensor.cpu() for tensor in batch] for batch in batches
            ]
            rank_batches: list[Any] = [None] * world_size
            torch.distributed.all_gather_object(rank_batches, local_batches)
            batches = [batch for batches in rank_batches for batch in batches]
        if not batches:
            return torch.empty(0), np.empty(0, int)
        batch_outputs, batch_labels, batch_indices = zip(*batches, strict=True)
        if len({outputs.shape[1:] for outputs in batch_outputs}) > 1:
            raise InputError(
                "This model, or its `head`, compares whole feature maps, so it needs equally long "
                "clips.",
                "model.head",
            )
        outputs = torch.cat(batch_outputs)
        labels = torch.cat(batch_labels).cpu().numpy()
        if not outputs.isfinite().all():
            raise InputError("Training diverged: outputs are not finite. Lower `lr`.", "model.lr")
        if batch_indices[0] is None:
            return outputs, labels
        _, first_rows = np.unique(torch.cat(batch_indices).cpu().numpy(), return_index=True)
        return outputs[first_rows], labels[first_rows]


def create_head_scorer(head: Head, embeddings: Tensor) -> EpisodeScorer:
    """Score episodes from embeddings that were computed once."""
    scorer = head.create_scorer(embeddings)

    def score(support: Tensor, query: Tensor, query_mask: Tensor) -> Tensor:
        arguments = (support, query, query_mask) if head.is_transductive else (support, query)
        return scorer(*(argument.to(embeddings.device) for argument in arguments))

    return score


def create_adaptive_scorer(
    model: nn.Module, classify_episode: Callable[[Tensor, Tensor], Tensor], inputs: Tensor
) -> EpisodeScorer:
    """Score one episode at a time from the encoder's `inputs`, with gradients enabled.

    The weights are restored after each episode, so that none can learn from an earlier one.
    """
    saved_state = {name: value.clone() for name, value in model.state_dict().items()}

    def score(support: Tensor, query: Tensor, query_mask: Tensor) -> Tensor:
        logits = inputs.new_zeros(*query.shape, support.shape[1])
        for index, is_present in enumerate(query_mask):
            if not is_present.any():
                continue
            with torch.enable_grad():
                support_inputs = inputs[support[index]]
                episode_logits = classify_episode(support_inputs, inputs[query[index, is_present]])
            logits[index, is_present] = episode_logits.detach().float()
            model.load_state_dict(saved_state)
            model.zero_grad()
        return logits

    return score


def evaluate_episodes(
    scorer: EpisodeScorer, subset: Subset, protocol: EpisodeProtocol, is_final: bool
) -> Metrics:
    """Score all of the protocol's settings or, unless `is_final`, only the last."""
    episode_count = protocol.final_episode_count if is_final else protocol.monitoring_episode_count
    scores: dict[str, Any] = {}
    for config in protocol.configs if is_final else protocol.configs[-1:]:
        arguments = scorer, subset.sampler, config, episode_count, protocol.seed
        score = score_episodes(*arguments)
        scores[config.name] = {"accuracy": score.accuracy, "ci95": score.ci95}
        if not is_final:
            continue
        apart = score_episodes(*arguments, sources_apart=True)
        # A class with a single source has no such query, and omitting it would bias the accuracy.
        if apart.confusion.any(axis=1).sum() == score.confusion.any(axis=1).sum():
            scores[config.name]["sources_apart"] = {"accuracy": apart.accuracy, "ci95": apart.ci95}
    counts = score.confusion.tolist()
    confusion = {"setting": config.name, "classes": subset.classes, "counts": counts}
    return {"scores": scores, "confusion": confusion}


def evaluate_classification(logits: Tensor, classes: Sequence[str], subset: Subset) -> Metrics:
    """Score (clip, class) `logits`, whose columns are `classes`."""
    class_indices = {name: index for index, name in enumerate(classes)}
    if unknown_classes := [name for name in subset.classes if name not in class_indices]:
        raise InputError(
            f"The model was not trained on these classes:{format_list(unknown_classes)}"
        )
    targets = torch.tensor([class_indices[label] for label in subset.labels])
    arguments = logits.cpu(), targets, len(classes)
    accuracy = float(metrics.multiclass_accuracy(*arguments, average="micro"))
    class_accuracies = metrics.multiclass_accuracy(*arguments, average="none").tolist()
    score = {
        "accuracy": accuracy,
        "ci95": Z_95 * (accuracy * (1 - accuracy) / len(logits)) ** 0.5,
        "macro_f1": float(metrics.multiclass_f1_score(*arguments, average="macro")),
        "per_class": {name: class_accuracies[class_indices[name]] for name in subset.classes},
    }
    counts = metrics.multiclass_confusion_matrix(*arguments).tolist()
    confusion = {"setting": "top1", "classes": list(classes), "counts": counts}
    return {"scores": {"top1": score}, "confusion": confusion}
