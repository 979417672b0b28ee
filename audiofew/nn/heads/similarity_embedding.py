"""The similarity embedding network's head."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.component import require_choice
from audiofew.nn.block import ConvBlock
from audiofew.nn.heads.pairs import PairHead
from audiofew.nn.heads.relation import HIDDEN_SIZE, create_score_layers

MIN_CELLS = 8  # the product of the two pooling windows


class SimilarityEmbedding(PairHead):
    """A small network scores the matrix of cosines between two clips' cells.

    This is the SEN of Chou et al. 2019, eq. 4. With attention each cosine is weighted, as in eq. 5.
    The cells are ordered by time.

    Args:
        channels: The encoder's channels.
        weight_normalization: With `max`, each clip's largest weight is 1, so a sound gives the same
            matrix in a short training crop as in a whole clip. With `mean`, its mean weight is 1,
            which leaves fewer entries near zero.
        unweighted_branch: Add the score of a second network, which reads the unweighted matrix.
        global_pool: How the last map is reduced to a vector.
    """

    reads_maps = True

    def __init__(
        self,
        channels: int,
        weight_normalization: Literal["max", "mean"] = "max",
        unweighted_branch: bool = False,
        global_pool: Literal["max", "mean"] = "max",
    ) -> None:
        super().__init__(channels)
        require_choice("head", "weight_normalization", weight_normalization, ["max", "mean"])
        self.weight_normalization = weight_normalization
        self.network = _create_network(global_pool)
        self.unweighted_network = _create_network(global_pool) if unweighted_branch else None

    def apply_weights(self, maps: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted unit cells, followed by the unweighted ones for the second branch."""
        unit_cells = F.normalize(maps)
        weighted = unit_cells * weights
        if self.weight_normalization == "max":
            weighted = weighted / weights.amax(dim=(2, 3), keepdim=True)
        return weighted if self.unweighted_network is None else torch.cat([weighted, unit_cells], 1)

    def compare(self, support: Tensor, query: Tensor) -> Tensor:
        if self.unweighted_network is None:
            return _score_cosine_matrices(self.network, support, query)
        weighted_support, unit_support = support.chunk(2, dim=1)
        weighted_query, unit_query = query.chunk(2, dim=1)
        weighted_scores = _score_cosine_matrices(self.network, weighted_support, weighted_query)
        unit_scores = _score_cosine_matrices(self.unweighted_network, unit_support, unit_query)
        return weighted_scores + unit_scores


def _create_network(global_pool: Literal["max", "mean"]) -> nn.Module:
    return nn.Sequential(
        ConvBlock(1, 64, (4, 4)),
        ConvBlock(64, 128, (2, 2)),
        ConvBlock(128, HIDDEN_SIZE),
        create_score_layers(global_pool),
    )


def _score_cosine_matrices(network: nn.Module, support: Tensor, query: Tensor) -> Tensor:
    cosines = torch.einsum("sca,qcb->sqab", support.mT.flatten(2), query.mT.flatten(2))
    padding = max(0, MIN_CELLS - cosines.shape[-1])
    matrices = F.pad(cosines, (0, padding, 0, padding)).flatten(0, 1)[:, None]
    return network(matrices).view(len(support), len(query))
