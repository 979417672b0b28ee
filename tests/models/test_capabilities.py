"""Heads and models that need more than embed-once evaluation."""

import pytest
import torch
import torch.nn.functional as F
from helpers import TINY

from audiofew import FewShot
from audiofew.cli.training_parser import configure_process, parse_request
from audiofew.nn.heads import Head, Prototypes
from audiofew.training.fit import fit_run


def fit_modified(head=None, model_class=None, *options):
    with configure_process():
        request = parse_request("fit", [*TINY, "--model.head=Prototypes", "--output=run", *options])
        if head:
            request.model.chain.head = head(16)
        if model_class:
            request.model.__class__ = model_class
        return fit_run(request).results


class ByPosition(Head):
    is_transductive = True

    def forward(self, support, query, query_mask):
        assert (query_mask.shape, query_mask.dtype) == (query.shape[:2], torch.bool)
        ways = torch.arange(query.shape[1]) * support.shape[1] // query.shape[1]
        return 9 * F.one_hot(ways) + 0 * query[..., :1]


def test_transductive_head_gets_shuffled_queries_and_is_labelled(capsys):
    results = fit_modified(
        ByPosition, None, "--data.test_episodes=400", "--data.episodes_per_epoch=9"
    )
    assert results["evaluation"] == "transductive"
    assert results["test"]["5way_1shot"]["accuracy"] == pytest.approx(0.2, abs=0.04)
    assert results["history"][0]["loss"] > 4


def test_query_shuffle_leaves_the_training_loss_unchanged():
    class Declared(Prototypes):
        is_transductive = True

        def forward(self, support, query, query_mask):
            return super().forward(support, query)

    request = parse_request(
        "fit", [*TINY, "--model.head=Prototypes", "--model.augment=Augmentation"]
    )
    request.data.prepare_splits(request.model.get_data_requirements())
    batch = request.data.create_training_batches()[0, 0]
    expected = request.model.loss(batch)
    request.model.chain.head = Declared(16)
    torch.testing.assert_close(request.model.loss(batch), expected)


class FineTuned(Head):
    def forward(self, support, query):
        shots = F.normalize(support.detach().flatten(1, 2), dim=-1)
        targets = torch.arange(support.shape[1]).repeat_interleave(support.shape[2])
        with torch.enable_grad():
            weight = torch.zeros(
                len(support), support.shape[-1], support.shape[1], requires_grad=True
            )
            optimizer = torch.optim.Adam([weight], 0.5)
            for _ in range(20):
                optimizer.zero_grad()
                F.cross_entropy((shots @ weight).mT, targets.expand(len(shots), -1)).backward()
                optimizer.step()
        return F.normalize(query, dim=-1) @ weight.detach()


def test_head_can_fine_tune_in_evaluation():
    results = fit_modified(FineTuned)
    assert results["evaluation"] == "inductive"
    assert results["test"]["5way_5shot"]["accuracy"] > 0.27


def test_adaptive_model_starts_every_episode_from_the_trained_weights():
    initial_sums, query_counts = set(), set()

    class Adaptive(FewShot):
        adapts_encoder = True

        def classify_episode(self, support, query):
            def classify(inputs):
                embeddings = self.chain.embed(support.flatten(0, 1)).unflatten(0, support.shape[:2])
                return self.chain.head(embeddings[None], self.chain.embed(inputs)[None])[0]

            if self.trainer.testing:
                weight = self.chain.encoder.blocks[0].conv.weight
                initial_sums.add(weight.sum().item())
                query_counts.add(len(query))
                (gradient,) = torch.autograd.grad(classify(support[:, 0]).mean(), weight)
                weight.data -= 0.01 * gradient.sign()
            return classify(query)

    results = fit_modified(None, Adaptive, "--data.test_episodes=12", "--data.val_episodes=2")
    assert results["evaluation"] == "adaptive"
    assert len(initial_sums) == 1
    assert min(query_counts) < max(query_counts) == 5  # absent queries are left out
