"""Runs the examples of docs/extending.md."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import ROOT, SHORT_RUN, TINY, get_error_message, read_results, run_cli

from audiofew import Chain

PAGE = (ROOT / "docs/extending.md").read_text()
SWEEP, REPORT, TEST_HEAD, FIT_RECIPE = (
    shlex.split(line)[1:] for line in re.findall(r"^audiofew .*", PAGE, re.MULTILINE)
)

pytestmark = pytest.mark.filterwarnings(
    "ignore::pytorch_lightning.utilities.warnings.PossibleUserWarning",  # its performance tips
    "ignore:.*LeafSpec",
)


@pytest.fixture(autouse=True)
def _write_examples(tmp_path, monkeypatch):
    for name, code in re.findall(r"as\s`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("started_jobs")
def test_pooling_is_compared_and_head_is_tested(capsys):
    run_cli(*SWEEP, "--config", "synthetic", *TINY[2:])
    run_cli(*REPORT)
    assert re.search("Loudest − Proto-FA|Proto-FA − Loudest", capsys.readouterr().out)
    assert "data:image/png" in Path("runs/loudest/report/report.html").read_text()

    test = "test", "--ckpt_path", "runs/loudest/loudest/seed0/checkpoints/best.ckpt", *SHORT_RUN[:2]
    assert "loudest.Loudest" in get_error_message(*test)
    run_cli(*test, "--model.pooling", "loudest.Loudest", "--output=tested")
    assert read_results("tested")["parts"]["pooling"]["name"] == "loudest.Loudest"

    run_cli(*TEST_HEAD, *SHORT_RUN[:2], "--output=refined")
    assert read_results("refined")["evaluation"] == "transductive"
    assert read_results("refined")["test"]["5way_5shot"]["accuracy"] > 0.27
    assert "transductive" in capsys.readouterr().out


def test_own_optimizer_scheduler_and_callback_apply(capsys):
    run_cli(*FIT_RECIPE, *TINY[1:], "--trainer.max_epochs=2")
    assert "rates [0.002, 0.02]\nrates [0.001, 0.01]\n" in capsys.readouterr().out


def test_plain_trainer_saves_the_own_pooling():
    runpy.run_path("train.py")
    assert Chain.load("model.safetensors").pooling.describe()["sharpness"] == 2


def test_plain_trainer_accepts_an_own_dataloader():
    variables = runpy.run_path("own_loader.py")
    assert variables["scores"]["test/accuracy"] > 0.8
    assert variables["embeddings"].shape == (48, 384)
