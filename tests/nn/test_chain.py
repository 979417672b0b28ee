import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from fakes import generate_cached_clip
from torch import nn

from audiofew import Chain, InputError, ProtoHA
from audiofew.features import LogMel
from audiofew.nn.encoders import Encoder
from audiofew.nn.heads import Prototypes
from audiofew.nn.pooling import MeanPooling


@torch.no_grad()
def test_embedding_is_deterministic_and_independent_of_batch(trained_run):
    chain = Chain.load(trained_run / "model.safetensors")
    clips = generate_cached_clip(0, 0, 1), 50 * generate_cached_clip(1, 0, 1), np.zeros(16000, "f4")
    waveforms = torch.from_numpy(np.stack(clips))
    batched = chain(waveforms)
    assert torch.equal(batched, chain(waveforms))
    separate = torch.cat([chain(waveform[None]) for waveform in waveforms])
    torch.testing.assert_close(batched, separate, atol=1e-4, rtol=1e-4)
    assert chain(waveforms[:, :10]).isfinite().all()


@torch.no_grad()
def test_saved_chain_equals_best_checkpoint(trained_run):
    model = ProtoHA.load_from_checkpoint(trained_run / "checkpoints/best.ckpt").eval()
    chain, waveform = Chain.load(trained_run / "model.safetensors"), torch.randn(1, 9000)
    assert torch.equal(chain(waveform), model(waveform))
    assert chain.mean > 0
    assert len(chain.trained_on["classes"]) == 8


def copy_with_edited_header(run_directory, edit_header):
    with safetensors.safe_open(run_directory / "model.safetensors", "pt") as file:
        header = json.loads(file.metadata()["audiofew"])
    edit_header(header)
    tensors = safetensors.torch.load_file(run_directory / "model.safetensors")
    safetensors.torch.save_file(tensors, "other.safetensors", {"audiofew": json.dumps(header)})
    return "other.safetensors"


def test_load_does_not_import_class_named_in_file(trained_run, monkeypatch):
    Path("untrusted.py").write_text("open('imported', 'w')")
    monkeypatch.syspath_prepend(".")
    path = copy_with_edited_header(
        trained_run, lambda header: header["parts"]["head"].update(name="untrusted.Head")
    )
    with pytest.raises(InputError, match=r"other\.safetensors: .*untrusted\.Head"):
        Chain.load(path)
    assert not Path("imported").exists()


def test_load_rejects_newer_and_damaged_files(trained_run):
    with pytest.raises(InputError, match="newer audiofew"):
        Chain.load(copy_with_edited_header(trained_run, lambda header: header.update(format=99)))
    Path("truncated.safetensors").write_bytes((trained_run / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"truncated\.safetensors is damaged"):
        Chain.load("truncated.safetensors")


class ConfigurableEncoder(Encoder):
    channels = 2

    def __init__(self, planes, *sizes, activation=torch.tanh, **options):
        super().__init__()
        self.conv = nn.Conv2d(planes, self.channels, 1)
        self.sizes, self.activation, self.options = sizes, activation, options

    def forward(self, inputs):
        return self.activation(self.conv(inputs))


def create_chain(encoder):
    return Chain(LogMel(), encoder, MeanPooling(2), Prototypes(2)).eval()


@pytest.mark.parametrize(
    "arguments",
    [{"activation": nn.ELU()}, {"activation": torch.relu}, {"layers": [nn.ELU()]}, {"mask": {1}}],
)
def test_save_refuses_unserializable_argument(arguments):
    chain = create_chain(ConfigurableEncoder(1, **arguments))
    with pytest.raises(
        InputError, match=f"encoder, ConfigurableEncoder.*: {next(iter(arguments))}"
    ):
        chain.save("model.safetensors")
    assert not Path("model.safetensors").exists()


def test_save_and_load_restore_variadic_numpy_and_path_arguments():
    chain = create_chain(ConfigurableEncoder(np.int64(1), 3, 4, table=Path("a/b.csv")))
    chain.save("model.safetensors")
    loaded, waveform = Chain.load("model.safetensors"), torch.randn(1, 2000)
    assert loaded.encoder.sizes == (3, 4)
    assert loaded.encoder.options == {"table": "a/b.csv"}
    assert torch.equal(loaded(waveform), chain(waveform))
