import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, get_error_message, run_cli, run_process
from sounds import CLASSES, RATE, generate_sound, write_examples

from audiofew import Recognizer
from audiofew.export import stage_graphs

onnxruntime = pytest.importorskip("onnxruntime")


def test_export_matches_predict_on_two_subbands():
    examples = {
        "buzz": [generate_sound("buzz", take, rate=32000) for take in range(3)],
        "high": [generate_sound("chirp", take, 1.2, 8000) for take in range(3)],  # at 4x speed
    }
    recognizer = Recognizer.enroll(examples, sample_rate=32000)
    recognizer.save("a.safetensors")
    Path("a.examples.safetensors").unlink()
    run_cli("export", "a.safetensors", "--output=a.onnx")
    session = onnxruntime.InferenceSession("a.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["labels"]) == ["buzz", "high", "unknown"]
    assert metadata["sample_rate"] == "32000"
    assert "CC BY-NC" in metadata["licence"]
    assert str(ROOT).encode() not in Path("a.onnx").read_bytes()
    for waveform in (
        np.pad(generate_sound("chirp", 9, 1.2, 8000), 5000),
        generate_sound("buzz", 9, 12, 32000) + 0.1,
        np.zeros(99, np.float32),
        np.ones(1, np.float32),
    ):
        (actual,) = session.run(None, {"waveform": waveform})
        expected = recognizer.predictor.compute_probabilities([waveform], 32000)[0]
        assert np.allclose(actual, expected, atol=1e-3)
    Path("mine.onnx").write_text("mine")
    assert "--overwrite" in get_error_message("export", "a.safetensors", "--output=mine.onnx")


def test_recognizer_on_an_own_run_carries_its_graphs(trained_run, monkeypatch):
    enrolled = Recognizer.enroll(write_examples("ex"), encoder=trained_run)
    enrolled.save("a.safetensors")
    loaded = Recognizer.load("a.safetensors")
    waveforms = [generate_sound(kind, 20) for kind in CLASSES]
    assert [row.label for row in loaded.predict(waveforms, sample_rate=RATE)] == [*CLASSES]
    assert np.allclose(loaded.embed("ex"), enrolled.embed("ex"), atol=1e-4)
    assert "Synthetic" in loaded.licence
    assert b'"sources' not in Path("a.safetensors").read_bytes().replace(b"\\", b"")
    assert str(ROOT).encode() not in Path("a.safetensors").read_bytes()

    monkeypatch.delattr(stage_graphs, "export_graphs")  # the second export comes from the cache
    run_cli("enroll", "ex", "--encoder", trained_run, "--output=b.safetensors")
    assert Path("b.safetensors").read_bytes() == Path("a.safetensors").read_bytes()

    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    assert " torch\n" not in run_process("predict", "a.safetensors", "ex/buzz/0.wav").stderr


def test_recognizer_falls_back_on_torch_if_the_export_fails(trained_run, monkeypatch, caplog):
    monkeypatch.setenv("AUDIOFEW_CACHE", "empty_cache")
    monkeypatch.setattr(stage_graphs, "_export_stage", lambda *_: b"not a graph")
    Recognizer.enroll(write_examples("ex", takes=[0, 1]), encoder=trained_run).save("a.safetensors")
    assert "will need torch" in caplog.text
    assert Recognizer.load("a.safetensors").predict("ex/chirp/0.wav")[0].label == "chirp"
