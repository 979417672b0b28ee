"""A training step of every built-in component stays on its device, as a CUDA graph requires.

The meta device raises an error on a host synchronization and on a data-dependent shape.
"""

from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from audiofew import Chain, augment, features
from audiofew.nn import encoders, heads, pooling

CHANNELS = 8
ABSTRACT_CLASSES = {"Features", "Encoder", "Head", "PairHead"}
SHORT_HEADS = {"TIM", "PTMAP", "LaplacianShot", "BaselinePlusPlus"}  # these run with 2 steps


class ForbidHostTensors(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves([args, kwargs, result]) if torch.is_tensor(leaf)]
        assert all(tensor.is_meta for tensor in tensors), f"{operation} uses a host tensor"
        assert "lift_fresh" not in str(operation), "a tensor is created from host data"
        assert "check_errors" not in str(operation), "an error check synchronizes"
        return result


def list_classes(package, *excluded_names):
    names = set(package.__all__) - ABSTRACT_CLASSES - set(excluded_names)
    return [getattr(package, name) for name in sorted(names)]


def run_training_step(
    extractor=features.LogMel,
    encoder=lambda planes: encoders.ChouCNN(planes, [2, 2, CHANNELS]),
    pooling=pooling.MeanPooling,
    head=heads.Prototypes,
    augmentation=augment.Augmentation,
):
    extractor, augmentation = extractor(), augmentation()
    encoder = encoder(extractor.planes)
    pooling = pooling(encoder.channels)
    chain = Chain(extractor, encoder, pooling, head(pooling.channels)).to("meta")
    power = torch.empty(6, 128, 90, device="meta")
    query_mask = torch.ones(1, 2, dtype=torch.bool, device="meta")
    with ForbidHostTensors():
        inputs = augmentation.inputs(chain.standardize_features(augmentation.power(power)))
        embeddings = chain.embed(inputs)
        if isinstance(chain.head, heads.Classifier):
            loss = chain.head(embeddings).sum()
        else:
            by_class = embeddings.unflatten(0, (1, 2, 3))
            masks = [query_mask] if chain.head.is_transductive else []
            loss = chain.head(by_class[:, :, :2], by_class[:, :, 2], *masks).sum()
            auxiliary_loss = chain.head.compute_auxiliary_loss(by_class)
            loss = loss if auxiliary_loss is None else loss + auxiliary_loss
        loss.backward()
    assert next(encoder.parameters()).grad.is_meta


@pytest.mark.parametrize(
    "step",
    [
        lambda tensor: tensor + torch.arange(2).to(tensor),
        lambda tensor: tensor.sum().item(),
        lambda tensor: tensor[tensor > 0],
    ],
)
def test_guard_detects_copy_synchronization_and_dynamic_shape(step):
    with pytest.raises((AssertionError, RuntimeError)), ForbidHostTensors():
        step(torch.empty(2, device="meta"))


@pytest.mark.parametrize("augmentation", list_classes(augment))
def test_augmentation_stays_on_device(augmentation):
    run_training_step(augmentation=augmentation)


@pytest.mark.parametrize(
    "extractor",
    [*list_classes(features, "Texture", "Waveform"), partial(features.IMFogram, smoothing=2)],
)
def test_compression_stays_on_device(extractor):
    run_training_step(extractor=extractor)


@pytest.mark.parametrize("encoder", list_classes(encoders, "Pretrained"))
def test_encoder_stays_on_device(encoder):
    run_training_step(encoder=encoder)


@pytest.mark.parametrize("pooling_class", list_classes(pooling))
def test_pooling_stays_on_device(pooling_class):
    run_training_step(pooling=pooling_class)


@pytest.mark.parametrize("head", list_classes(heads, "KernelClassifier"))
def test_head_stays_on_device(head):
    if issubclass(head, heads.Classifier):
        head = partial(head, classes=["a", "b"])
    elif head.__name__ in SHORT_HEADS:
        head = partial(head, steps=2)
    run_training_step(head=head)
