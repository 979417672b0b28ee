"""Each inductive head against a direct loop over its paper's equation."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from sklearn import linear_model

from audiofew.nn import heads
from audiofew.nn.heads import Head, InstanceAttention, Prototypes, Ridge

CHANNELS = 6


def score_prototypes(head, shots, query):
    return -(query - shots.mean(dim=0)).square().sum()


def score_instance_attention(head, shots, query):
    project = head.project
    if head.equation == 3.5:
        scores = [torch.sigmoid(project(shot) * project(query)).sum() for shot in shots]
    else:
        scores = [(project(shot).sigmoid() * project(query).sigmoid()).sum() for shot in shots]
    prototype = sum(score / sum(scores) * shot for score, shot in zip(scores, shots, strict=True))
    return -(query - prototype).square().sum()


def score_siamese(head, shots, query):
    return torch.stack([-(shot - query).abs().sum() for shot in shots]).mean()


def score_matching(head, shots, query, scale=1):
    return sum(torch.exp(scale * torch.cosine_similarity(x, query, dim=0)) for x in shots).log()


def score_summed_matching(head, shots, query):
    return sum(10 * torch.cosine_similarity(shot, query, dim=0) for shot in shots)


def score_relation(head, shots, query):
    return torch.cat([head.rest(head.join(torch.cat([x, query])[None])) for x in shots]).mean()


def score_mean_pooled_relation(head, shots, query):
    maps = [head.rest[:-1](head.join(torch.cat([shot, query])[None])) for shot in shots]
    return head.rest[-1][2:](torch.cat(maps).mean(dim=(2, 3))).mean()


def score_cosine_matrices(network, shots, query):
    matrices = [shot.mT.flatten(1).T @ query.mT.flatten(1) for shot in shots]  # eq. 4
    return torch.cat([network(matrix[None, None]) for matrix in matrices]).mean()


def score_similarity_embedding(head, shots, query):
    return score_cosine_matrices(head.network, shots, query)


def score_simple_shot(head, shots, query):
    shots = [(shot - head.training_mean) / (shot - head.training_mean).norm() for shot in shots]
    query = (query - head.training_mean) / (query - head.training_mean).norm()
    return -(query - sum(shots) / len(shots)).square().sum()


def score_meta_baseline(head, shots, query):
    return 10 * torch.cosine_similarity(shots.mean(dim=0), query, dim=0)


EQUATIONS = {
    "Siamese": (heads.Siamese, score_siamese),
    "Matching": (heads.Matching, score_matching),
    "scaled Matching": (partial(heads.Matching, scale=10), partial(score_matching, scale=10)),
    "summed Matching": (
        partial(heads.Matching, scale=10, aggregation="sum"),
        score_summed_matching,
    ),
    "Relation": (heads.Relation, score_relation),
    "mean Relation": (partial(heads.Relation, global_pool="mean"), score_mean_pooled_relation),
    "SEN": (heads.SimilarityEmbedding, score_similarity_embedding),
    "Prototypes": (Prototypes, score_prototypes),
    "eq. 3.5": (partial(InstanceAttention, equation=3.5), score_instance_attention),
    "eq. 3.6": (InstanceAttention, score_instance_attention),
    "SimpleShot": (heads.SimpleShot, score_simple_shot),
    "Meta-Baseline": (heads.MetaBaseline, score_meta_baseline),
}


def sample_episodes(head, shot_count, clip_count=30):
    """Return random embeddings, and the support and query indices of two 3-way episodes."""
    shape = (CHANNELS, 4, 5) if head.reads_maps else (CHANNELS,)
    indices = torch.stack([torch.randperm(clip_count) for _ in range(2)])
    support = indices[:, : 3 * shot_count].view(2, 3, shot_count)
    return torch.randn(clip_count, *shape), support, indices[:, -4:]


@pytest.mark.parametrize("name", EQUATIONS)
@pytest.mark.parametrize(("shot_count", "clip_count"), [(1, 17), (2, 17), (2, 33)])
@torch.no_grad()
def test_forward_and_scorers_match_equation(name, shot_count, clip_count):
    head_class, score = EQUATIONS[name]
    head = head_class(CHANNELS).eval()
    embeddings, support, query = sample_episodes(head, shot_count, clip_count)
    if head.needs_training_mean:
        head.fit_training_mean(embeddings + 1)
    expected = torch.tensor([
        [[score(head, embeddings[shots], embeddings[q]) for shots in ways] for q in queries]
        for ways, queries in zip(support, query, strict=True)
    ])  # fmt: skip
    logits = head(embeddings[support], embeddings[query])
    torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
    for scorer in (head.create_scorer(embeddings), Head.create_scorer(head, embeddings)):
        torch.testing.assert_close(scorer(support, query), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("base_class", [Prototypes, InstanceAttention])
@torch.no_grad()
def test_scorer_uses_subclass_override(base_class):
    class FirstShot(base_class):
        def compute_prototypes(self, support, query):
            return support[:, None, :, 0]

    head = FirstShot(CHANNELS).eval()
    embeddings, support, query = sample_episodes(head, 3)
    expected = -torch.cdist(embeddings[query], embeddings[support[..., 0]]).square()
    torch.testing.assert_close(head.create_scorer(embeddings)(support, query), expected)


def test_default_scorer_passes_query_mask_to_transductive_head():
    class MaskEcho(Head):
        is_transductive = True

        def forward(self, support, query, query_mask):
            return query_mask[..., None]

    head, query_mask = MaskEcho(CHANNELS), torch.rand(2, 4) < 0.5
    embeddings, support, query = sample_episodes(head, 1)
    logits = head.create_scorer(embeddings)(support, query, query_mask)
    assert torch.equal(logits[..., 0], query_mask)


def test_prototypes_training_logits_are_scale_invariant():
    support, query = torch.randn(1, 3, 2, CHANNELS), torch.randn(1, 4, CHANNELS)
    head, unscaled_head = Prototypes(CHANNELS), Prototypes(CHANNELS, sharpness=None)
    torch.testing.assert_close(head(support, query), head(9 * support, 9 * query))
    expected = 81 * unscaled_head(support, query)
    torch.testing.assert_close(unscaled_head(9 * support, 9 * query), expected)


def test_training_mean_is_saved_and_may_be_absent_from_state_dict():
    head, loaded = heads.SimpleShot(CHANNELS), heads.SimpleShot(CHANNELS)
    head.load_state_dict(Prototypes(CHANNELS).state_dict())
    assert head.is_unfitted
    embeddings = torch.randn(5, 2 * CHANNELS)  # taps make an embedding larger than `channels`
    head.fit_training_mean(embeddings)
    loaded.load_state_dict(head.state_dict())
    assert not loaded.is_unfitted
    assert torch.equal(loaded.training_mean, embeddings.mean(dim=0))


def test_meta_baseline_scale_is_its_only_parameter():
    assert [value.item() for value in heads.MetaBaseline(CHANNELS).parameters()] == [10]
    assert not heads.MetaBaseline(CHANNELS, learn_scale=False).state_dict()


def adapt_with_feat(head, embeddings):
    query_weight, key_weight, value_weight = head.input_projection.weight.chunk(3)
    adapted = []
    for x in embeddings:
        scores = [(query_weight @ x @ (key_weight @ y) / CHANNELS**0.5).exp() for y in embeddings]
        mixed = sum(
            s / sum(scores) * value_weight @ y for s, y in zip(scores, embeddings, strict=True)
        )
        adapted.append(head.norm(x + head.output_projection(mixed)))
    return torch.stack(adapted)


@torch.no_grad()
def test_feat_logits_and_contrastive_loss_match_equations():
    head, clips = heads.FEAT(CHANNELS, contrastive_weight=0.3).eval(), torch.randn(3, 4, CHANNELS)
    support, query = clips[:, :2], clips[:, 2:].flatten(0, 1)
    expected_logits = -torch.cdist(query, adapt_with_feat(head, support.mean(dim=1))).square() / 64
    torch.testing.assert_close(head(support[None], query[None])[0], expected_logits)

    centers = torch.stack([adapt_with_feat(head, members).mean(dim=0) for members in clips])
    logits = -torch.cdist(clips.flatten(0, 1), centers).square() / 16
    expected_loss = 0.3 * F.cross_entropy(logits, torch.arange(3).repeat_interleave(4))
    torch.testing.assert_close(head.compute_auxiliary_loss(clips[None]), expected_loss)


@pytest.mark.parametrize(("normalization", "divisor"), [("max", 4), ("mean", 1)])
def test_similarity_embedding_weights_cosines_by_attention(normalization, divisor):
    maps, weights = torch.randn(2, CHANNELS, 1, 3), torch.rand(2, 1, 1, 3)
    weights[..., 0] = 2
    head = heads.SimilarityEmbedding(CHANNELS, weight_normalization=normalization)
    first, second = head.apply_weights(maps, weights)[:, :, 0]
    cosine = torch.cosine_similarity(maps[0, :, 0, 1], maps[1, :, 0, 2], dim=0)
    expected = weights[0, 0, 0, 1] * cosine * weights[1, 0, 0, 2] / divisor  # eq. 5
    torch.testing.assert_close((first.T @ second)[1, 2], expected)


@torch.no_grad()
def test_similarity_embedding_second_branch_reads_unweighted_cosines():
    head = heads.SimilarityEmbedding(CHANNELS, unweighted_branch=True).eval()
    maps, weights = torch.randn(2, CHANNELS, 4, 5), torch.rand(2, 1, 4, 5)
    weights[..., 0, 0] = 1
    cells = F.normalize(maps)
    expected = score_cosine_matrices(head.network, (cells * weights)[:1], (cells * weights)[1])
    expected += score_cosine_matrices(head.unweighted_network, cells[:1], cells[1])
    score = head.compare(*head.apply_weights(maps, weights).split(1))
    torch.testing.assert_close(score[0, 0], expected)


def test_similarity_embedding_ignores_frames_without_attention():
    head, scores = heads.SimilarityEmbedding(CHANNELS).eval(), []
    maps, attention = torch.randn(2, CHANNELS, 8, 14), torch.rand(2, 1, 8, 2)
    for frame_count in (9, 14):
        weights = F.pad(attention, (0, frame_count - 2))
        weights /= weights.mean(dim=(2, 3), keepdim=True)
        embeddings = head.apply_weights(maps[..., :frame_count], weights)
        scores.append(head.compare(*embeddings.split(1)))
    torch.testing.assert_close(*scores)


def test_ridge_forward_and_scorer_match_scikit_learn():
    head, embeddings = Ridge(CHANNELS), F.normalize(torch.randn(20, CHANNELS))
    support, query = torch.arange(12).view(1, 3, 4), torch.arange(12, 20)[None]
    with_intercept = F.pad(embeddings, (0, 1), value=1)
    reference = linear_model.Ridge(0.5, fit_intercept=False)
    reference.fit(with_intercept[:12], torch.eye(3).repeat_interleave(4, 0))
    expected = torch.tensor(reference.predict(with_intercept[12:])).float()
    logits = head(embeddings[support], embeddings[query])
    assert torch.allclose(logits[0] / 10, expected, atol=1e-4)
    assert torch.allclose(head.create_scorer(embeddings)(support, query), logits, atol=1e-4)


def test_ridge_uses_dot_products_below_least_shots():
    head, embeddings = Ridge(CHANNELS, least_shots=2), torch.randn(30, CHANNELS)
    support, query = torch.arange(10).view(1, 5, 2), torch.arange(10, 30)[None]
    one_shot = support[:, :, :1]
    expected = 10 * embeddings[10:] @ embeddings[:10:2].T
    assert torch.allclose(head(embeddings[one_shot], embeddings[query])[0], expected, atol=1e-4)
    assert torch.allclose(head.create_scorer(embeddings)(one_shot, query)[0], expected, atol=1e-4)
    episode = embeddings[support], embeddings[query]
    assert torch.equal(head(*episode), Ridge(CHANNELS)(*episode))
