"""The tuned block against unfused layers in the papers' order."""

import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from audiofew.nn import block as block_module
from audiofew.nn.block import ConvBlock
from audiofew.nn.kernels import winograd


def create_block_and_reference(in_channels, pool, activation=F.relu_):
    torch.manual_seed(0)
    block = ConvBlock(in_channels, 11, pool, activation, bias=activation is F.elu_)
    for values in (block.norm.weight, block.norm.bias, block.norm.running_mean):
        values.data.normal_()  # some scales are negative, which turns a maximum into a minimum
    rectifier = nn.ReLU() if activation is F.relu_ else nn.ELU()
    reference = nn.Sequential(
        copy.deepcopy(block.conv), copy.deepcopy(block.norm), rectifier, nn.MaxPool2d(pool)
    )
    return block, reference.double()


def assert_matches(actual, expected):
    torch.testing.assert_close(
        actual.to(expected), expected, rtol=1e-3, atol=2e-4 * max(1, expected.abs().max().item())
    )


@pytest.mark.parametrize("in_channels", [1, 3, 9])
@given(
    pool=st.sampled_from([(1, 1), (2, 1), (8, 2), (4, 4), (3, 5)]),
    extra_size=st.tuples(st.integers(0, 9), st.integers(0, 9)),
    training=st.booleans(),
    activation=st.sampled_from([F.relu_, F.elu_]),
)
def test_block_matches_reference_outputs_gradients_and_running_statistics(
    in_channels, pool, extra_size, training, activation
):
    block, reference = (
        model.train(training) for model in create_block_and_reference(in_channels, pool, activation)
    )
    maps = torch.randn(5, in_channels, pool[0] + extra_size[0], pool[1] + extra_size[1]) + 1
    maps.requires_grad_(in_channels > 3)
    reference_maps = maps.detach().double().requires_grad_()
    outputs = block(maps), reference(reference_maps)
    weights = torch.randn(outputs[0].shape)
    if pool != (1, 1):  # rounding may change a near-tie's argmax, so those get no gradient
        unpooled = copy.deepcopy(reference[:2])(reference_maps).detach()
        windows = unpooled.unfold(2, pool[0], pool[0]).unfold(3, pool[1], pool[1]).flatten(4)
        top_two = windows.topk(2).values
        weights *= top_two[..., 0] - top_two[..., 1] > 1e-4
    for output in outputs:
        (output * weights).sum().backward()

    assert_matches(*outputs)
    for actual, expected in zip(block.parameters(), reference.parameters(), strict=True):
        assert_matches(actual.grad, expected.grad)
    for actual, expected in zip(block.buffers(), reference.buffers(), strict=True):
        assert_matches(actual, expected)
    if maps.requires_grad:
        assert_matches(maps.grad, reference_maps.grad)


def test_winograd_matches_conv2d_across_chunks(monkeypatch):
    monkeypatch.setattr(winograd, "TILES_PER_CHUNK", 1)
    maps = torch.randn(5, 6, 7, 3, requires_grad=True)
    weight = torch.randn(4, 3, 3, 3, requires_grad=True)
    outputs = (
        winograd.convolve_3x3(maps, weight),
        F.conv2d(maps.movedim(3, 1), weight, padding=1).movedim(1, 3),
    )
    assert_matches(*outputs)
    actual, expected = (
        torch.autograd.grad(output.sin().sum(), [maps, weight]) for output in outputs
    )
    for pair in zip(actual, expected, strict=True):
        assert_matches(*pair)


@pytest.mark.parametrize("in_channels", [1, 9])
def test_block_gradients_are_finite_for_constant_input(in_channels):
    block, _ = create_block_and_reference(in_channels, (2, 2))
    block(torch.zeros(2, in_channels, 4, 4)).sum().backward()
    assert all(value.grad.isfinite().all() for value in block.parameters())


@pytest.mark.parametrize("in_channels", [1, 9])
def test_block_in_bfloat16_approximates_reference(in_channels):
    block, reference = create_block_and_reference(in_channels, (2, 2))
    maps = torch.randn(4, in_channels, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        output = block(maps)
    torch.testing.assert_close(output.double(), reference(maps.double()), rtol=0.05, atol=0.1)


@pytest.mark.parametrize("in_channels", [1, 9])
def test_block_uses_no_kernels_when_untuned_or_off_cpu(in_channels, monkeypatch):
    monkeypatch.setattr(block_module, "kernels", None)
    block, reference = create_block_and_reference(in_channels, (2, 2))
    maps = torch.randn(2, in_channels, 6, 4)
    assert copy.deepcopy(block).to("meta")(maps.to("meta")).shape == (2, 11, 3, 2)
    block.tuned = False
    assert_matches(block(maps), reference(maps.double()))
