import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, get_error_message, read_results, run_cli, run_fit
from sklearn.kernel_ridge import KernelRidge

from audiofew import Chain
from audiofew.audio.reader import read_audio
from audiofew.cli.training_parser import parse_request
from audiofew.nn.heads import KernelClassifier

SMALL = *TINY[1:-1], "--model.encoder.channels=[4,4,4,4]", "--data.batch_size=32"


def test_supervised_best_model_file_matches_the_tested_model():
    arguments = "--config=supervised_best", *SMALL
    results = run_fit(*arguments)
    assert results["test"]["top1"]["accuracy"] > 0.6
    run_cli("test", "--ckpt_path=run/checkpoints/best.ckpt", *TINY[5:7], "--output=again")
    assert read_results("again")["test"] == results["test"]
    assert "best.ckpt" in get_error_message(
        "test", "--ckpt_path=run/checkpoints/last.ckpt", *TINY[5:7]
    )

    request, chain = parse_request("fit", list(arguments)), Chain.load("run/model.safetensors")
    data = request.data
    data.prepare_splits(request.model.get_data_requirements(), "test")
    (clips,) = data.create_clips("test")
    embeddings = chain.embed(chain.standardize_features(clips.power), texture=clips.texture)
    paths = [data.manifest[row].path for row in data.splits["test"].rows]
    waveforms = torch.from_numpy(np.stack([read_audio(path, 16000) for path in paths]))
    expected = chain.head(embeddings).softmax(dim=1)
    assert torch.allclose(chain.head(chain(waveforms)).softmax(dim=1), expected, atol=1e-3)


def test_kernel_classifier_matches_scikit_learn():
    points, labels = F.normalize(torch.randn(50, 8)), torch.arange(40) % 3
    head = KernelClassifier(8, "abc", locality=2)
    head.fit(points[:40], labels, 0.1)
    reference = KernelRidge(0.1, kernel="rbf", gamma=1).fit(points[:40], F.one_hot(labels))
    actual, expected = head(points[40:]).numpy(), reference.predict(points[40:])
    assert np.allclose(actual / actual.std(), expected / expected.std(), atol=0.02)


def test_kernel_classifier_handles_excess_and_duplicate_clips(monkeypatch):
    monkeypatch.setattr(KernelClassifier, "max_anchors", 30)
    points = F.normalize(torch.randn(200, 2)).repeat(2, 1)
    labels = (points.prod(dim=1) > 0).long()  # not linearly separable
    head, loaded = KernelClassifier(2, "ab"), KernelClassifier(2, "ab")
    head.fit(points, labels, 0.1)
    loaded.load_state_dict(head.state_dict())
    assert len(loaded.anchors) == 30
    assert (loaded(points).argmax(dim=1) == labels).float().mean() > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            [
                "--config=mcta",
                "--config=no_augmentation",
                "--model.head=KernelClassifier",
                *TINY[1:5],
            ],
            "WholeClassSupervised",
        ),
        (["--config=supervised_best", "--model.penalty=0"], "--model.penalty"),
        (["--config=supervised_best", "--model.head.locality=0"], "--model.head.locality"),
    ],
)
def test_invalid_options_are_refused(arguments, message):
    assert message in get_error_message("fit", *arguments)
