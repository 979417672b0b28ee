from functools import partial

import pytest
import torch
import torch.nn.functional as F
from pytorch_lightning import Trainer, seed_everything

from audiofew import ProtoHA, SyntheticDataModule
from audiofew.models import schedules
from audiofew.models.few_shot import compute_episode_loss
from audiofew.nn.encoders import ProtoCNN


@pytest.mark.filterwarnings("ignore:.*LeafSpec", "ignore:The `srun` command")
def test_plain_trainer_learns_the_synthetic_sounds():
    def train_and_test(lr):
        seed_everything(0)
        model = ProtoHA(encoder=partial(ProtoCNN, channels=(16, 32, 32)), lr=lr)
        data = SyntheticDataModule(seconds=1.0, n_way=5, episodes_per_epoch=120, test_episodes=200)
        trainer = Trainer(accelerator="cpu", max_epochs=1, logger=False, enable_checkpointing=False)
        trainer.fit(model, datamodule=data)
        return trainer.test(model, datamodule=data)[0]["test/5way_5shot"]

    untrained, trained = train_and_test(0), train_and_test(5e-3)
    assert untrained + 0.05 < trained < 0.98
    assert trained > 0.45


def test_episode_loss_is_the_cross_entropy():
    logits, ways = torch.randn(2, 3, 4, 3), torch.arange(3)[:, None].expand(2, 3, 4)
    torch.testing.assert_close(
        compute_episode_loss(logits), F.cross_entropy(logits.view(-1, 3), ways.flatten())
    )


def test_schedule_factors():
    cycle = [schedules.compute_one_cycle_factor(step, 100) for step in range(100)]
    assert (cycle[0], cycle[9], cycle[55]) == pytest.approx((0.1, 1, 0.5))
    assert 0 < cycle[-1] < 0.001
    assert [schedules.compute_step_factor(epoch) for epoch in (0, 19, 20, 59)] == pytest.approx(
        [1, 1, 0.1, 0.01]
    )
    losses = [3, 2, 2, 2.5, 1, 1.1, 0.9, 1, 1]
    assert [schedules.compute_plateau_factor(losses[:n]) for n in (0, 3, 4, 8, 9)] == [
        1,
        1,
        0.5,
        0.5,
        0.25,
    ]
