"""Within-class whitening of embeddings."""

from collections.abc import Sequence
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from audiofew.component import Component, require_positive
from audiofew.dsp.whitening import compute_whitening_matrix


class Whitening(Component):
    """Attenuates the directions of high within-class variance in the training data.

    Those directions tend to be uninformative for new classes too. In training mode it is the
    identity.

    Args:
        channels: The size of an embedding, or the sizes of its groups, which are weighted equally.
        shrinkage: This multiple of the covariance's mean eigenvalue is added to every eigenvalue,
            which limits the gain of low-variance directions.
        lead: The weight of the first group, relative to each other group.
        unit: Normalize the result to unit length. Otherwise an embedding that lies mostly in the
            attenuated directions has a small norm.
    """

    centre: Tensor
    matrix: Tensor

    def __init__(
        self,
        channels: int | Sequence[int],
        shrinkage: float = 1.0,
        lead: float = 1.0,
        unit: bool = True,
    ) -> None:
        super().__init__()
        require_positive("whitening", shrinkage=shrinkage, lead=lead)
        self.shrinkage = shrinkage
        self.lead = lead
        self.unit = unit
        self.group_sizes = [channels] if isinstance(channels, int) else list(channels)
        self.register_buffer("centre", torch.zeros(sum(self.group_sizes)))
        self.register_fitted_buffer("matrix", sum(self.group_sizes))

    def forward(self, embeddings: Tensor) -> Tensor:
        if self.training:
            return embeddings
        normalized = self._normalize_groups(embeddings)
        whitened = normalized @ self.matrix if len(self.matrix) else normalized
        return F.normalize(whitened) if self.unit else whitened

    @property
    def is_unfitted(self) -> bool:
        """Whether `fit` has not run. It is false if a subclass overrides `fit`."""
        return type(self).fit is Whitening.fit and not len(self.matrix)

    def _normalize_groups(self, embeddings: Tensor) -> Tensor:
        groups = (embeddings - self.centre).split(self.group_sizes, dim=1)
        first_group, *other_groups = map(F.normalize, groups)
        return torch.cat([self.lead * first_group, *other_groups], dim=1)

    @torch.no_grad()
    def fit(self, embeddings: Tensor, labels: Tensor) -> None:
        """Fit to (clips, channels) embeddings and their class indices."""
        self.centre.copy_(embeddings.mean(dim=0))
        normalized = self._normalize_groups(embeddings).cpu().double().numpy()
        matrix = compute_whitening_matrix(normalized, labels.cpu().numpy(), self.shrinkage)
        self.matrix = torch.from_numpy(matrix).to(self.centre)

    def select_leading_groups(self, group_count: int) -> Self:
        """Return the whitening of the first `group_count` groups' block of the shrunk covariance."""
        selected = type(self)(self.group_sizes[:group_count], self.shrinkage, self.lead)
        size = len(selected.centre)
        selected.centre = self.centre[:size].clone()
        if len(self.matrix):
            columns = torch.eye(len(self.matrix), size).to(self.matrix)
            covariance_root = torch.linalg.solve(self.matrix, columns)
            eigenvalues, eigenvectors = torch.linalg.eigh(covariance_root.T @ covariance_root)
            selected.matrix = eigenvectors * eigenvalues.rsqrt() @ eigenvectors.T
        return selected.train(self.training)
