"""First-order Meta-Curvature."""

from typing import Any

import torch
from torch import Tensor, nn

from audiofew.models.maml import MAML
from audiofew.nn.autocast import disable_autocast


class MetaCurvature(MAML):
    """MAML with a learned linear transform of each weight's gradient, which starts as the identity.

    From Park and Oliva 2019, "Meta-Curvature". The classifier's transform is the same for all ways.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        classifier_shapes = [(self.chain.pooling.channels,), (1,)]
        chain_shapes = [weight.shape for weight in self.chain.parameters() if weight.requires_grad]
        self.curvatures = nn.ModuleList(map(Curvature, [*classifier_shapes, *chain_shapes]))

    def precondition_gradients(self, gradients: list[Tensor]) -> list[Tensor]:
        pairs = zip(self.curvatures, gradients, strict=True)
        with disable_autocast(gradients[0].device):
            return [curvature(gradient) for curvature, gradient in pairs]


class Curvature(nn.Module):
    """Multiplies a gradient by one matrix for each of its output, input and filter dimensions.

    The gradient of a vector is instead scaled by element.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(shape)) if len(shape) < 2 else None
        sizes = [*shape[:2], torch.Size(shape[2:]).numel()] if len(shape) >= 2 else []
        self.matrices = nn.ParameterList(torch.eye(size) for size in sizes)

    def forward(self, gradient: Tensor) -> Tensor:
        if self.scale is not None:
            return self.scale * gradient
        output_matrix, input_matrix, filter_matrix = self.matrices
        transformed = input_matrix @ gradient.reshape(*gradient.shape[:2], -1) @ filter_matrix.T
        return (output_matrix @ transformed.flatten(1)).view(gradient.shape)
