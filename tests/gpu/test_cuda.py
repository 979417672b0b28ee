"""Trains on a CUDA device. `make test-gpu` runs these."""

import logging
import math
import signal

import numpy as np
import pytest
import torch
from helpers import read_results, run_cli
from model_configs import MODEL_ARGUMENTS
from pytorch_lightning import Callback
from torch import nn

from audiofew.augment import Augmentation
from audiofew.cli.training_parser import configure_process, parse_request
from audiofew.datamodules import feature_table
from audiofew.datamodules.batches import Batch
from audiofew.models.callbacks import ScheduleUpdate
from audiofew.models.cuda_graph import CudaGraphCapture, GraphedLoss, forbid_synchronization
from audiofew.training.fit import RunInterrupted, fit_run

pytestmark = pytest.mark.gpu

PROTO_HA = MODEL_ARGUMENTS["proto_ha"]
STEP_COUNT = 8
SHORT_SCHEDULE = "--trainer.max_epochs=2", "--trainer.limit_train_batches=4"
# Adam turns the rounding noise of a near-zero gradient into a full step, so comparisons use SGD.
COMPARABLE = "--trainer.precision=32-true", "--model.optimizer=sgd", "--model.lr=0.001"


def fit_on_gpu(*arguments, output="run", modify_request=None, captures=True):
    """Return the results, and the number of steps that were replayed from a graph."""
    options = "--trainer.accelerator=cuda", "--trainer.check_val_every_n_epoch=1", *SHORT_SCHEDULE
    with configure_process():
        request = parse_request("fit", [*arguments, *options, f"--output={output}"])
        if modify_request:
            modify_request(request)
        if captures:
            callbacks = request.trainer_options["callbacks"] or []
            request.trainer_options["callbacks"] = [*callbacks, CudaGraphCapture()]
        results = fit_run(request).results
    graphed_loss = request.model.graphed_loss
    return results, graphed_loss.replay_count if graphed_loss else 0


def get_losses(results):
    return [epoch["loss"] for epoch in results["history"]]


@pytest.fixture
def _exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("name", MODEL_ARGUMENTS)
def test_fit_runs_every_config_as_a_graph(name, precision, caplog):
    caplog.set_level(logging.INFO, "audiofew.models.cuda_graph")
    results, replay_count = fit_on_gpu(*MODEL_ARGUMENTS[name], f"--trainer.precision={precision}")
    assert (results["machine"]["device"], results["machine"]["precision"]) == ("cuda", precision)
    assert all(map(math.isfinite, get_losses(results)))
    assert all(0 <= score["accuracy"] <= 1 for score in results["test"].values())
    is_pi_model = results["config"]["model"]["init_args"].get("consistency")
    is_eager = is_pi_model or results["evaluation"] == "adaptive"
    assert replay_count == (0 if is_eager else STEP_COUNT), caplog.messages


@pytest.mark.usefixtures("_exact_convolutions")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("proto_ha", []),
        ("proto_ha", ["--trainer.accumulate_grad_batches=2", "--trainer.gradient_clip_val=0.5"]),
        ("proto_ha", ["--trainer.precision=16-mixed"]),
        ("best", []),
        ("mixup", []),
        ("specaugment", []),
    ],
)
def test_graph_matches_eager_training(name, options):
    arguments = *MODEL_ARGUMENTS[name], *COMPARABLE, *options
    graphed, replay_count = fit_on_gpu(*arguments, output="graphed")
    eager, eager_replay_count = fit_on_gpu(*arguments, output="eager", captures=False)
    assert (replay_count, eager_replay_count) == (STEP_COUNT, 0)
    tolerance = 0.02 if "16-mixed" in str(options) else 0.002
    assert get_losses(graphed) == pytest.approx(get_losses(eager), rel=tolerance)
    actual, expected = (
        torch.load(f"{run}/checkpoints/last.ckpt")["state_dict"] for run in ("graphed", "eager")
    )
    torch.testing.assert_close(actual, expected, rtol=10 * tolerance, atol=tolerance)


@pytest.mark.usefixtures("_exact_convolutions")
def test_gpu_matches_cpu():
    arguments = *PROTO_HA, *COMPARABLE, "--model.augment=Roll"  # whose draws are on the host
    on_gpu, _ = fit_on_gpu(*arguments, output="gpu")
    run_cli("fit", *arguments, *SHORT_SCHEDULE, "--trainer.accelerator=cpu", "--output=cpu")
    assert get_losses(on_gpu) == pytest.approx(get_losses(read_results("cpu")), rel=0.002)
    on_cpu = "--trainer.accelerator=cpu", "--trainer.precision=32-true", "--output=tested"
    run_cli("test", "--ckpt_path=gpu/checkpoints/best.ckpt", *on_cpu)
    for setting, score in read_results("tested")["test"].items():
        assert score["accuracy"] == pytest.approx(on_gpu["test"][setting]["accuracy"], abs=0.011)


@pytest.mark.usefixtures("_exact_convolutions")
def test_resumed_run_matches_uninterrupted_run(monkeypatch):
    def interrupt(self, trainer, *_):
        if trainer.global_step == 6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ScheduleUpdate, "on_train_batch_start", interrupt)
        with pytest.raises(RunInterrupted):
            fit_on_gpu(*PROTO_HA, *COMPARABLE)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Lightning leaves it ignored
    resumed, replay_count = fit_on_gpu(*PROTO_HA, *COMPARABLE)
    uninterrupted, _ = fit_on_gpu(*PROTO_HA, *COMPARABLE, output="whole")
    assert replay_count == STEP_COUNT // 2
    assert get_losses(resumed) == pytest.approx(get_losses(uninterrupted), rel=0.002)


@pytest.mark.usefixtures("_exact_convolutions")
def test_streamed_features_match_resident_features(monkeypatch):
    resident, _ = fit_on_gpu(*PROTO_HA, *COMPARABLE, output="resident")
    monkeypatch.setattr(feature_table, "MAX_GPU_MEMORY_FRACTION", 0)
    streamed, replay_count = fit_on_gpu(*PROTO_HA, *COMPARABLE, output="streamed")
    assert replay_count == STEP_COUNT
    assert get_losses(streamed) == pytest.approx(get_losses(resident), rel=0.002)


@pytest.mark.parametrize("captures", [True, False])
def test_training_loop_does_not_synchronize(captures, monkeypatch):
    """Covers fetching, the step, logging and the optimizer, from one batch's start to the next."""
    guard, checked_steps = forbid_synchronization(), []

    def toggle_guard(self, trainer, *_):
        if trainer.global_step in (5, 7):
            checked_steps.append(trainer.global_step)
            guard.__enter__() if trainer.global_step == 5 else guard.__exit__(None, None, None)

    monkeypatch.setattr(ScheduleUpdate, "on_train_batch_start", toggle_guard)
    try:
        fit_on_gpu(*PROTO_HA, captures=captures)
    finally:
        guard.__exit__(None, None, None)
    assert checked_steps == [5, 7]


class RandomGain(Augmentation):
    def power(self, power):
        return power * torch.rand(len(power), 1, 1)  # names no device


@pytest.mark.parametrize(
    "modify_request",
    [
        lambda request: setattr(request.model, "augment", RandomGain()),
        lambda request: request.trainer_options.update(callbacks=[type("Own", (Callback,), {})()]),
        lambda request: request.model.chain.encoder.register_forward_hook(lambda *_: None),
    ],
    ids=["component", "callback", "hook"],
)
def test_user_code_runs_eagerly(modify_request):
    results, replay_count = fit_on_gpu(*PROTO_HA, modify_request=modify_request)
    assert (results["steps"], replay_count) == (STEP_COUNT, 0)


def abort_capture(outputs):
    if torch.cuda.is_current_stream_capturing():
        torch.cuda.synchronize()
    return 1


@pytest.mark.parametrize(
    "get_scale",
    [
        lambda outputs: outputs.abs().max().item(),
        lambda outputs: 2 ** np.random.uniform(-20, 20),
        abort_capture,
    ],
    ids=["synchronization", "host randomness", "aborted capture"],
)
def test_graphed_loss_falls_back_to_eager_execution(get_scale, caplog):
    caplog.set_level(logging.INFO, "audiofew.models.cuda_graph")
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4)).cuda()

    def compute_loss(batch):
        outputs = model(batch.power)
        return get_scale(outputs) * (outputs + torch.rand_like(outputs)).exp().mean()

    graphed_loss = GraphedLoss(model, compute_loss)
    graphed_loss(Batch(torch.randn(8, 4).cuda(), torch.zeros(8).cuda(), seed=0)).backward()
    assert (graphed_loss.replay_count, int(model[1].num_batches_tracked)) == (0, 1)
    assert "without a CUDA graph" in caplog.text
    torch.cuda.empty_cache()  # as Lightning does, which fails during a capture
