"""Runs `GraphedLoss` on the CPU, with graphs that record and replay torch's operators."""

import copy
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import torch
from helpers import TINY
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from audiofew.cli.training_parser import parse_request
from audiofew.models.cuda_graph import GraphedLoss


class RecordedGraph(TorchDispatchMode):
    """Like a CUDA graph, it replays on the same memory and runs no Python code of the step."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not function.is_view and torch.Tag.inplace_view not in function.tags:
            self.calls.append((function, args, kwargs or {}, result))
        return result

    def pool(self):
        return None

    @torch.no_grad()
    def replay(self):
        for function, args, kwargs, result in self.calls:
            new_result = function(*args, **kwargs)
            for static, value in zip(tree_leaves(result), tree_leaves(new_result), strict=True):
                if static is not None:
                    static.data.copy_(value)


@pytest.fixture(autouse=True)
def _emulate_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, *_, **__: graph)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    for name in ("Stream", "current_stream", "get_sync_debug_mode", "set_sync_debug_mode"):
        monkeypatch.setattr(torch.cuda, name, mock.Mock())
    monkeypatch.setattr(torch.cuda, "default_generators", mock.MagicMock())


def create_model_and_batches(*options):
    request = parse_request("fit", [*TINY, "--model.tuned=false", *options])
    request.data.prepare_splits(request.model.get_data_requirements())
    request.model.adapt_to_training_clips(request.data.create_clips("train"))
    batches = request.data.create_training_batches()
    return request.model, [batches[epoch, 0] for epoch in range(4)]


def train_with_accumulation(model, batches):
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.01), []
    for index, batch in enumerate(batches):
        losses.append(model.training_step(batch))
        (losses[-1] / 2).backward()
        if index % 2:
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
    return torch.stack(losses).detach(), model.state_dict()


@pytest.mark.parametrize("options", [[], ["--model.head=Prototypes", "--model=WholeClass"]])
def test_replay_matches_eager_training(options):
    model, batches = create_model_and_batches(*options)
    batches[2] = batches[2]._replace(power=batches[2].power[..., :20])
    model.graphed_loss = GraphedLoss(model, model.loss)
    eager_model = copy.deepcopy(model)
    actual = train_with_accumulation(model, batches)
    assert (model.graphed_loss.replay_count, eager_model.graphed_loss) == (3, None)
    torch.testing.assert_close(actual, train_with_accumulation(eager_model, batches))


def test_step_with_host_randomness_stays_eager():
    model, batches = create_model_and_batches()
    rng = np.random.default_rng(0)
    model.graphed_loss = GraphedLoss(model, lambda batch: rng.random() * model.loss(batch))
    train_with_accumulation(model, batches)
    assert model.graphed_loss.replay_count == 0
    assert model.chain.encoder.blocks[0].norm.num_batches_tracked == 4
