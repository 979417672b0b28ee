import torch

from audiofew.models.mixup import apply_mixup


def test_mixup_blends_inputs_and_targets_with_equal_weights():
    inputs, targets = apply_mixup(torch.eye(5)[:, None, None], torch.eye(5), 0.2)
    torch.testing.assert_close(inputs[:, 0, 0], targets)
    torch.testing.assert_close(targets.sum(dim=1), torch.ones(5))
    assert not torch.equal(targets, torch.eye(5))
