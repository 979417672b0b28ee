"""Training and testing on one fixed set of classes."""

from collections.abc import Callable
from typing import Any, Literal

import torch.nn.functional as F
from torch import Tensor

from audiofew.augment import Augmentation
from audiofew.datamodules.batches import Batch
from audiofew.datamodules.partition import Subset
from audiofew.episodes.scoring import EpisodeProtocol
from audiofew.errors import InputError
from audiofew.features import DeltaLogMel, Features
from audiofew.models.base import BaseTask
from audiofew.models.evaluators import Metrics, evaluate_classification
from audiofew.models.mixup import apply_mixup, encode_one_hot
from audiofew.nn.encoders import Encoder, MCTAEmbedding
from audiofew.nn.heads import Classifier, KernelClassifier
from audiofew.nn.pooling import MeanPooling, Pooling, TemporalAttention


class Supervised(BaseTask):
    """Any components under a classifier. The defaults are the recipe of Wang 2022, chapter 2.

    Args:
        head: It is called with the embedding size and the class names.
        mixup: The alpha of mixup (Zhang et al. 2018); 0 turns it off.
    """

    is_few_shot = False
    is_episodic = False

    def __init__(
        self,
        features: Callable[[], Features] = DeltaLogMel,
        encoder: Callable[[int], Encoder] = MCTAEmbedding,
        pooling: Callable[[int], Pooling] = MeanPooling,
        head: Callable[[int, list[str]], Classifier] = Classifier,
        augment: Callable[[], Augmentation] = Augmentation,
        mixup: float = 0.0,
        optimizer: Literal["adamw", "adam", "sgd"] = "adam",
        lr: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: Literal["one_cycle", "step", "plateau", "constant"] = "plateau",
        tuned: bool = True,
    ) -> None:
        super().__init__(
            features,
            encoder,
            pooling,
            lambda channels: head(channels, []),
            augment,
            optimizer=optimizer,
            lr=lr,
            weight_decay=weight_decay,
            schedule=schedule,
            tuned=tuned,
        )
        self.create_head = head
        self.mixup = mixup

    @property
    def classes(self) -> list[str]:
        assert isinstance(self.chain.head, Classifier)
        return self.chain.head.classes

    def set_training_classes(self, classes: list[str]) -> None:
        chain = self.chain
        if (chain.encoder.taps or isinstance(chain.head, KernelClassifier)) and not chain.whitening:
            option = "`regions`" if chain.encoder.taps else "head=KernelClassifier"
            raise InputError(
                f"{option} needs the model WholeClassSupervised.",
                ["model.encoder.regions", "model.head"],
            )
        if classes != self.classes:
            chain.head = self.create_head(sum(chain.group_sizes), classes)

    def compute_outputs(self, inputs: Tensor, texture: Tensor | None = None) -> Tensor:
        return self.chain.head(super().compute_outputs(inputs, texture)).float()

    def loss(self, batch: Batch) -> Tensor:
        targets = encode_one_hot(batch.labels, len(self.classes))
        inputs, targets = apply_mixup(self.augment_features(batch.power), targets, self.mixup)
        return F.cross_entropy(self.compute_outputs(inputs), targets)

    def evaluate(
        self, outputs: Tensor, subset: Subset, protocol: EpisodeProtocol | None, is_final: bool
    ) -> Metrics:
        return evaluate_classification(outputs, self.classes, subset)


class MCTACNN(Supervised):
    """The multi-channel temporal attention network of Wang 2022, chapter 2."""

    def __init__(
        self, pooling: Callable[[int], Pooling] = TemporalAttention, **options: Any
    ) -> None:
        super().__init__(pooling=pooling, **options)
