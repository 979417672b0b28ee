import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import SHORT_RUN, get_error_message, read_results, run_cli, run_fit

from audiofew import MCTACNN, Chain

SOUNDS = "--config=synthetic", "--data.classes=3", "--data.clips=30", "--data.seconds=0.6"
SMALL = "--config=no_augmentation", "--config=at_16khz", "--data.batch_size=8", *SOUNDS, *SHORT_RUN


@pytest.mark.parametrize(
    "name",
    [
        "mcta",
        "mcta_single_channel",
        "mcta_non_attention",
        "senet",
        "cbam",
        "ts_cnn10",
        "atrous_cnn",
    ],
)
def test_supervised_models_learn_the_synthetic_sounds(name):
    coarse_features = {
        "ts_cnn10": ["--model.features.bands=16"],
        "atrous_cnn": ["--model.features.bands=8", "--model.features.hop=4096"],
    }
    results = run_fit(
        f"--config={name}",
        *SMALL,
        "--trainer.max_epochs=4",
        "--model.schedule=one_cycle",
        *coarse_features.get(name, []),
    )
    assert results["history"][-1]["loss"] < 0.8 * results["history"][0]["loss"]
    assert results["test"]["top1"]["accuracy"] > 0.55
    assert (results["validation"], results["chosen_epoch"]) == ({}, 4)


def test_supervised_metrics_and_saved_model():
    results = run_fit(
        "--config=mcta",
        *SMALL,
        "--data.clips=22",
        "--data.val_fold=2",
        "--trainer.limit_train_batches=3",
    )
    counts, score = np.array(results["confusion"]["test"]["counts"]), results["test"]["top1"]
    assert counts.sum() == 3 * 6
    assert score["accuracy"] == pytest.approx(counts.trace() / counts.sum())
    assert score["macro_f1"] == pytest.approx(
        np.mean(2 * counts.diagonal() / (counts.sum(0) + counts.sum(1)))
    )
    assert list(score["per_class"].values()) == pytest.approx(counts.diagonal() / counts.sum(1))
    assert results["validation"]["top1"]["accuracy"] == results["history"][0]["validation"]

    checkpoint_path = "run/checkpoints/best.ckpt"
    run_cli("test", "--ckpt_path", checkpoint_path, *SHORT_RUN[:2], "--output=again")
    assert read_results("again")["test"] == results["test"]
    chain, waveform = Chain.load("run/model.safetensors"), torch.randn(1, 9000)
    assert (
        chain.head.classes
        == MCTACNN.load_from_checkpoint(checkpoint_path).classes
        == ["sound_00", "sound_01", "sound_02"]
    )
    assert chain.head(chain(waveform)).shape == (1, 3)
    tensors = safetensors.torch.load_file("run/model.safetensors")
    assert chain.head(tensors["reference/embeddings"]).shape == (
        len(tensors["reference/labels"]),
        3,
    )
    assert tensors["reference/labels"].bincount().tolist() == [12, 12, 12]
    assert "not trained on" in get_error_message(
        "test", "--ckpt_path", checkpoint_path, "--data.classes=4"
    )


def test_invalid_folds_are_refused():
    assert "the folds are [1, 2, 3, 4, 5]" in get_error_message(
        "fit", "--config=mcta", *SMALL, "--data.fold=6"
    )
    assert "must differ" in get_error_message("fit", "--config=mcta", *SMALL, "--data.val_fold=1")
