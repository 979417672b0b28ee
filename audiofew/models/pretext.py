"""Classification among the training classes, with shifted and reversed clips as additional classes."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.augment.perturb import shift_bands
from audiofew.component import Component
from audiofew.datamodules.batches import Batch
from audiofew.models.base import BaseTask
from audiofew.models.mixup import apply_mixup, encode_one_hot


class Pretext(Component):
    """The encoder's training task and its classifier, which evaluation does not use.

    Args:
        channels: The size of an embedding.
        classes: The number of real classes.
        band_shifts: Each class is repeated once for each of these shifts along frequency.
        reverse: Also treat each class's time-reversed clips as a class.
        mixup: The alpha of mixup; 0 turns it off.
        hidden: The size of a layer before the classifier, which keeps the embedding general; or 0.
        sharpness: The logits are this times the cosine to each class; if None, plain products.
    """

    shifts: Tensor

    def __init__(
        self,
        channels: int,
        classes: int,
        band_shifts: Sequence[int] = (-14, 0, 14),
        reverse: bool = True,
        mixup: float = 0.4,
        hidden: int = 0,
        sharpness: float | None = None,
    ) -> None:
        super().__init__()
        self.register_buffer("shifts", torch.tensor(band_shifts or [0]), persistent=False)
        self.direction_count = 2 if reverse else 1
        self.mixup, self.sharpness = mixup, sharpness
        self.layers = nn.Sequential()
        if hidden:
            self.layers.extend(
                [nn.Linear(channels, hidden, False), nn.BatchNorm1d(hidden), nn.ReLU()]
            )
        output_count = classes * len(self.shifts) * self.direction_count
        self.classifier = nn.Linear(hidden or channels, output_count, bias=False)

    def forward(self, model: BaseTask, batch: Batch) -> Tensor:
        """Return the loss."""
        shift_indices = torch.randint_like(batch.labels, len(self.shifts))
        directions = torch.randint_like(batch.labels, self.direction_count)
        power = shift_bands(batch.power, self.shifts[shift_indices])
        power = torch.where(directions.view(-1, 1, 1) > 0, power.flip(-1), power)
        labels = (
            batch.labels * len(self.shifts) + shift_indices
        ) * self.direction_count + directions
        targets = encode_one_hot(labels, self.classifier.out_features)
        inputs, targets = apply_mixup(model.augment_features(power), targets, self.mixup)
        embeddings = self.layers(model.chain.embed(inputs))
        weight = self.classifier.weight
        if self.sharpness:
            embeddings, weight = self.sharpness * F.normalize(embeddings), F.normalize(weight)
        return F.cross_entropy(F.linear(embeddings, weight), targets)
