import math

import pytest
import torch

from audiofew import InputError, SupervisedContrastive
from audiofew.models.supervised_contrastive import compute_contrastive_loss
from audiofew.nn.heads import FEAT


def test_contrastive_loss_matches_a_direct_loop():
    projections, labels = torch.randn(7, 5, requires_grad=True), [0, 1, 0, 2, 2, 1, 0]
    anchor_losses = []
    for anchor, label in enumerate(labels):
        cosines = torch.cosine_similarity(projections[anchor], projections).tolist()
        others = [index for index in range(len(labels)) if index != anchor]
        denominator = sum(math.exp(cosines[index] / 0.2) for index in others)
        positives = [cosines[index] for index in others if labels[index] == label]
        terms = [math.log(math.exp(cosine / 0.2) / denominator) for cosine in positives]
        anchor_losses.append(-sum(terms) / len(terms))
    loss = compute_contrastive_loss(projections, torch.tensor(labels), 0.2)
    assert loss.item() == pytest.approx(sum(anchor_losses) / len(labels), rel=1e-5)
    loss.backward()
    assert projections.grad.isfinite().all()


def test_supervised_contrastive_refuses_a_head_that_it_would_not_train():
    with pytest.raises(InputError, match="`head` with weights"):
        SupervisedContrastive(head=FEAT)
