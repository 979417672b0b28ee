"""The base class of heads."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from audiofew.component import Component

MAX_TABLE_CLIPS = 10_000  # a table of all their pairs takes 400 MB
VALUES_PER_CHUNK = 2**22

type Scorer = Callable[..., Tensor]
"""A head's `forward` with clip indices in place of embeddings.

It maps (episode, way, shot) support indices, (episode, query) query indices and, for a transductive
head, the query mask to (episode, query, way) logits.
"""


class Head(Component):
    """Scores queries against the classes of an episode."""

    reads_maps: ClassVar[bool] = False
    """Whether an embedding is a weighted (channels, bands, time) map instead of a pooled vector."""
    is_transductive: ClassVar[bool] = False
    """Whether a query's logits depend on the other queries.

    Such a head is called as `forward(support, query, query_mask)`. `query_mask` is boolean,
    (episode, query), and false for padding, which must not influence the other queries.
    """
    needs_training_mean: ClassVar[bool] = False
    """Whether `fit_training_mean` must be called before evaluation."""
    training_mean: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        if self.needs_training_mean:
            self.register_fitted_buffer("training_mean")
            self.register_load_state_dict_pre_hook(_allow_missing_training_mean)

    @torch.no_grad()
    def fit_training_mean(self, embeddings: Tensor) -> None:
        """Store the mean of the training clips' (clips, channels) embeddings."""
        self.training_mean = embeddings.mean(dim=0).to(self.training_mean)

    @property
    def is_unfitted(self) -> bool:
        """Whether the head needs a training mean, and has none."""
        return self.needs_training_mean and not len(self.training_mean)

    def compute_auxiliary_loss(self, class_embeddings: Tensor) -> Tensor | None:
        """Return a term to add to the training loss, or None.

        Args:
            class_embeddings: The support and queries, as (episode, way, shot + query, channels).
        """
        return None

    def apply_weights(self, maps: Tensor, weights: Tensor) -> Tensor:
        """Return the embeddings of a head that reads maps. The pooling's `weights` have mean one."""
        return maps * weights

    @abstractmethod
    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        """Map (episode, way, shot, channels) and (episode, query, channels) to logits.

        The logits are (episode, query, way). Unless the head is transductive, a query's logits must
        not depend on the other queries.
        """
        raise NotImplementedError

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        """Return the `Scorer` for indices into `embeddings`. A subclass may precompute tables."""

        def score_episodes(support: Tensor, query: Tensor, *query_mask: Tensor) -> Tensor:
            chunk_size = max(1, VALUES_PER_CHUNK // (query[0].numel() * embeddings[0].numel()))
            logits = []
            for start in range(0, len(support), chunk_size):
                chunk = slice(start, start + chunk_size)
                inputs = [gather_rows(embeddings, indices[chunk]) for indices in (support, query)]
                masks = [mask[chunk].to(embeddings.device) for mask in query_mask]
                logits.append(self(*inputs, *masks))
            return torch.cat(logits)

        return score_episodes


def _allow_missing_training_mean(
    head: Head, state_dict: dict[str, Any], prefix: str, *_: Any
) -> None:
    """Let the head load a state dict that was saved with another head without parameters."""
    state_dict.setdefault(prefix + "training_mean", head.training_mean)


def gather_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """Return `rows[indices]` through `index_select`, whose CPU gradient is deterministic."""
    return rows.index_select(0, indices.flatten().to(rows.device)).unflatten(0, indices.shape)


def gather_pairs(table: Tensor, support: Tensor, query: Tensor) -> Tensor:
    """Return `table[support clip, query clip]` for all pairs, as (episode, way, shot, query)."""
    columns = query.to(table.device)[:, None, None].expand(*support.shape, -1)
    if len(table) > 8 * query.shape[1]:
        return table[support.to(table.device)[..., None], columns]
    return gather_rows(table, support).gather(-1, columns)  # copying short rows whole is faster
