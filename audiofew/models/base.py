"""The base LightningModule. A subclass supplies the objective and the metrics."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, Literal

import torch
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import StochasticWeightAveraging, WeightAveraging
from torch import Tensor

from audiofew.augment import Augmentation
from audiofew.component import is_built_in
from audiofew.datamodules import AudioDataModule, DataRequirements
from audiofew.datamodules.batches import Batch
from audiofew.datamodules.clips import Clips, ClipSource, StoredClips
from audiofew.datamodules.partition import Subset, anonymize_sources
from audiofew.datamodules.waveforms import convert_to_batch, convert_to_clips
from audiofew.episodes.scoring import EpisodeProtocol
from audiofew.errors import InputError
from audiofew.features import Features
from audiofew.models import callbacks, cuda_graph, loaders
from audiofew.models.evaluators import Metrics, OutputCollector
from audiofew.models.persistence import PersistentModule
from audiofew.models.seeding import use_seed
from audiofew.nn.chain import Chain
from audiofew.nn.encoders import Encoder
from audiofew.nn.heads import Classifier, Head
from audiofew.nn.pooling import Pooling

MAX_STANDARDIZATION_CLIPS = 2000
COMPONENT_PARAMETERS = (
    *("features", "encoder", "pooling", "head"),
    *("whitening", "texture", "augment", "pretext"),
)


class BaseTask(PersistentModule, ABC):
    """Trains a `Chain`. A subclass supplies `loss` and `evaluate`.

    Each component is given as its class, or as a `functools.partial` with its options. It is called
    with the output size of the component before it.

    Args:
        features: Maps waveforms to the encoder's input.
        encoder: Maps features to frames.
        pooling: Maps frames to an embedding.
        head: Maps embeddings to class scores.
        augment: Augments the training clips.
        optimizer: SGD has momentum 0.9.
        lr: The maximum learning rate.
        weight_decay: As the optimizer defines it.
        schedule: `one_cycle` warms up and anneals; `step` divides by ten every 20 epochs; `plateau`
            halves when the training loss has not fallen for two; `constant` adds no scheduler.
        tuned: Use the fused CPU kernels, which give the same results as the plain layers.

    Attributes:
        metrics: By split, the results of the latest `validate` or `test`.
    """

    is_few_shot: ClassVar[bool]
    """Whether it is tested on new classes, rather than on new clips of its training classes."""
    is_episodic: ClassVar[bool]
    """Whether it trains on episodes, rather than on shuffled batches."""
    needs_noisy_pairs = False
    """Whether each training clip comes with its noisy version."""
    is_capturable = True
    """Whether `loss` depends only on tensors, so that a CUDA graph can replay it."""

    def __init__(
        self,
        features: Callable[[], Features],
        encoder: Callable[[int], Encoder],
        pooling: Callable[[int], Pooling],
        head: Callable[[int], Head],
        augment: Callable[[], Augmentation],
        optimizer: Literal["adamw", "adam", "sgd"] = "adamw",
        lr: float = 2e-3,
        weight_decay: float = 1e-4,
        schedule: Literal["one_cycle", "step", "plateau", "constant"] = "one_cycle",
        tuned: bool = True,
    ) -> None:
        super().__init__(optimizer, lr, weight_decay, schedule)
        self.save_hyperparameters(ignore=COMPONENT_PARAMETERS)  # those are saved as descriptions
        self.tuned = tuned
        features_module = features()
        encoder_module = encoder(features_module.planes)
        pooling_module = pooling(encoder_module.channels)
        head_module = head(pooling_module.channels)
        self.chain = Chain(features_module, encoder_module, pooling_module, head_module)
        self.chain.set_tuned(tuned)
        self.augment = augment()
        if isinstance(head_module, Classifier) == self.is_few_shot:
            message = (
                f"head={type(head_module).__name__} does not fit a {type(self).__name__} model."
            )
            raise InputError(message, "model.head")
        if self.augment.spectral and not features_module.spectral:
            message = "On waveforms, `augment` must be Augmentation, Roll or Traditional."
            raise InputError(message, "model.augment")
        self.metrics: dict[str, Metrics] = {}
        self.graphed_loss: cuda_graph.GraphedLoss | None = None
        self._collector = OutputCollector()

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """Return the training loss."""

    @abstractmethod
    def evaluate(
        self, outputs: Tensor, subset: Subset, protocol: EpisodeProtocol | None, is_final: bool
    ) -> Metrics:
        """Return the metrics of a split, from `compute_outputs` of all its clips."""

    def compute_outputs(self, inputs: Tensor, texture: Tensor | None = None) -> Tensor:
        """Map the encoder's input to what `evaluate` needs of each clip."""
        return self.chain.embed(inputs, texture=texture)

    def fit_to_embeddings(self, embeddings: Tensor, labels: Tensor) -> None:
        """Fit what has a closed form to the unwhitened embeddings of the whole training clips."""
        if self.chain.whitening:
            self.chain.whitening.fit(embeddings, labels)
        self._fit_training_mean(embeddings, labels)

    def _fit_training_mean(self, embeddings: Tensor, labels: Tensor) -> None:
        if self.chain.head.needs_training_mean:
            whitening = self.chain.whitening
            self.chain.head.fit_training_mean(whitening(embeddings) if whitening else embeddings)

    @property
    def evaluation_kind(self) -> str:
        """How a query is classified. Results of different kinds are not comparable."""
        return "inductive"

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.chain(waveforms)

    def augment_features(self, power: Tensor) -> Tensor:
        """Map the stored features of training clips to the encoder's input."""
        return self.augment.inputs(self.chain.standardize_features(self.augment.power(power)))

    # Data

    def get_data_requirements(self) -> DataRequirements:
        return DataRequirements(
            features=self.chain.features,
            augment=self.augment,
            texture=self.chain.texture,
            is_few_shot=self.is_few_shot,
            is_episodic=self.is_episodic,
            needs_noisy_pairs=self.needs_noisy_pairs,
            trained_classes=tuple(self.chain.trained_on.get("classes", ())),
            trained_dataset=self.chain.trained_on.get("dataset", ""),
        )

    def setup(self, stage: str) -> None:
        self._collector = OutputCollector()
        if stage != "fit":
            callbacks.attach_callbacks(self.trainer, [])
            self._prepare_datamodule(stage)
            return
        if not self.training:  # as after `load_from_checkpoint`
            self.train()
        self._total_steps = None
        self.graphed_loss = None
        self._prepare_datamodule(stage)
        clips = loaders.get_training_clips(self.trainer, self.chain, self.get_data_requirements())
        self.adapt_to_training_clips(clips)
        model_callbacks = self.list_callbacks()
        if self.chain.whitening or self.chain.head.needs_training_mean:
            functions = self.fit_to_embeddings, self.is_checkpoint_eligible
            model_callbacks.append(callbacks.ClosedFormFit(self.chain, clips, *functions))
        callbacks.attach_callbacks(self.trainer, model_callbacks)
        for callback in self.trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, StochasticWeightAveraging | WeightAveraging):
                callback.setup(self.trainer, self, stage)  # its copy predates the sized layers

    def list_callbacks(self) -> list[Callback]:
        """Return the callbacks that the model adds to its Trainer for training."""
        return [self.history, callbacks.ScheduleUpdate()]

    def _prepare_datamodule(self, stage: str) -> None:
        datamodule = self.trainer.datamodule  # type: ignore[attr-defined]
        if isinstance(datamodule, AudioDataModule):
            datamodule.prepare_splits(self.get_data_requirements(), stage)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        state = self.trainer.state if self._trainer else None
        if state and state.stage and state.fn and state.fn != "fit":
            self._prepare_datamodule(
                state.fn.value
            )  # the classes to score depend on the trained ones

    def adapt_to_training_clips(self, clips: ClipSource) -> None:
        """Fit the input statistics, size the layers, and record what the model is trained on."""
        self.chain.cpu()
        sample = clips.sample_clips(MAX_STANDARDIZATION_CLIPS)
        self.chain.fit_standardization(power for batch in sample for power in batch.power)
        if self.chain.texture:
            sample = clips.sample_clips(MAX_STANDARDIZATION_CLIPS)
            self.chain.texture.fit(torch.cat([b.texture for b in sample if b.texture is not None]))
        if clips.classes != self.chain.trained_on.get("classes"):
            self.set_training_classes(clips.classes)
        earlier_sources = self.chain.trained_on.get("sources", ())
        self.chain.trained_on = {
            "dataset": clips.dataset_name,
            "classes": clips.classes,
            "sources": anonymize_sources([*earlier_sources, *clips.sources]),
        }

    # Training

    def training_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        if not isinstance(batch, Batch):
            batch = convert_to_batch(batch, self.chain, self.is_episodic)
        device = batch.power.device
        # A user's augmentation may create tensors without naming a device.
        needs_default_device = device.type != "cpu" and not is_built_in(type(self.augment))
        with use_seed(batch.seed, device), device if needs_default_device else nullcontext():
            loss = (self.graphed_loss or self.loss)(batch)
        if self._trainer:
            self.log("train/loss", loss, batch_size=len(batch.power))
            if self.trainer.loggers:
                lr = self.trainer.optimizers[0].param_groups[0]["lr"]
                self.log("train/lr", torch.as_tensor(lr), batch_size=len(batch.power))
        return loss

    # Evaluation

    def _compute_batch_outputs(self, batch: Any) -> tuple[Tensor, Clips]:
        clips = batch if isinstance(batch, Clips) else convert_to_clips(batch, self.chain)
        inputs = self.chain.standardize_features(clips.power)
        return self.compute_outputs(inputs, clips.texture), clips

    def validation_step(self, batch: Any, batch_idx: int = 0) -> None:
        self._collector.add_batch(*self._compute_batch_outputs(batch))

    def test_step(self, batch: Any, batch_idx: int = 0) -> None:
        self._collector.add_batch(*self._compute_batch_outputs(batch))

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        """Return embeddings or, for a supervised model, logits. Labels are optional."""
        if isinstance(batch, Clips):
            inputs = self.chain.standardize_features(batch.power)
            embeddings = self.chain.embed(inputs, texture=batch.texture)
        else:
            embeddings = self.chain((batch if isinstance(batch, Tensor) else batch[0]).float())
        return embeddings if self.is_few_shot else self.chain.head(embeddings).float()

    def on_validation_epoch_end(self) -> None:
        self._evaluate_split("validation", self.trainer.val_dataloaders)

    def on_test_epoch_end(self) -> None:
        self._evaluate_split("test", self.trainer.test_dataloaders)

    # Outside inference mode, so that a head or a model can use gradients within an episode.
    @torch.inference_mode(False)
    @torch.no_grad()
    def _evaluate_split(self, split: str, loader: Any) -> None:
        trainer = self.trainer
        outputs, labels = self._collector.pop_outputs(trainer.world_size)
        is_final = trainer.state.fn != "fit"
        is_trial = trainer.sanity_checking or trainer.fast_dev_run  # type: ignore[attr-defined]
        clips = loaders.get_stored_clips(loader, self.get_data_requirements())
        if clips is None and is_trial:
            return
        if clips is not None and len(outputs) < len(clips.subset.rows):
            if is_final and not is_trial:
                raise InputError(f"A {split} metric needs every clip: do not limit its batches.")
            return
        if is_final:
            self._prepare_final_evaluation(clips)
        subset = clips.subset if clips else loaders.create_subset(labels, self.chain)
        protocol = clips.protocol if clips else None
        metrics = self.evaluate(outputs.to(self.device).clone(), subset, protocol, is_final)
        scores = metrics["scores"]
        accuracies = {f"{split}/{name}": score["accuracy"] for name, score in scores.items()}
        accuracy = list(accuracies.values())[-1]
        self.log_dict({**accuracies, f"{split}/accuracy": accuracy}, sync_dist=True)
        if is_final:
            self.metrics[split] = metrics
        elif not trainer.sanity_checking:
            self.history.validation_accuracy = accuracy

    def _prepare_final_evaluation(self, clips: StoredClips | None) -> None:
        if self.chain.whitening and self.chain.whitening.is_unfitted:
            raise InputError(
                "The whitening is fitted when training ends. Finish it, and use its best.ckpt."
            )
        head = self.chain.head
        if head.needs_training_mean and head.is_unfitted:
            if not (clips and clips.training_clips and clips.training_clips.classes):
                message = f"head={type(head).__name__} needs the training clips' mean embedding."
                raise InputError(f"{message} Evaluate on the training dataset.", "model.head")
            fit = self._fit_training_mean
            callbacks.fit_to_clips(self.chain, clips.training_clips, fit, self.device)
