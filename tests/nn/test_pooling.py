import pytest
import torch

from audiofew.nn.pooling import (
    AttentionalSimilarity,
    FeatureAttention,
    OrderedAttention,
    TemporalAttention,
)


def test_feature_attention_is_softmax_over_time_per_channel():
    pooling, frames = FeatureAttention(3, norm=False), torch.randn(2, 3, 7)
    for clip, pooled in zip(frames, pooling(frames), strict=True):
        scores = torch.stack([pooling.score(frame).exp() for frame in clip.T])
        values = torch.stack([pooling.value(frame) for frame in clip.T])
        torch.testing.assert_close(pooled, (scores * values).sum(dim=0) / scores.sum(dim=0))


@pytest.mark.parametrize(("attention", "vector_count"), [("multi", 6), ("single", 1), ("none", 1)])
def test_temporal_attention_normalizes_sigmoid_gates(attention, vector_count):
    pooling, frames = TemporalAttention(6, attention), torch.randn(2, 6, 9)
    weights = pooling.weights(frames)
    torch.testing.assert_close(weights.sum(dim=2), torch.ones(2, vector_count))
    gates = pooling.score(frames.mT).sigmoid().mT
    variants = {"multi": gates, "single": gates.mean(1, keepdim=True), "none": torch.ones(2, 1, 9)}
    expected = variants[attention]
    torch.testing.assert_close(weights / weights[..., :1], expected / expected[..., :1])


@torch.no_grad()
def test_attentional_similarity_equals_weighting_every_cell_pair():
    pooling, maps = AttentionalSimilarity(6), torch.randn(2, 6, 4, 5)
    cells = maps.flatten(2)
    first_weights, second_weights = pooling.score(maps).flatten(2).softmax(dim=2).mean(dim=1)
    equation_8 = sum(
        first_weights[i] * (cells[0, :, i] @ cells[1, :, j]) * second_weights[j]
        for i in range(20)
        for j in range(20)
    )
    torch.testing.assert_close(torch.dot(*pooling(maps)), equation_8)


def test_ordered_attention_is_sensitive_to_order_and_invariant_to_speed():
    pooling, maps = OrderedAttention(4, 3).eval(), torch.randn(1, 4, 1, 9)

    def pool_maps(maps):
        return pooling(pooling.project_cells(maps).flatten(2))

    assert torch.allclose(pool_maps(maps.repeat_interleave(3, dim=3)), pool_maps(maps), atol=0.01)
    assert torch.allclose(pool_maps(maps.flip(3))[:, 4:7], -pool_maps(maps)[:, 4:7], atol=1e-5)
