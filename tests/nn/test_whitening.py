import math

import pytest
import torch
import torch.nn.functional as F
from helpers import SHORT_RUN, TINY, get_error_message, read_results, run_cli, run_fit

from audiofew import Chain, WholeClass
from audiofew.nn.whitening import Whitening


def test_whitening_improves_accuracy_on_new_classes():
    labels = torch.arange(20).repeat_interleave(20)
    points = torch.randn(20, 8)[labels] + torch.randn(400, 8) * torch.tensor([6.0] + [0.2] * 7)
    whitening = Whitening(8, shrinkage=0.1)
    whitening.fit(points[:300], labels[:300])

    def compute_one_shot_accuracy(test_points):
        nearest = torch.cdist(test_points, test_points[::20]).argmin(dim=1)
        return (labels[300::20][nearest] == labels[300:]).float().mean()

    baseline = compute_one_shot_accuracy(points[300:])
    assert compute_one_shot_accuracy(whitening.eval()(points[300:])) > baseline + 0.15
    assert torch.equal(whitening.train()(points), points)


@pytest.mark.parametrize("clip_count", [6, 60])
def test_matrix_inverts_shrunk_covariance_of_all_and_of_leading_groups(clip_count):
    points, labels = torch.randn(clip_count, 9), torch.arange(clip_count) % 3
    whitening = Whitening([4, 2, 3], shrinkage=0.5)
    whitening.fit(points, labels)
    groups = (points - points.mean(dim=0)).split([4, 2, 3], dim=1)
    normalized = torch.cat([F.normalize(group) for group in groups], dim=1)
    scatter = sum(normalized[labels == label].T.cov() for label in range(3))
    shrunk = scatter / scatter.diagonal().mean() + 0.5 * torch.eye(9)
    for matrix, size in (whitening.matrix, 9), (whitening.select_leading_groups(2).matrix, 6):
        assert torch.allclose(matrix @ shrunk[:size, :size] @ matrix, torch.eye(size), atol=1e-4)


def test_fit_on_single_clip_classes_is_finite():
    whitening = Whitening(4).eval()
    whitening.fit(torch.eye(4), torch.arange(4))
    assert whitening(torch.eye(4)).isfinite().all()


def test_unnormalized_output_reflects_lead_and_within_class_variance():
    labels, whitening = torch.arange(200) % 2, Whitening([2, 2], 0.1, lead=3, unit=False).eval()
    group_norms = whitening(torch.ones(1, 4)).view(2, 2).norm(dim=1)
    assert torch.allclose(group_norms, torch.tensor([3.0, 1.0]))
    whitening.fit(torch.stack([2.0 * labels - 1, torch.randn(200)], dim=1).repeat(1, 2), labels)
    class_norm, noise_norm = whitening(whitening.centre + torch.eye(2).repeat(1, 2)).norm(dim=1)
    assert class_norm > 2 * noise_norm


@pytest.mark.parametrize("options", [[], ["--data.val_classes=[]"], ["--trainer.max_epochs=0"]])
def test_fit_saves_whitening_with_selected_weights(options):
    results = run_fit(*TINY, "--config=whitening", *options)
    matrix = Chain.load("run/model.safetensors").whitening.matrix
    assert matrix.shape == (16, 16)
    assert not torch.equal(matrix, matrix.diagonal().diag())
    run_cli("test", "--ckpt_path=run/checkpoints/best.ckpt", *SHORT_RUN[:2], "--output=retest")
    assert read_results("retest")["test"] == results["test"]


def test_whole_class_training_reduces_loss_and_checkpoint_loads():
    model_options = "--model.encoder.channels=[8,16,32,32]", "--model.augment.crop=16"
    task_options = (
        "--model.pretext.band_shifts=[0,40]",
        "--model.pretext.mixup=0",
        "--model.lr=0.02",
    )
    data_options = "--data.batch_size=32", "--data.clips=30", "--trainer.max_epochs=15"
    options = *model_options, *task_options, *data_options, "--model.texture=null"
    results = run_fit("--config=best", *TINY[1:-1], *options)
    assert results["history"][-1]["loss"] < math.log(8 * 4) - 0.6
    model = WholeClass.load_from_checkpoint("run/checkpoints/best.ckpt").eval()
    waveforms = torch.randn(2, 8000)
    assert model(waveforms).shape == (2, 32 + 4 * 8 + 4 * 16 + 2 * 32)
    assert torch.equal(model(waveforms), Chain.load("run/model.safetensors")(waveforms))


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--config=best", "--model.head=InstanceAttention"], "head without weights"),
        (["--config=proto_fa", "--model.texture=Texture"], "--model.texture needs"),
        (["--config=best", "--model.encoder.regions=[5]"], "must divide"),
    ],
)
def test_fit_refuses_incompatible_components(options, expected_message):
    assert expected_message in get_error_message("fit", *options)
