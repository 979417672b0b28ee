import functools
import hashlib
import http.server
import logging
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers as hf
from helpers import run_cli
from sounds import RATE, generate_sound, write_examples
from tiny_encoders import (
    FRAME_SIZE,
    create_cosine_filters,
    write_clap,
    write_litert_model,
    write_onnx_model,
    write_whisper,
)

from audiofew import InputError
from audiofew.audio.reader import resample
from audiofew.dsp.arrays import normalize_rows
from audiofew.dsp.trimming import trim_silence
from audiofew.embedding import catalog, clap, downloads, pretrained
from audiofew.embedding.base import Band
from audiofew.embedding.loading import load_embedder, restore_embedder
from audiofew.utils import dependencies

pytest.importorskip("onnxruntime")


@pytest.fixture(scope="module")
def tiny_clap(tmp_path_factory):
    directory = tmp_path_factory.mktemp("clap")
    return f"clap,path={directory}", write_clap(directory)


def generate_input(sample_count):
    """Return samples that trimming leaves unchanged."""
    waveform = np.random.default_rng(0).normal(size=sample_count).astype(np.float32)
    waveform *= np.linspace(0.2, 1, sample_count, dtype=np.float32)
    waveform[[0, -1]] = 1
    return trim_silence(waveform)[0]


def compute_spectrum(waveform):
    return normalize_rows(
        np.abs(waveform.reshape(-1, FRAME_SIZE) @ create_cosine_filters()).mean(0)
    )


@torch.no_grad()
def test_clap_matches_transformers(tiny_clap):
    name, model = tiny_clap
    waveform = generate_input(110_000)
    quantized = (waveform * 32767).astype(np.int16) / np.float32(32767)
    features = hf.ClapFeatureExtractor(frequency_min=50)(
        quantized, sampling_rate=48000
    ).input_features
    features = torch.tensor(np.array(features)).float()
    assert np.allclose(clap.compute_features(waveform, 480_000), features[0, 0], atol=0.01)
    pooled = model.audio_model(features, is_longer=torch.tensor([[False]])).pooler_output
    parts = [normalize_rows(part[0].numpy()) for part in (pooled, model.audio_projection(pooled))]
    expected = np.concatenate(parts) / 2**0.5
    assert np.allclose(
        load_embedder(f"{name},window=10").embed_waveform(waveform, 48000), expected, atol=2e-3
    )
    assert load_embedder(name).embed_waveform(waveform, 48000) @ expected > 0.95


@torch.no_grad()
def test_clap_text_matches_transformers(tiny_clap):
    name, model = tiny_clap
    projected = model.text_projection(model.text_model(torch.tensor([[0, 4, 6, 2]])).pooler_output)
    expected = np.pad(normalize_rows(projected[0].numpy()), (32, 0))
    assert np.allclose(
        load_embedder(name).embed_text(["a buzz", "a chirp"])[1], expected, atol=2e-3
    )
    combined = load_embedder(["bundled", name])
    assert np.allclose(combined.embed_text(["a chirp"])[0, 976:], expected, atol=2e-3)
    with pytest.raises(InputError, match="102 tokens"):
        combined.embed_text(["a " * 100])


@torch.no_grad()
def test_whisper_matches_transformers(monkeypatch):
    model, waveform = write_whisper("model"), generate_input(9600)
    padded = np.pad(waveform, (3200, 80_000))
    features = hf.WhisperFeatureExtractor()(
        padded, sampling_rate=RATE, padding="longest"
    ).input_features
    frames = model.model.encoder(torch.tensor(np.array(features))).last_hidden_state[0]
    expected = normalize_rows(frames[10:41].mean(dim=0).numpy())
    monkeypatch.setitem(
        catalog.CONFIGS, "whisper", replace(catalog.CONFIGS["whisper"], window_size=9600)
    )
    assert np.allclose(
        load_embedder("whisper,path=model").embed_waveform(waveform, RATE), expected, atol=2e-3
    )


@pytest.mark.parametrize("name", ["perch,path=model.onnx", "model.onnx"])
def test_perch_receives_its_publishers_scaling(name, monkeypatch):
    write_onnx_model("model.onnx", ("batch", 160_000), ["label", "spatial_embedding", "embedding"])
    embedder, inputs = load_embedder(name), []
    run_model = pretrained._LazyModel.run
    monkeypatch.setattr(
        pretrained._LazyModel, "run", lambda m, x: inputs.append(x) or run_model(m, x)
    )
    embedder.embed_waveform(generate_sound("buzz", seconds=7), RATE)
    assert (embedder.sample_rate, embedder.licence) == (32000, "Apache-2.0")
    assert [window.shape for window in inputs] == [(1, 160_000)] * 2
    assert np.allclose([(w.mean(), np.abs(w).max()) for w in inputs], (0, 0.25), atol=1e-6)


@pytest.mark.parametrize("name", ["birdnet,path=model.tflite", "model.tflite"])
def test_birdnet_gives_its_classifiers_input(name):
    pytest.importorskip("ai_edge_litert")
    write_litert_model("model.tflite", 144_000, "model/GLOBAL_AVG_POOL/Mean")
    embedder, waveform = load_embedder(name), generate_input(48000)
    assert "non-commercial" in embedder.licence
    restored = restore_embedder(*embedder.to_state(), "a file")
    assert np.allclose(
        restored.embed_waveform(waveform, 48000), compute_spectrum(waveform), atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "model_options"),
    [
        (",rate=16000", {}),
        ("", {"metadata": {"sample_rate": "16000"}, "shape": [8000]}),
        (", rate=16000,window=0.5,output=spectrum", {"shape": [1, 1, "n"], "outputs": ["a", "b"]}),
    ],
)
def test_model_file_averages_its_windows(options, model_options):
    embedder = load_embedder(write_onnx_model("model.onnx", **model_options) + options)
    waveform = generate_input(16000)
    assert np.allclose(
        embedder.embed_waveform(waveform, RATE), compute_spectrum(waveform), atol=1e-5
    )
    assert embedder.embed([waveform[:1], np.zeros(5)], RATE).shape == (2, 100)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fixed.onnx", "does not state its sample rate"),
        ("fixed.onnx,rate=fast", "rate=fast must be a positive number"),
        ("fixed.onnx,rate=16", "must be from 1,000"),
        ("fixed.onnx,rate=16000,window=2", r"shape \[1, 8000\]"),
        ("fixed.onnx,rate=16000,output=none", "no tensor none"),
        ("fixed.onnx,speed=2", "no option speed"),
        ("open.onnx,rate=16000", "several outputs"),
        ("open.onnx,rate=16000,output=a", "window=SECONDS"),
        ("open.onnx,rate=16000,output=a,window=0.011", "open.onnx"),
        ("text.onnx", "text.onnx is damaged"),
        ("missing.onnx", "no file missing.onnx"),
        ("clap,path=.", "no config.json in"),
        ("clap,window=7", "5 or 10"),
        ("birdnett", "one of auto, bundled, clap"),
    ],
)
def test_load_embedder_names_the_problem(name, message):
    write_onnx_model("fixed.onnx")
    write_onnx_model("open.onnx", [1, "n"], ["a", "b"])
    Path("text.onnx").write_text("not a model")
    with pytest.raises(InputError, match=message):
        load_embedder(name)


@pytest.mark.parametrize(
    ("name", "module"), [("clap", "onnxruntime"), ("birdnet", "ai_edge_litert")]
)
def test_load_embedder_refuses_before_downloading_without_a_runtime(name, module, monkeypatch):
    monkeypatch.setattr(dependencies, "find_spec", lambda found: None if found == module else True)
    with pytest.raises(InputError, match=f"needs {module}"):
        load_embedder(name)


def test_with_band_ignores_other_frequencies_and_slows_ultrasound():
    embedder = load_embedder(write_onnx_model("model.onnx") + ",rate=16000")
    whistle, chirp = generate_sound("whistle"), generate_sound("chirp")
    alone, mixed = embedder.with_band(Band(1800, 4000)).embed([chirp, chirp + whistle], RATE)
    assert alone @ mixed > 0.99 > alone @ embedder.embed_waveform(chirp + whistle, RATE) + 0.1
    slowed = embedder.with_band(Band(0, 80_000)).embed_waveform(
        resample(chirp, RATE, 2 * RATE), 20 * RATE
    )
    assert slowed @ embedder.embed_waveform(chirp, RATE) > 0.99


def test_embed_joins_repeated_encoders():
    model = write_onnx_model("model.onnx") + ",rate=16000"
    run_cli(
        "embed", write_examples("clips"), "--encoder=bundled", "--encoder", model, "--output=a.npz"
    )
    embeddings = np.load("a.npz")["embeddings"]
    assert embeddings.shape == (12, 1076)
    assert np.allclose(np.square(embeddings[:, :976]).sum(axis=1), 0.5, atol=1e-5)


def test_auto_uses_only_downloaded_encoders(tiny_clap, monkeypatch, caplog):
    directory = Path(tiny_clap[0].partition("=")[2])

    def find_file(repository, name, revision):
        return str(directory / name) if "clap" in repository else None

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", find_file)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *_, **__: pytest.fail("downloaded")
    )
    with pytest.raises(InputError, match="has the SHA-256"):
        load_embedder("auto")
    monkeypatch.setitem(downloads.CLAP_SOURCE.checksums, "model.safetensors", "")
    with caplog.at_level(logging.INFO, "audiofew"):
        assert load_embedder("auto").name == "bundled + clap"
    assert "whisper: It has not been downloaded" in caplog.text
    assert load_embedder(commercial=True).name == "clap"
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(InputError, match="No encoder for `commercial` use"):
        load_embedder(commercial=True)


def test_hub_source_downloads_its_pinned_revision(monkeypatch):
    def download(repository, name, revision):
        raise ConnectionError if revision == downloads.WHISPER_SOURCE.revision else KeyError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(InputError, match=r"openai/whisper-tiny .*\(ConnectionError\)"):
        load_embedder("whisper")


def test_archive_source_extracts_and_verifies_its_member(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE", str(tmp_path / "cache"))
    with zipfile.ZipFile("model.zip", "w") as archive:
        archive.writestr("model.tflite", b"weights")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url, checksum = (
                f"http://127.0.0.1:{server.server_port}",
                hashlib.sha256(b"weights").hexdigest(),
            )
            source = downloads.ArchiveSource(f"{url}/model.zip", "model.tflite", checksum, "a", 1)
            with pytest.raises(InputError, match=r"put its model\.tflite in"):
                replace(source, url=f"{url}/missing.zip").get_file()
            assert not source.is_downloaded()
            assert source.get_file().read_bytes() == b"weights"
        finally:
            server.shutdown()
    assert source.get_file() == source.path
    source.path.write_bytes(b"other")
    with pytest.raises(InputError, match="has the SHA-256"):
        source.get_file()
