"""Pre-training on all training classes at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from audiofew.datamodules.batches import Batch
from audiofew.errors import InputError
from audiofew.features import Texture
from audiofew.models.base import BaseTask
from audiofew.models.few_shot import FewShot
from audiofew.models.pretext import Pretext
from audiofew.models.supervised import Supervised
from audiofew.nn.heads import Classifier, KernelClassifier
from audiofew.nn.whitening import Whitening


class PretextTraining(BaseTask):
    """Replaces a model's loss by a pretext task. It precedes the model among the base classes.

    Args:
        pretext: It is called with the embedding size and the number of training classes.
    """

    is_episodic = False

    def __init__(self, pretext: Callable[[int, int], Pretext] = Pretext, **options: Any) -> None:
        super().__init__(**options)
        self.create_pretext = partial(pretext, self.chain.pooling.channels)
        self.pretext = self.create_pretext(1)

    def set_training_classes(self, classes: list[str]) -> None:
        super().set_training_classes(classes)
        self.pretext = self.create_pretext(len(classes))

    def loss(self, batch: Batch) -> Tensor:
        return self.pretext(self, batch)


class WholeClass(PretextTraining, FewShot):
    """Trains the encoder and pooling on a pretext task, and tests them with a head without weights."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if self.needs_noisy_pairs or list(self.chain.head.parameters()):
            message = "WholeClass takes no `consistency`, and no head with weights."
            raise InputError(message, "model.consistency")


class WholeClassSupervised(PretextTraining, Supervised):
    """Trains as `WholeClass` does, then fits the classifier to whitened embeddings of whole clips.

    Args:
        shrinkage: The shrinkage of the whitening.
        penalty: The penalty of the classifier's ridge regression.
        texture: Fixed statistics of each clip, which are appended to its embedding.
    """

    def __init__(
        self,
        shrinkage: float = 3.0,
        penalty: float = 1.0,
        texture: Callable[[int], Texture] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if type(self.chain.head) not in (Classifier, KernelClassifier) or self.mixup:
            raise InputError(
                "WholeClassSupervised takes Classifier or KernelClassifier, and its pretext's `mixup`.",
                "model.pretext.mixup",
            )
        if not penalty > 0:
            raise InputError(f"penalty={penalty} is invalid: it must be above 0.", "model.penalty")
        self.chain.texture = texture(self.chain.features.sample_rate) if texture else None
        self.chain.whitening = Whitening(self.chain.group_sizes, shrinkage)
        self.penalty = penalty

    def set_training_classes(self, classes: list[str]) -> None:
        super().set_training_classes(classes)
        self.chain.head.requires_grad_(False)

    def fit_to_embeddings(self, embeddings: Tensor, labels: Tensor) -> None:
        assert self.chain.whitening
        assert isinstance(self.chain.head, Classifier)
        super().fit_to_embeddings(embeddings, labels)
        self.chain.head.fit(self.chain.whitening(embeddings), labels, self.penalty)
