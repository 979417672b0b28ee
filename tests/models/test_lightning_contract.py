"""Uses the models and DataModules from Python, with Lightning's own tools."""

import io
from functools import partial

import pytest
import torch
from helpers import ROOT
from pytorch_lightning import Callback, Trainer
from pytorch_lightning import callbacks as lightning_callbacks
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.tuner import Tuner
from sounds import CLASSES, generate_sound
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from audiofew import (
    InputError,
    ProtoHA,
    ProtoNet,
    Supervised,
    SyntheticDataModule,
    WholeClass,
    WholeClassSupervised,
)
from audiofew.augment import Perturb
from audiofew.features import LogMel
from audiofew.models.pretext import Pretext
from audiofew.models.schedules import compute_one_cycle_factor
from audiofew.nn.encoders import Encoder, ProtoCNN
from audiofew.nn.heads import Ridge
from audiofew.nn.whitening import Whitening

pytestmark = pytest.mark.filterwarnings(
    "ignore::pytorch_lightning.utilities.warnings.PossibleUserWarning",  # its performance tips
    "ignore:.*LeafSpec",
    "ignore:Total length of `list`",
)

TINY = {"features": LogMel, "encoder": partial(ProtoCNN, channels=(4, 4, 8))}


class RateRecorder(Callback):
    def __init__(self):
        self.rates = []

    def on_before_optimizer_step(self, trainer, model, optimizer):
        self.rates.append([group["lr"] for group in optimizer.param_groups])


def create_data(**options):
    episodes = {"n_way": 3, "n_shot": 2, "test_queries": 1, "test_episodes": 20, "val_episodes": 9}
    sizes = {"episodes_per_epoch": 2, "batch_size": 32}
    return SyntheticDataModule(classes=15, clips=8, seconds=0.5, **episodes | sizes | options)


def create_trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = {"accelerator": "cpu", "max_epochs": 2, "enable_checkpointing": False}
    return Trainer(**quiet | defaults | options)


def record_rates(model, *callbacks, **options):
    recorder = RateRecorder()
    create_trainer(callbacks=[recorder, *callbacks], **options).fit(model, datamodule=create_data())
    return recorder.rates


def fit_and_save(model):
    trainer = create_trainer(max_epochs=1)
    trainer.fit(model, datamodule=create_data())
    trainer.save_checkpoint("model.ckpt", weights_only=False)
    return model.eval()


def test_builtin_schedule_is_a_returned_scheduler():
    expected = [[0.01 * compute_one_cycle_factor(step, 6)] for step in range(6)]
    assert record_rates(ProtoNet(**TINY, lr=0.01), max_epochs=3) == expected


def test_own_optimizer_and_scheduler_apply():
    class OwnRates(ProtoHA):
        def configure_optimizers(self):
            encoder, head = self.chain.encoder.parameters(), self.chain.head.parameters()
            optimizer = torch.optim.SGD([{"params": encoder}, {"params": head, "lr": 0.5}], lr=0.25)
            return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]

    assert record_rates(OwnRates(**TINY)) == [[0.25, 0.5]] * 2 + [[0.125, 0.25]] * 2


def test_tuner_sweeps_and_sets_the_rate():
    model, applied_rates = ProtoNet(**TINY), []
    model.on_before_optimizer_step = lambda step: applied_rates.append(step.param_groups[0]["lr"])
    trainer = create_trainer(max_epochs=1)
    data = create_data(episodes_per_epoch=20)
    finder = Tuner(trainer).lr_find(
        model, datamodule=data, num_training=15, early_stop_threshold=None
    )
    assert applied_rates == pytest.approx(finder.results["lr"])
    assert model.lr == model.hparams.lr == finder.suggestion()
    applied_rates.clear()
    trainer.fit(model, datamodule=data)
    assert (len(applied_rates), max(applied_rates)) == (20, pytest.approx(model.lr))


def test_tuner_scales_the_batch_size():
    data = create_data(batch_size=2)
    size = Tuner(create_trainer()).scale_batch_size(
        Supervised(**TINY), datamodule=data, max_trials=2, steps_per_trial=1
    )
    assert data.batch_size == size > 2


@pytest.mark.filterwarnings("ignore:SWA is currently only supported every epoch")
@pytest.mark.parametrize("model_class", [ProtoNet, Supervised, WholeClassSupervised])
def test_stochastic_weight_averaging_applies(model_class):
    swa = lightning_callbacks.StochasticWeightAveraging(0.03, swa_epoch_start=2, annealing_epochs=1)
    rates = record_rates(model_class(**TINY), swa, max_epochs=4)
    assert rates[-1] == [pytest.approx(0.03)]


def test_lightning_checkpointing_early_stopping_and_logging_work():
    monitor = {"monitor": "validation/accuracy", "mode": "max"}
    checkpoint = lightning_callbacks.ModelCheckpoint("saved", **monitor)
    stopping = lightning_callbacks.EarlyStopping(**monitor, patience=1, min_delta=1)
    callbacks = [checkpoint, stopping, lightning_callbacks.LearningRateMonitor()]
    trainer = create_trainer(
        callbacks=callbacks,
        enable_checkpointing=True,
        max_epochs=9,
        logger=CSVLogger("logs"),
        log_every_n_steps=1,
    )
    data = create_data()
    trainer.fit(ProtoHA(**TINY, lr=0.004), datamodule=data)
    assert trainer.current_epoch == 2
    (scores,) = trainer.test(datamodule=data, ckpt_path="best", verbose=False)
    assert scores["test/accuracy"] == scores["test/5way_5shot"]
    with open(f"{trainer.log_dir}/hparams.yaml") as file:
        assert {"lr: 0.004", "n_way: 3"} <= set(file.read().splitlines())
    assert SyntheticDataModule.load_from_checkpoint(checkpoint.best_model_path).n_way == 3


def test_load_from_checkpoint_restores_hyperparameters_and_components():
    options = {"augment": partial(Perturb, crop=12), "pretext": partial(Pretext, hidden=5)}
    model = fit_and_save(WholeClass(**TINY, **options, optimizer="sgd", lr=0.05))
    with open("model.ckpt", "rb") as file:
        loaded = WholeClass.load_from_checkpoint(io.BytesIO(file.read()), map_location="cpu")
    assert (loaded.optimizer, loaded.lr, loaded.augment.crop) == ("sgd", 0.05, 12)
    assert loaded.hparams == model.hparams
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    changed = WholeClass.load_from_checkpoint("model.ckpt", {"cuda:0": "cpu"}, lr=0.1, head=Ridge)
    assert (changed.lr, type(changed.chain.head)) == (0.1, Ridge)


@pytest.mark.parametrize("model_class", [Supervised, WholeClassSupervised])
def test_load_from_checkpoint_restores_a_classifier(model_class):
    model, waveforms = fit_and_save(model_class(**TINY)), torch.randn(2, 8000)
    loaded = model_class.load_from_checkpoint("model.ckpt")
    assert torch.equal(loaded.predict_step(waveforms), model.predict_step(waveforms))


class Projected(ProtoNet):
    def __init__(self, width=3, **options):
        super().__init__(weight_decay=0.5, **options)
        self.projection = nn.Linear(self.chain.pooling.channels, width)


def test_load_from_checkpoint_supports_a_subclass_and_strict():
    model = fit_and_save(Projected(width=7, **TINY))
    loaded = Projected.load_from_checkpoint("model.ckpt")
    assert torch.equal(loaded.projection.weight, model.projection.weight)
    with pytest.raises(RuntimeError, match="projection"):
        ProtoNet.load_from_checkpoint("model.ckpt")
    with pytest.warns(UserWarning, match="projection"):
        assert ProtoNet.load_from_checkpoint("model.ckpt", strict=False).weight_decay == 0.5


def test_load_from_checkpoint_reads_the_hyperparameters_of_format_1():
    checkpoint = torch.load(ROOT / "tests/formats/1/best.ckpt", weights_only=True)
    options = checkpoint["audiofew"]["config"]["model"]["init_args"]
    options.update(optimizer="sgd", lr=0.05)
    options["augment"]["init_args"]["crop"] = 12
    torch.save(checkpoint, "model.ckpt")
    model = ProtoHA.load_from_checkpoint("model.ckpt")
    assert (model.optimizer, model.lr, model.augment.crop) == ("sgd", 0.05, 12)


def test_encoder_with_a_module_argument_loads_if_passed_again():
    class Wrapper(Encoder):
        def __init__(self, planes, layer):
            super().__init__()
            self.layer, self.channels = layer, 4

        def forward(self, inputs):
            return self.layer(inputs)

    model = fit_and_save(ProtoNet(encoder=partial(Wrapper, layer=nn.Conv2d(1, 4, 3))))
    with pytest.raises(InputError, match="Wrapper"):
        ProtoNet.load_from_checkpoint("model.ckpt")
    encoder = partial(Wrapper, layer=nn.Conv2d(1, 4, 3))
    loaded = ProtoNet.load_from_checkpoint("model.ckpt", encoder=encoder)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())


def test_loaded_model_trains_in_training_mode():
    fit_and_save(ProtoNet(**TINY))
    model = ProtoNet.load_from_checkpoint("model.ckpt")
    create_trainer(max_epochs=1).fit(model, datamodule=create_data())
    assert model.chain.encoder.blocks[0].norm.num_batches_tracked == 4


def test_dataloaders_of_a_standalone_datamodule_match_the_datamodule():
    def train_and_test(uses_loaders):
        torch.manual_seed(1)
        model, data, trainer = ProtoHA(**TINY, whitening=Whitening), create_data(), create_trainer()
        if not uses_loaders:
            trainer.fit(model, datamodule=data)
            return model.history.epochs, trainer.test(model, datamodule=data, verbose=False)
        data.prepare_data()
        data.setup("fit")
        trainer.fit(model, data.train_dataloader(), data.val_dataloader())
        return model.history.epochs, trainer.test(model, data.test_dataloader(), verbose=False)

    assert train_and_test(uses_loaders=True) == train_and_test(uses_loaders=False)


def test_dataloader_for_another_model_is_refused():
    model, data = Supervised(**TINY), create_data()
    with pytest.raises(InputError, match=r"is_few_shot.*prepare_splits"):
        create_trainer().fit(model, data.train_dataloader())
    data.prepare_splits(model.get_data_requirements())
    create_trainer().fit(model, data.train_dataloader())
    assert len(model.classes) == 15


@pytest.mark.parametrize("model_class", [ProtoHA, Supervised, WholeClassSupervised])
def test_dataloader_of_waveforms_trains_tests_and_predicts(model_class):
    sounds = [torch.from_numpy(generate_sound(name, take)) for name in CLASSES for take in range(6)]
    waveforms = torch.stack([sound[:4000] for sound in sounds])
    dataset = TensorDataset(waveforms, torch.arange(len(CLASSES)).repeat_interleave(6))
    model, trainer = (
        model_class(**TINY, lr=0.03),
        create_trainer(max_epochs=25, limit_val_batches=0),
    )
    trainer.fit(model, DataLoader(dataset, 18, shuffle=True))
    (scores,) = trainer.test(model, DataLoader(dataset, 5), verbose=False)
    assert scores["test/accuracy"] > 0.6
    predictions = torch.cat(trainer.predict(model, DataLoader(waveforms, 5)))
    assert predictions.shape == (18, 8 if model.is_few_shot else 3)
    with pytest.raises(InputError, match=r"\(waveforms, labels\)"):
        create_trainer().fit(model, DataLoader(waveforms, 5))


def test_predict_embeds_the_test_clips():
    model, data = ProtoNet(**TINY), create_data()
    embeddings = torch.cat(create_trainer().predict(model, datamodule=data))
    assert embeddings.shape == (len(data.splits["test"].rows), 8)


def test_fast_dev_run_fits_and_tests():
    model, trainer = ProtoNet(**TINY), create_trainer(fast_dev_run=True)
    data = SyntheticDataModule(classes=15, clips=8, seconds=4, test_queries=1)
    trainer.fit(model, datamodule=data)
    assert trainer.test(model, datamodule=data, verbose=False) == [{}]
    assert trainer.global_step == 1
