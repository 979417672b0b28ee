"""Compares MAML and Meta-Curvature with direct loops over their equations."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, read_results, run_cli, run_fit
from torch import nn

from audiofew import MAML, InputError, MetaCurvature
from audiofew.models.meta_curvature import Curvature
from audiofew.nn.encoders import ProtoCNN
from audiofew.nn.heads import Matching

SMALL_ENCODER = partial(ProtoCNN, channels=[4, 4, 6])
SUPPORT_TARGETS = torch.tensor([0, 0, 1, 1, 2, 2])
QUERY_TARGETS = torch.tensor([2, 0, 1, 1])


def create_episode():
    return torch.randn(3, 2, 1, 128, 8), torch.randn(4, 1, 128, 8)


def adapt_copy(model, support):
    """Fine-tune a copy of the chain, with plain layers, and a zero classifier by in-place SGD."""
    chain = copy.deepcopy(model.chain).set_tuned(False).train()
    classifier = nn.Linear(6, 3)
    for weight in classifier.parameters():
        nn.init.zeros_(weight)
    optimizer = torch.optim.SGD([*chain.parameters(), *classifier.parameters()], model.inner_lr)
    for _ in range(model.inner_steps):
        F.cross_entropy(classifier(chain.embed(support.flatten(0, 1))), SUPPORT_TARGETS).backward()
        optimizer.step()
        optimizer.zero_grad()
    return chain, classifier


@pytest.mark.parametrize("model_class", [MAML, MetaCurvature])
def test_meta_gradient_is_the_query_gradient_at_the_adapted_weights(model_class):
    model = model_class(encoder=SMALL_ENCODER, inner_steps=3, inner_lr=0.5)
    support, query = create_episode()
    chain, classifier = adapt_copy(model, support)
    expected = classifier(chain.embed(query))
    actual = model.classify_episode(support, query)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)
    for logits in actual, expected:
        F.cross_entropy(logits, QUERY_TARGETS).backward()
    for weight, adapted in zip(model.chain.parameters(), chain.parameters(), strict=True):
        assert not torch.equal(weight, adapted)
        torch.testing.assert_close(weight.grad, adapted.grad, atol=1e-4, rtol=1e-3)
    assert all(weight.grad.abs().sum() > 0 for weight in model.parameters())


def test_evaluation_normalizes_each_query_by_the_support():
    model = MAML(encoder=SMALL_ENCODER, inner_steps=2, inner_lr=0.5).eval()
    support, query = create_episode()
    chain, classifier = adapt_copy(model, support)
    torch.optim.swa_utils.update_bn([support.flatten(0, 1)], chain.encoder)
    expected = torch.cat([classifier(chain.eval().embed(clip[None])) for clip in query])
    actual = model.classify_episode(support, query)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-3)
    norm = model.chain.encoder.blocks[0].norm
    assert (norm.training, norm.momentum) == (False, 0.1)


@pytest.mark.parametrize("shape", [(3, 2, 2, 2), (3, 2)])
def test_curvature_equals_the_kronecker_product_of_its_matrices(shape):
    curvature, gradient = Curvature(shape), torch.randn(shape)
    output_matrix, input_matrix, filter_matrix = map(nn.init.normal_, curvature.matrices)
    matrix = torch.kron(torch.kron(output_matrix, input_matrix), filter_matrix)
    torch.testing.assert_close(curvature(gradient), (matrix @ gradient.flatten()).view(shape))


def test_checkpoint_restores_the_inner_loop_and_the_scores():
    options = "--model.inner_steps=2", "--data.test_episodes=3", "--data.val_episodes=2"
    data = *TINY[1:], "--data.n_query=1", "--data.test_ways=[3]"
    results = run_fit("--config=meta_curvature", *data, *options, "--trainer.precision=bf16-mixed")
    assert (results["name"], results["evaluation"]) == ("MetaCurvature", "adaptive")
    assert MetaCurvature.load_from_checkpoint("run/checkpoints/best.ckpt").inner_steps == 2
    run_cli("test", "--ckpt_path=run/checkpoints/best.ckpt", "--output=tested")
    assert read_results("tested")["test"] == results["test"]


@pytest.mark.parametrize("options", [{"head": Matching}, {"inner_steps": 0}, {"inner_lr": -1}])
def test_maml_names_an_invalid_option(options):
    with pytest.raises(InputError, match=next(iter(options))):
        MAML(encoder=SMALL_ENCODER, **options)
