"""Each head that fits vectors per episode, against a loop over its equations in embedding space."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from audiofew.nn import heads
from audiofew.nn.heads import gram

CHANNELS, WAY_COUNT = 12, 3


def compute_cosine(first, second):
    return first @ second / first.norm() / second.norm()


def solve_tim(head, support, query):
    support, query = F.normalize(support, dim=-1), F.normalize(query, dim=-1)
    weights = support.mean(dim=1)
    labels = torch.eye(WAY_COUNT).repeat_interleave(support.shape[1], dim=0)
    support = support.flatten(0, 1)
    support_factor, query_factor = 0.1 / 1.1, len(support) / len(query)

    def compute_logits(clips):
        return -15 / 2 * (clips[:, None] - weights).square().sum(dim=2)

    for _ in range(head.steps):
        support_p, query_p = compute_logits(support).softmax(1), compute_logits(query).softmax(1)
        assignments = F.normalize(query_p**1.1 / (query_p**1.1).sum(dim=0).sqrt(), p=1)
        terms = [(support_factor, *term) for term in zip(support, labels, support_p, strict=True)]
        terms += [(query_factor, *term) for term in zip(query, assignments, query_p, strict=True)]
        weights = torch.stack([
            sum(c * (y[k] * z + p[k] * (weights[k] - z)) for c, z, y, p in terms)
            / sum(c * y[k] for c, _, y, _ in terms)
            for k in range(WAY_COUNT)
        ])  # fmt: skip
    return compute_logits(query)


def group_by_pseudo_label(support, query):
    """Return the prototypes, the translated queries, and the clips of each class."""
    prototypes = support.mean(dim=1)
    query = query + support.mean(dim=(0, 1)) - query.mean(dim=0)
    members = [list(shots) for shots in support]
    for clip in query:
        members[max(range(WAY_COUNT), key=lambda k: compute_cosine(clip, prototypes[k]))] += [clip]
    return prototypes, query, members


def solve_bd_cspn(head, support, query):
    support, query = F.normalize(support, dim=-1), F.normalize(query, dim=-1)
    prototypes, query, members = group_by_pseudo_label(support, query)
    rectified = []
    for prototype, clips in zip(prototypes, members, strict=True):
        weights = [torch.exp(10 * compute_cosine(clip, prototype)) for clip in clips]
        rectified.append(sum(w / sum(weights) * x for w, x in zip(weights, clips, strict=True)))
    return torch.tensor([[10 * compute_cosine(q, p) for p in rectified] for q in query])


def solve_laplacian_shot(head, support, query):
    support, query = (F.normalize(x - head.training_mean, dim=-1) for x in (support, query))
    prototypes = support.mean(dim=1)
    if head.rectify:
        original, query, members = group_by_pseudo_label(support, query)
        for k, clips in enumerate(members):
            confidences = [(10 * F.cosine_similarity(x, original)).softmax(0)[k] for x in clips]
            prototypes[k] = sum(c * x for c, x in zip(confidences, clips, strict=True)) / len(clips)
    unary = (query[:, None] - prototypes).square().sum(dim=2)
    neighbors = [(query - clip).norm(dim=1).argsort()[1:3] for clip in query]
    logits = -unary
    for _ in range(20):
        assignments = logits.softmax(dim=1)
        logits = torch.stack([0.7 * assignments[row].sum(dim=0) for row in neighbors]) - unary
    return logits


def solve_pt_map(head, support, query):
    support, query = (F.normalize((x + 1e-6).sqrt(), dim=-1) for x in (support, query))
    support = F.normalize(support - support.mean(dim=(0, 1)), dim=-1)
    query = F.normalize(query - query.mean(dim=0), dim=-1)
    means = support.mean(dim=1)

    def compute_transport():
        plan = torch.exp(-head.scale * (query[:, None] - means).square().sum(dim=2))
        for _ in range(300):  # converges at this scale, so the initial values do not matter
            plan = plan * (len(query) / WAY_COUNT) / plan.sum(dim=0)
            plan = plan / plan.sum(dim=1, keepdim=True)
        return plan

    for _ in range(head.steps):
        plan = compute_transport()
        for k in range(WAY_COUNT):
            total = support[k].sum(dim=0) + plan[:, k] @ query
            means[k] += 0.2 * (total / (len(support[k]) + plan[:, k].sum()) - means[k])
    return compute_transport().log()


@torch.enable_grad()
def solve_baseline_plus_plus(head, support, query):
    support = F.normalize(support, dim=-1)
    weights = F.normalize(support.mean(dim=1)).requires_grad_()
    labels = torch.arange(WAY_COUNT).repeat_interleave(support.shape[1])
    for _ in range(100):
        loss = F.cross_entropy(10 * support.flatten(0, 1) @ F.normalize(weights).T, labels)
        weights = weights - 0.01 * torch.autograd.grad(loss, weights)[0]
    return 10 * F.normalize(query) @ F.normalize(weights.detach()).T


METHODS = {
    "TIM": (partial(heads.TIM, steps=15), solve_tim),
    "BD-CSPN": (heads.BDCSPN, solve_bd_cspn),
    "LaplacianShot": (heads.LaplacianShot, solve_laplacian_shot),
    "unrectified": (partial(heads.LaplacianShot, rectify=False), solve_laplacian_shot),
    "PT-MAP": (partial(heads.PTMAP, scale=3, steps=3, sinkhorn_steps=300), solve_pt_map),
    "Baseline++": (heads.BaselinePlusPlus, solve_baseline_plus_plus),
}
TRANSDUCTIVE_HEADS = heads.TIM, heads.BDCSPN, heads.LaplacianShot, heads.PTMAP


def create_head(head_class, training_embeddings):
    head = head_class(training_embeddings.shape[1]).eval()
    if head.needs_training_mean:
        head.fit_training_mean(training_embeddings)
    return head


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shot_count", [1, 3])
@torch.no_grad()
def test_forward_and_scorer_match_equations_on_unmasked_queries(method, shot_count, monkeypatch):
    monkeypatch.setattr(gram, "CPU_VALUES_PER_CHUNK", 1)
    head_class, solve = METHODS[method]
    embeddings = torch.rand(30, CHANNELS)
    head = create_head(head_class, embeddings)
    indices = torch.stack([torch.randperm(30) for _ in range(2)])
    support = indices[:, : WAY_COUNT * shot_count].view(2, WAY_COUNT, shot_count)
    query = indices[:, -10:]
    query_mask = torch.ones(2, 10, dtype=torch.bool)
    query_mask[1, ::3] = False
    masks = [query_mask] if head.is_transductive else []
    padded_query = embeddings[query].masked_fill(~query_mask[..., None], torch.nan)

    forward_logits = head(embeddings[support], padded_query, *masks)
    scorer_logits = head.create_scorer(embeddings)(support, query, *masks)
    for episode, mask in enumerate(query_mask):
        episode_support, episode_query = embeddings[support[episode]], embeddings[query[episode]]
        expected = solve(head, episode_support.double(), episode_query[mask].double()).float()
        for logits in (forward_logits, scorer_logits):
            actual = logits[episode, mask].log_softmax(dim=1)
            torch.testing.assert_close(actual, expected.log_softmax(dim=1), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("head_class", TRANSDUCTIVE_HEADS)
@torch.inference_mode()
def test_transductive_head_beats_cosine_prototypes_on_gaussian_clusters(head_class):
    clips = torch.randn(40, 5, 1, 32) + 1.3 * torch.randn(40, 5, 16, 32)
    support, query = clips[:, :, :1], clips[:, :, 1:].flatten(1, 2)
    labels = torch.arange(5).repeat_interleave(15)
    head = create_head(head_class, clips.flatten(0, 2))
    logits = head(support, query, torch.ones(40, 75, dtype=torch.bool))
    baseline_logits = heads.MetaBaseline(32)(support, query)
    accuracy, baseline = ((x.argmax(2) == labels).float().mean() for x in (logits, baseline_logits))
    assert accuracy > baseline + 0.01


@pytest.mark.parametrize("head_class", TRANSDUCTIVE_HEADS)
def test_transductive_head_is_equivariant_to_query_order(head_class):
    support, query, order = torch.randn(2, 3, 2, 8), torch.randn(2, 9, 8), torch.randperm(9)
    head, query_mask = head_class(8), torch.rand(2, 9) < 0.8
    expected = head(support, query, query_mask)[:, order]
    query_mask = query_mask[:, order]
    actual = head(support, query[:, order], query_mask)
    torch.testing.assert_close(actual[query_mask], expected[query_mask], atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("head_class", [*TRANSDUCTIVE_HEADS, heads.BaselinePlusPlus])
@pytest.mark.parametrize(("query_count", "unmasked_count"), [(1, 1), (4, 0), (4, 1), (4, 4)])
@pytest.mark.parametrize("create_embeddings", [torch.zeros, torch.ones, torch.randn])
def test_degenerate_episodes_give_finite_logits_and_gradients(
    head_class, query_count, unmasked_count, create_embeddings
):
    support = create_embeddings(1, 3, 1, 8, requires_grad=True)
    query_mask = torch.arange(query_count)[None] < unmasked_count
    logits = head_class(8)(support, create_embeddings(1, query_count, 8), query_mask)
    assert logits.isfinite().all()
    if create_embeddings is torch.randn:
        assert torch.autograd.grad(logits.square().sum(), support)[0].isfinite().all()
