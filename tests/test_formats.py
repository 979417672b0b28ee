"""Opens files as each release wrote them. Never write these again: add a directory for a new format."""

import shutil

import pytest
import torch
from helpers import ROOT, SHORT_RUN, read_results, run_cli, run_fit
from sounds import generate_sound

from audiofew import AudioDataModule, Chain, ProtoHA

pytestmark = pytest.mark.parametrize(
    "directory", [ROOT / "tests/formats/1", ROOT / "tests/formats/2"], ids=lambda path: path.name
)


def test_checkpoint_reproduces_its_results(directory):
    run_cli("test", "--ckpt_path", directory / "best.ckpt", *SHORT_RUN[:2], "--output=again")
    for setting, score in read_results(directory)["test"].items():
        assert read_results("again")["test"][setting]["accuracy"] == pytest.approx(
            score["accuracy"], abs=0.011
        )


def test_checkpoint_resumes_without_a_later_option(directory, monkeypatch):
    # With and without AVX-512, numpy rounds a few of the generated samples differently.
    describe, fingerprint = AudioDataModule.describe, read_results(directory)["data"]["fingerprint"]
    monkeypatch.setattr(
        AudioDataModule, "describe", lambda data: describe(data) | {"fingerprint": fingerprint}
    )
    state = torch.load(directory / "best.ckpt", weights_only=True)
    del state["audiofew"]["config"]["model"]["init_args"]["supervise"]
    torch.save(state, "older.ckpt")
    longer = run_fit(
        "--ckpt_path=older.ckpt", *SHORT_RUN[:2], f"--trainer.max_epochs={state['epoch'] + 3}"
    )
    assert longer["steps"] > state["global_step"]


def test_model_file_matches_the_checkpoint(directory):
    waveforms = torch.from_numpy(generate_sound("buzz"))[None]
    expected = ProtoHA.load_from_checkpoint(directory / "best.ckpt")(waveforms)
    assert torch.allclose(Chain.load(directory / "model.safetensors")(waveforms), expected)


def test_report_reads_the_results(directory, capsys):
    run_cli("report", shutil.copytree(directory, "run"))
    assert (
        f"{100 * read_results(directory)['test']['5way_1shot']['accuracy']:.2f}"
        in capsys.readouterr().out
    )
