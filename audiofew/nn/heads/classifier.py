"""Heads for a fixed set of classes."""

from collections.abc import Sequence
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.component import require_positive
from audiofew.dsp.ridge import solve_ridge
from audiofew.nn.autocast import disable_autocast
from audiofew.nn.heads.base import Head


class Classifier(Head):
    """Dropout and one linear layer.

    Args:
        channels: The size of an embedding.
        classes: The class names, in the order of the logits. The data supplies them.
        dropout: The dropout probability of the embedding.
    """

    def __init__(self, channels: int, classes: Sequence[str], dropout: float = 0.3) -> None:
        super().__init__(channels)
        self.classes = list(classes)
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(channels, max(1, len(classes)))

    def forward(self, embeddings: Tensor) -> Tensor:  # type: ignore[override]
        """Map (batch, channels) to (batch, classes)."""
        return self.linear(self.dropout(embeddings))

    @torch.no_grad()
    def fit(self, embeddings: Tensor, labels: Tensor, penalty: float) -> None:
        """Set the weights by ridge regression with `penalty`, instead of gradient descent."""
        self.linear.weight.copy_(_fit_calibrated_ridge(embeddings.cpu(), labels.cpu(), penalty).T)
        self.linear.bias.zero_()


class KernelClassifier(Classifier):
    """Kernel ridge regression on unit vectors. It stores up to 4,096 training embeddings as anchors.

    Args:
        channels: The size of an embedding.
        classes: The class names, in the order of the logits. The data supplies them.
        locality: The kernel is exp(locality * (cosine - 1)). Near 0 the classifier is linear.
    """

    max_anchors: ClassVar[int] = 4096
    anchors: Tensor
    duals: Tensor

    def __init__(self, channels: int, classes: Sequence[str], locality: float = 2.0) -> None:
        Head.__init__(self, channels)
        require_positive("head", locality=locality)
        self.classes = list(classes)
        self.locality = locality
        self.register_fitted_buffer("anchors", channels)
        self.register_fitted_buffer("duals", max(1, len(classes)))

    def forward(self, embeddings: Tensor) -> Tensor:  # type: ignore[override]
        with disable_autocast(embeddings.device):
            return self._compute_kernel(embeddings) @ self.duals

    def _compute_kernel(self, embeddings: Tensor) -> Tensor:
        return (self.locality * (embeddings @ self.anchors.T - 1)).exp()

    @torch.no_grad()
    def fit(self, embeddings: Tensor, labels: Tensor, penalty: float) -> None:
        """Fit all clips by the Nyström approximation (Williams and Seeger 2001)."""
        permutation = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
        self.anchors = embeddings[permutation[: self.max_anchors].to(embeddings.device)]
        anchor_kernel = self._compute_kernel(self.anchors).cpu().double()
        clip_kernel = self._compute_kernel(embeddings).cpu().double()
        jitter = 1e-3 * torch.eye(len(anchor_kernel))  # duplicate clips make the kernel singular
        factor = torch.linalg.cholesky(anchor_kernel + jitter).T
        features = torch.linalg.solve_triangular(factor, clip_kernel, upper=True, left=False)
        weights = _fit_calibrated_ridge(features, labels.cpu(), penalty)
        self.duals = torch.linalg.solve_triangular(factor, weights, upper=True).to(embeddings)


class AttentionClassifier(Classifier):
    """Classifies each cell of the map, and averages with per-class attention (Ren et al. 2019)."""

    reads_maps = True

    def __init__(self, channels: int, classes: Sequence[str], dropout: float = 0.0) -> None:
        super().__init__(channels, classes, dropout)
        self.score = nn.Linear(channels, self.linear.out_features)

    def forward(self, embeddings: Tensor) -> Tensor:  # type: ignore[override]
        cells = embeddings.flatten(2).mT
        gates = self.score(cells).sigmoid().clamp_min(1e-20)
        return (gates * super().forward(cells)).sum(dim=1) / gates.sum(dim=1)


def _fit_calibrated_ridge(inputs: Tensor, labels: Tensor, penalty: float) -> Tensor:
    """Return ridge weights, scaled to minimize the leave-one-out cross-entropy."""
    targets = F.one_hot(labels).to(inputs)
    solution = solve_ridge(inputs.numpy(), targets.numpy(), penalty)
    weights, leave_one_out_scores = map(torch.from_numpy, solution)
    scales = torch.logspace(0, 2, 41)
    losses = [F.cross_entropy(scale * leave_one_out_scores, labels) for scale in scales]
    return scales[torch.stack(losses).argmin()] * weights
