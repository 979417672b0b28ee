"""The ridge regression head."""

import torch
import torch.nn.functional as F
from torch import Tensor

from audiofew.component import require_positive
from audiofew.nn.heads.base import MAX_TABLE_CLIPS, Head, Scorer, gather_pairs

LOGIT_SCALE = 10  # the regression's scores range from about 0 to 1


class Ridge(Head):
    """Ridge regression from the support's unit vectors to its classes (Bertinetto et al. 2019).

    Unlike prototypes, it down-weights the directions that an episode's classes have in common.

    Args:
        channels: The size of an embedding.
        penalty: The L2 penalty. With a large value the head approaches prototypes.
        least_shots: With fewer shots, a class's score is the mean dot product of the query and its
            clips, which has less variance and depends on their norms; see `Whitening`'s `unit`.
    """

    def __init__(self, channels: int, penalty: float = 0.5, least_shots: int = 1) -> None:
        super().__init__(channels)
        require_positive("head", penalty=penalty)
        self.penalty = penalty
        self.least_shots = least_shots

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        way_count, shot_count = support.shape[1:3]
        if shot_count < self.least_shots:
            return LOGIT_SCALE * query @ support.mean(dim=2).mT
        support = F.normalize(support.flatten(1, 2), dim=-1)
        query = F.normalize(query, dim=-1)
        return self._compute_logits(support @ support.mT, support @ query.mT, way_count)

    def create_scorer(self, embeddings: Tensor) -> Scorer:
        if len(embeddings) > MAX_TABLE_CLIPS or type(self) is not Ridge:
            return super().create_scorer(embeddings)
        cosines = F.normalize(embeddings) @ F.normalize(embeddings).T
        norms = embeddings.norm(dim=1)

        def score_episodes(support: Tensor, query: Tensor) -> Tensor:
            way_count, shot_count = support.shape[1:]
            query_cosines = gather_pairs(cosines, support, query)
            if shot_count < self.least_shots:
                products = query_cosines * norms[support][..., None] * norms[query][:, None, None]
                return LOGIT_SCALE * products.mean(dim=2).mT
            gram = gather_pairs(cosines, support, support.flatten(1))
            return self._compute_logits(gram.flatten(1, 2), query_cosines.flatten(1, 2), way_count)

        return score_episodes

    def _compute_logits(self, gram: Tensor, query_cosines: Tensor, way_count: int) -> Tensor:
        """Map (episode, clip, clip) and (episode, clip, query) cosines to logits."""
        identity = torch.eye(gram.shape[1], device=gram.device)
        targets = identity.unflatten(1, (way_count, -1)).sum(dim=2).expand(len(gram), -1, -1)
        # Adding 1 to the kernel fits an intercept. Unlike `solve`, `solve_ex` does not synchronize.
        duals, _ = torch.linalg.solve_ex(gram + 1 + self.penalty * identity, targets)
        return LOGIT_SCALE * (query_cosines.mT + 1) @ duals
