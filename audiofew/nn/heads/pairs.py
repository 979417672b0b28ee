"""The base class of heads that score each pair of a support clip and a query."""

from abc import abstractmethod

import torch
from torch import Tensor

from audiofew.nn.heads.base import MAX_TABLE_CLIPS, Head, Scorer, gather_pairs

MAPS_PER_CHUNK = 16


class PairHead(Head):
    """A subclass implements `compare`. Evaluation computes the table of all pairs once."""

    @abstractmethod
    def compare(self, support: Tensor, query: Tensor) -> Tensor:
        """Map (clips, ...) and (queries, ...) embeddings to (clips, queries) scores."""
        raise NotImplementedError

    def aggregate_shots(self, scores: Tensor) -> Tensor:
        """Map (episode, way, shot, query) scores to (episode, way, query) logits."""
        return scores.mean(dim=2)

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        episodes = zip(support.flatten(1, 2), query, strict=True)
        scores = torch.stack([self.compare(*episode) for episode in episodes])
        return self.aggregate_shots(scores.unflatten(1, support.shape[1:3])).mT

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        if len(embeddings) > MAX_TABLE_CLIPS:
            return super().create_scorer(embeddings)
        table = self._compute_pair_table(embeddings)
        return lambda support, query: self.aggregate_shots(gather_pairs(table, support, query)).mT

    def _compute_pair_table(self, embeddings: Tensor) -> Tensor:
        chunks = embeddings.split(MAPS_PER_CHUNK if self.reads_maps else MAX_TABLE_CLIPS)
        rows = [
            torch.cat([self.compare(support, query) for query in chunks], dim=1)
            for support in chunks
        ]
        return torch.cat(rows)
