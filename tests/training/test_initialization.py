"""Tests `--init_from`, alone and in a sweep."""

from pathlib import Path

import pytest
import torch
import yaml
from helpers import TINY, get_error_message, get_metrics, read_results, run_cli, run_fit

from audiofew import Chain
from audiofew.experiment.comparison import compare_runs, load_runs
from audiofew.experiment.sweep import plan_sweep


def test_run_without_epochs_keeps_the_initial_encoder(trained_run, capsys):
    source = trained_run / "model.safetensors"
    options = "--model.head=SimpleShot", "--trainer.max_epochs=0"
    results = run_fit(*TINY, *options, f"--init_from={source}")
    actual, expected = Chain.load("run/model.safetensors"), Chain.load(source)
    torch.testing.assert_close(actual.encoder.state_dict(), expected.encoder.state_dict())
    assert "started from the weights of an earlier run" in capsys.readouterr().out
    checkpoint = f"--ckpt_path={trained_run}/checkpoints/best.ckpt"
    run_cli("test", checkpoint, options[0], "--trainer.precision=32-true", "--output=replaced")
    assert results["test"] == read_results("replaced")["test"]
    run_cli("test", "--ckpt_path=run/checkpoints/best.ckpt", "--output=tested")
    assert read_results("tested")["trained_with"]["init_from"] == ".../model.safetensors"


@pytest.mark.parametrize(
    ("option", "expected"),
    [("--data.split_seed=5", "other classes"), ("--model.pooling=MeanPooling", "other components")],
)
def test_init_from_refuses_a_model_that_does_not_match(trained_run, option, expected):
    source = f"--init_from={trained_run}/model.safetensors"
    assert expected in get_error_message("fit", *TINY, option, source, "--output=run")


def test_fit_does_not_return_a_run_that_had_no_initial_model(trained_run):
    run_fit(*TINY)
    source = f"--init_from={trained_run}/model.safetensors"
    assert "another run" in get_error_message("fit", *TINY, source, "--output=run")


def test_sweep_starts_from_the_variant_with_the_same_grid_values():
    sweep = "configs: {A: proto_ha, B: [proto_ha, {init_from: A}]}\ngrid: {data.split_seed: [1, 2]}"
    Path("sweep.yaml").write_text(sweep)
    jobs = plan_sweep(Path("sweep.yaml"), Path("out"))
    for parent, child in zip(jobs[:2], jobs[2:], strict=True):
        assert f"--init_from={parent.directory}/model.safetensors" in child.arguments


def test_sweep_trains_a_shared_encoder_once_per_seed(started_jobs):
    def run_sweep(lr):
        variants = {
            "First": {"model.lr": lr},
            "Other": {"model.lr": 0.1},
            "Second": {"init_from": "First"},
        }
        sweep = {"configs": variants, "overlays": ["proto_ha"], "seeds": [0, 1]}
        Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
        started_jobs.clear()
        run_cli("sweep", "sweep.yaml", "--output=out", "--only", "Second", *TINY)
        return list(started_jobs)

    expected = ["First, seed0", "First, seed1", "Second, seed0", "Second, seed1"]
    assert run_sweep(0.01) == expected
    first_metrics = get_metrics(read_results("out/second/seed0"))
    (comparison,) = compare_runs(load_runs([Path("out")])[0])
    assert {v.name: len(v.runs) for v in comparison.variants} == {"First": 2, "Second": 2}
    assert run_sweep(0.01) == []
    assert run_sweep(0.1) == expected
    assert get_metrics(read_results("out/second/seed0")) != first_metrics


def test_sweep_refuses_an_unknown_initial_variant():
    Path("sweep.yaml").write_text("configs: {A: [proto_ha, {init_from: B}], B: proto_ha}")
    assert "earlier variant" in get_error_message("sweep", "sweep.yaml", "--output=out")
