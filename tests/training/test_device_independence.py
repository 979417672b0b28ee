"""Checks without a GPU that no step reads a value on the host or uses a host tensor."""

import pytest
import torch
from model_configs import MODEL_ARGUMENTS
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback, ModelCheckpoint, StochasticWeightAveraging
from pytorch_lightning.utilities import move_data_to_device
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from audiofew import ProtoNet
from audiofew.augment import Augmentation
from audiofew.cli.training_parser import parse_request
from audiofew.datamodules.batches import Batch, create_turn_indices
from audiofew.datamodules.clips import Clips
from audiofew.episodes.sampler import EpisodeConfig
from audiofew.models.cuda_graph import can_capture, has_foreign_code

META = torch.device("meta")


class ForbidHostTensors(TorchDispatchMode):
    """Fails on what a GPU would reject or wait for. A meta tensor has no value to read either."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is torch.ops.aten._sample_dirichlet.default:  # which has no meta kernel
            function = torch.empty_like
        result = function(*args, **(kwargs or {}))
        tensors = [leaf for leaf in tree_leaves((args, kwargs, result)) if torch.is_tensor(leaf)]
        assert all(tensor.is_meta or not tensor.ndim for tensor in tensors), function
        return result


def run_steps_on_meta_device(model):
    model.set_training_classes(["a", "b", "c"])
    model.to(META)
    power = torch.rand(9, 96, model.chain.features.bands, device=META).mT
    labels = torch.zeros(9, dtype=torch.long, device=META)
    support, query = create_turn_indices(EpisodeConfig(3, 2, 1), turns=True, device=META)
    batch = Batch(power, labels, 0, support, query, power if model.needs_noisy_pairs else None)
    texture = model.chain.texture and torch.rand(9, model.chain.texture.bands, 1)
    clips = move_data_to_device(Clips(power, texture, labels, labels), META)
    with ForbidHostTensors():
        model.training_step(batch).backward()
        model.eval()
        with torch.no_grad():
            model.validation_step(clips)
            model.test_step(clips)
            return model.predict_step(clips)


@pytest.mark.parametrize("name", MODEL_ARGUMENTS)
def test_steps_stay_on_the_device(name):
    model = parse_request("fit", MODEL_ARGUMENTS[name]).model
    assert not has_foreign_code(model)
    assert run_steps_on_meta_device(model).is_meta
    assert all(weight.grad.is_meta for weight in model.chain.encoder.parameters())


@pytest.mark.parametrize(
    "fault",
    [
        lambda power: power / power.max().item(),
        lambda power: power[torch.randperm(len(power), device="cpu")],
        lambda power: power[power.sum(dim=(1, 2)) > 0],
    ],
    ids=["item", "host tensor", "data-dependent shape"],
)
def test_check_detects_a_fault(fault):
    faulty_class = type("Faulty", (Augmentation,), {"power": staticmethod(fault)})
    with pytest.raises((AssertionError, RuntimeError), match=r"(?i)meta|randperm"):
        run_steps_on_meta_device(ProtoNet(augment=faulty_class))


@pytest.mark.filterwarnings("ignore::pytorch_lightning.utilities.warnings.PossibleUserWarning")
def test_can_capture_refuses_code_that_may_change_python_state():
    def is_accepted(model, *callbacks):
        return can_capture(Trainer(accelerator="cpu", logger=False, callbacks=[*callbacks]), model)

    assert is_accepted(ProtoNet(), ModelCheckpoint())
    assert not is_accepted(ProtoNet(), StochasticWeightAveraging(0.1))
    assert not is_accepted(ProtoNet(), LambdaCallback())
    assert not is_accepted(type("Subclass", (ProtoNet,), {})())
    assert not is_accepted(ProtoNet(augment=type("Subclass", (Augmentation,), {})))
    hooked, patched = ProtoNet(), ProtoNet()
    hooked.chain.encoder.register_forward_hook(print)
    patched.loss = print
    assert not is_accepted(hooked)
    assert not is_accepted(patched)
