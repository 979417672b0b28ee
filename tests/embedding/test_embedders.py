import dataclasses

import numpy as np
import pytest
from sounds import CLASSES, RATE, generate_sound

from audiofew import Chain, InputError
from audiofew.embedding import network as network_module
from audiofew.embedding.base import Band
from audiofew.embedding.loading import BUNDLED_ENCODER, load_embedder
from audiofew.utils.concurrency import map_in_threads

WAVEFORMS = [
    *(generate_sound(kind, 0, seconds) for kind in CLASSES for seconds in (0.1, 2)),
    np.ones(1, np.float32),
    np.zeros(500, np.float32),
]


@pytest.fixture(scope="module")
def embedder():
    return load_embedder()


def test_bundled_encoder_is_small_and_lists_its_training_classes():
    assert sum(path.stat().st_size for path in BUNDLED_ENCODER.parent.iterdir()) <= 10_000_000
    class_names = Chain.load(BUNDLED_ENCODER).trained_on["classes"]
    assert sum("imagined" not in name for name in class_names) == 50


def test_embed_returns_unit_vectors_that_are_independent_of_the_batch(embedder, monkeypatch):
    embeddings = embedder.embed(WAVEFORMS, RATE)
    assert embeddings.shape == (len(WAVEFORMS), embedder.dimension)
    assert np.allclose(np.linalg.norm(embeddings, axis=1), 1, atol=1e-5)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    rows = map_in_threads(lambda waveform: embedder.embed([waveform], RATE)[0], WAVEFORMS)
    assert np.array_equal(list(rows), embeddings)
    assert embedder.embed([], RATE).shape == (0, embedder.dimension)


@pytest.mark.parametrize("band", [Band(0, 8000), Band(500, 30_000)])
def test_onnx_and_torch_embedders_agree(embedder, band):
    pytest.importorskip("onnxruntime")
    torch_embedder = load_embedder(Chain.load(BUNDLED_ENCODER))
    assert dataclasses.asdict(torch_embedder.network.config) == dataclasses.asdict(
        embedder.network.config
    )
    expected = torch_embedder.with_band(band).embed(WAVEFORMS, 4 * RATE)
    assert np.allclose(embedder.with_band(band).embed(WAVEFORMS, 4 * RATE), expected, atol=1e-5)


def test_bundled_embedder_runs_on_torch_without_onnxruntime(embedder, monkeypatch):
    expected, find_spec = embedder.embed(WAVEFORMS, RATE), network_module.find_spec
    monkeypatch.setattr(network_module, "find_spec", lambda n: n != "onnxruntime" and find_spec(n))
    monkeypatch.delattr(network_module, "create_session")
    assert np.allclose(load_embedder().embed(WAVEFORMS, RATE), expected, atol=1e-5)


def test_load_embedder_says_when_an_encoder_needs_torch(trained_run, monkeypatch):
    monkeypatch.setattr(network_module, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"model\.safetensors: Its encoder needs torch"):
        load_embedder(trained_run)


def test_encode_in_passes_equals_one_pass(embedder):
    stride = embedder.network.config.stride
    shape = 1, embedder.mel.band_count, 2 * network_module.FRAMES_PER_PASS * stride + 50
    power = np.random.default_rng(0).random(shape, np.float32) ** 8
    expected = embedder.network._get_stages().encode(power)
    assert np.allclose(embedder.encode_frames(power), expected, atol=1e-4)


def test_pool_frames_pools_each_window_independently(embedder):
    embedder = embedder.with_band(Band(0, 16_000))
    power = embedder.compute_spectrogram(generate_sound("knock", seconds=4), 2 * RATE)
    frames = embedder.encode_frames(embedder.select_band(power))
    windows, peak_powers = [frames[..., :10], frames[..., 5:15]], np.array([[1, 1e-5], [1, 1]])
    together = embedder.pool_frames(np.concatenate(windows), peak_powers)
    assert np.allclose(together[1], embedder.pool_frames(windows[1], peak_powers[1:])[0], atol=1e-5)
    assert not np.allclose(together[0], together[1], atol=1e-2)
