"""Few-shot embedding adaptation with a transformer."""

import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.component import require_non_negative, require_positive
from audiofew.nn.heads.base import Head
from audiofew.nn.heads.prototypes import compute_pairwise_distances

ATTENTION_DROPOUT = 0.1


class FEAT(Head):
    """Negative squared distance to prototypes that one self-attention layer adapts to each other.

    From Ye et al. 2020, "Few-Shot Learning via Embedding Adaptation with Set-to-Set Functions",
    which starts from an encoder trained as a classifier. The defaults are those of their one-shot
    recipe for a four-layer CNN.

    Args:
        channels: The size of an embedding.
        temperature: Divides the squared distances.
        contrastive_weight: The weight of the auxiliary loss, which classifies each clip of an
            episode by the mean adapted embeddings of the classes; 0 disables it.
        contrastive_temperature: Divides the squared distances in that loss.
        dropout: The dropout probability of the attention layer's output.
    """

    def __init__(
        self,
        channels: int,
        temperature: float = 64.0,
        contrastive_weight: float = 1.0,
        contrastive_temperature: float = 16.0,
        dropout: float = 0.5,
    ) -> None:
        super().__init__(channels)
        require_positive(
            "head", temperature=temperature, contrastive_temperature=contrastive_temperature
        )
        require_non_negative("head", contrastive_weight=contrastive_weight)
        self.temperature = temperature
        self.contrastive_weight = contrastive_weight
        self.contrastive_temperature = contrastive_temperature
        self.input_projection = nn.Linear(channels, 3 * channels, bias=False)
        self.output_projection = nn.Linear(channels, channels)
        self.attention_dropout = nn.Dropout(ATTENTION_DROPOUT)
        self.output_dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(channels)
        nn.init.normal_(self.input_projection.weight, std=channels**-0.5)
        nn.init.xavier_normal_(self.output_projection.weight)

    def adapt_embeddings(self, embeddings: Tensor) -> Tensor:
        """Apply self-attention within each set of (..., set, channels)."""
        queries, keys, values = self.input_projection(embeddings).chunk(3, dim=-1)
        attention = (queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(dim=-1)
        update = self.output_projection(self.attention_dropout(attention) @ values)
        return self.norm(embeddings + self.output_dropout(update))

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        prototypes = self.adapt_embeddings(support.mean(dim=2))
        return -compute_pairwise_distances(query, prototypes) / self.temperature

    def compute_auxiliary_loss(self, class_embeddings: Tensor) -> Tensor | None:
        if not self.contrastive_weight:
            return None
        centers = self.adapt_embeddings(class_embeddings).mean(dim=2)
        distances = compute_pairwise_distances(class_embeddings.flatten(1, 2), centers)
        log_probabilities = F.log_softmax(-distances / self.contrastive_temperature, dim=2)
        by_class = log_probabilities.unflatten(1, class_embeddings.shape[1:3])
        return -self.contrastive_weight * by_class.diagonal(dim1=1, dim2=3).mean()
