"""Episodic training, and testing on episodes of new classes."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from pytorch_lightning import Callback
from torch import Tensor

from audiofew.augment import Augmentation, Perturb
from audiofew.datamodules.batches import Batch
from audiofew.datamodules.partition import Subset
from audiofew.datamodules.protocol import create_default_protocol
from audiofew.episodes.scoring import EpisodeProtocol
from audiofew.errors import InputError
from audiofew.features import Features, LogMel, Texture
from audiofew.models import evaluators
from audiofew.models.base import BaseTask
from audiofew.models.callbacks import BatchNormFreeze
from audiofew.models.pi_model import compute_consistency_loss
from audiofew.models.seeding import seed_device
from audiofew.nn.autocast import disable_autocast
from audiofew.nn.encoders import Encoder, ProtoCNN
from audiofew.nn.heads import Head, Prototypes
from audiofew.nn.heads.base import gather_rows
from audiofew.nn.pooling import MeanPooling, Pooling
from audiofew.nn.whitening import Whitening


class FewShot(BaseTask):
    """Any components, trained on episodes. The defaults are the fast recipe.

    Args:
        whitening: Is fitted on the training classes, and applied before the head in evaluation.
        consistency: Above 0, train as a Pi-model, with this final weight on the agreement between
            each episode and its noisy version.
        supervise: Which of those two has the cross-entropy; the dissertation does not say.
        texture: Fixed statistics of each clip, which are appended to its embedding in evaluation.
        batch_norm_epochs: After this many epochs, BatchNorm trains with its running statistics, which
            no longer change. Chou's released trainer does that after one.
    """

    is_few_shot = True
    is_episodic = True
    adapts_encoder: ClassVar[bool] = False
    """Whether the encoder depends on the episode. Such a model supplies `classify_episode`."""

    def __init__(
        self,
        features: Callable[[], Features] = LogMel,
        encoder: Callable[[int], Encoder] = ProtoCNN,
        pooling: Callable[[int], Pooling] = MeanPooling,
        head: Callable[[int], Head] = Prototypes,
        augment: Callable[[], Augmentation] = Perturb,
        whitening: Callable[[list[int]], Whitening] | None = None,
        consistency: float = 0.0,
        supervise: Literal["both", "noisy", "clean"] = "both",
        texture: Callable[[int], Texture] | None = None,
        batch_norm_epochs: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            features=features,
            encoder=encoder,
            pooling=pooling,
            head=head,
            augment=augment,
            **options,
        )
        chain = self.chain
        if whitening and chain.head.reads_maps:
            message = "`whitening` needs a head that compares vectors, not feature maps."
            raise InputError(message, "model.whitening")
        if self.adapts_encoder and (whitening or texture or consistency):
            raise InputError(
                "A model that adapts its encoder takes no `whitening`, `texture` or `consistency`.",
                ["model.whitening", "model.texture", "model.consistency"],
            )
        chain.texture = texture(chain.features.sample_rate) if texture else None
        if len(chain.group_sizes) > 1 and (not whitening or list(chain.head.parameters())):
            name = "texture" if texture else "regions"
            raise InputError(
                f"`{name}` needs a whitening, and a head without weights.",
                ["model.texture", "model.encoder.regions"],
            )
        chain.whitening = whitening(chain.group_sizes) if whitening else None
        self.consistency, self.supervise = consistency, supervise
        self.needs_noisy_pairs = consistency > 0
        self.batch_norm_epochs = batch_norm_epochs
        # The Pi-model reseeds the generator within a step, and its weight depends on the step.
        depends_on_progress = self.needs_noisy_pairs or batch_norm_epochs is not None
        self.is_capturable = not (depends_on_progress or self.adapts_encoder)

    def list_callbacks(self) -> list[Callback]:
        if self.batch_norm_epochs is None:
            return super().list_callbacks()
        return [*super().list_callbacks(), BatchNormFreeze(self.batch_norm_epochs)]

    @property
    def evaluation_kind(self) -> str:
        kinds = {"adaptive": self.adapts_encoder, "transductive": self.chain.head.is_transductive}
        return " ".join(kind for kind, applies in kinds.items() if applies) or "inductive"

    def classify_episode(self, support: Tensor, query: Tensor) -> Tensor:
        """Adapt to one episode, and return its (query, way) logits. See `adapts_encoder`.

        Gradients are enabled in evaluation too, where the weights are restored afterwards.

        Args:
            support: The encoder's inputs, of shape (way, shot, planes, bands, frames).
            query: Likewise (query, planes, bands, frames), in random order.
        """
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        if batch.noisy_power is not None:
            return self._compute_pi_loss(batch, batch.noisy_power)
        outputs = self.compute_outputs(self.augment_features(batch.power))
        loss = compute_episode_loss(self.compute_logits(outputs, batch))
        return loss if self.adapts_encoder else self._add_auxiliary_loss(loss, outputs, batch)

    def _compute_pi_loss(self, batch: Batch, noisy_power: Tensor) -> Tensor:
        assert batch.seed is not None
        inputs = []
        for power in (batch.power, noisy_power):
            seed_device(batch.seed, power.device)  # so that only the noise differs
            inputs.append(self.augment_features(power))
        embeddings = self.chain.embed(torch.cat(inputs)).chunk(2)
        clean, noisy = (self.compute_logits(half, batch) for half in embeddings)
        supervised = {"both": [clean, noisy], "noisy": [noisy], "clean": [clean]}[self.supervise]
        progress = self.global_step / self.total_steps
        consistency_loss = compute_consistency_loss(clean, noisy, progress)
        loss = compute_episode_loss(torch.cat(supervised)) + self.consistency * consistency_loss
        return self._add_auxiliary_loss(loss, embeddings[0], batch)

    def _add_auxiliary_loss(self, loss: Tensor, embeddings: Tensor, batch: Batch) -> Tensor:
        assert batch.support is not None
        class_embeddings = embeddings.unflatten(0, (1, batch.support.shape[1], -1))
        with disable_autocast(embeddings.device):
            auxiliary_loss = self.chain.head.compute_auxiliary_loss(class_embeddings)
        return loss if auxiliary_loss is None else loss + auxiliary_loss

    def compute_logits(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Map `compute_outputs` of an episode's clips to (turn, true way, query, way) logits."""
        assert batch.support is not None
        assert batch.query is not None
        query_indices = batch.query.flatten(1)
        order = None
        if self.evaluation_kind != "inductive":  # which could learn the class from the position
            order = torch.rand(query_indices.shape, device=outputs.device).argsort(dim=1)
            query_indices = query_indices.gather(1, order)
        support, query = gather_rows(outputs, batch.support), gather_rows(outputs, query_indices)
        if self.adapts_encoder:
            logits = torch.stack(list(map(self.classify_episode, support, query))).float()
        else:
            head = self.chain.head
            masks = (
                [torch.ones_like(query_indices, dtype=torch.bool)] if head.is_transductive else []
            )
            with disable_autocast(outputs.device):
                logits = head(support, query, *masks)
        if order is not None:
            logits = logits.take_along_dim(order.argsort(dim=1)[..., None], dim=1)
        return logits.unflatten(1, batch.query.shape[1:])

    def compute_outputs(self, inputs: Tensor, texture: Tensor | None = None) -> Tensor:
        return inputs if self.adapts_encoder else super().compute_outputs(inputs, texture)

    def evaluate(
        self, outputs: Tensor, subset: Subset, protocol: EpisodeProtocol | None, is_final: bool
    ) -> evaluators.Metrics:
        if self.adapts_encoder:
            scorer = evaluators.create_adaptive_scorer(self, self.classify_episode, outputs)
        else:
            scorer = evaluators.create_head_scorer(self.chain.head, outputs)
        protocol = protocol or create_default_protocol(subset)
        return evaluators.evaluate_episodes(scorer, subset, protocol, is_final)


def compute_episode_loss(logits: Tensor) -> Tensor:
    """Return the mean cross-entropy of (turn, true way, query, way) logits."""
    return -F.log_softmax(logits, dim=-1).diagonal(dim1=1, dim2=3).mean()
