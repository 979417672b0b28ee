"""Opens recognizers as each release wrote them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, run_cli
from sounds import CLASSES, RATE, generate_sound

from audiofew import Recognizer
from audiofew.audio.reader import resample
from audiofew.embedding.loading import BUNDLED_ENCODER
from audiofew.recognition.excerpt_selection import select_excerpts
from audiofew.utils.tensor_file import open_tensor_file, write_tensor_file

FORMAT_1, FORMAT_2 = (ROOT / f"tests/formats/{number}/recognizer.safetensors" for number in (1, 2))
QUERIES = [generate_sound(kind, 9) for kind in (*CLASSES, "knock")]
QUERIES[-1] -= QUERIES[-1].mean()  # the release did not remove a DC offset
LABELS = [*CLASSES, "unknown"]
RELEASED_PROBABILITIES = {
    16000: [0.975, 0.9599, 0.9008, 0.2622],
    12000: [0.9771, 0.9647, 0.8924, 0.1114],
}


def predict_queries(recognizer, sample_rate=RATE):
    waveforms = [resample(waveform, RATE, sample_rate) for waveform in QUERIES]
    return recognizer.predict(waveforms, sample_rate=sample_rate)


@pytest.mark.parametrize(("sample_rate", "expected"), RELEASED_PROBABILITIES.items())
def test_format_1_predicts_as_released(sample_rate, expected):
    rows = predict_queries(Recognizer.load(FORMAT_1), sample_rate)
    assert [row.label for row in rows] == LABELS
    assert [row.probability for row in rows] == pytest.approx(expected, abs=1e-3)


def test_format_1_examples_embed_as_they_did():
    recognizer = Recognizer.load(FORMAT_1)
    embedder = recognizer.embedder
    embeddings = embedder.embed_spectrograms(
        [e.get_power(embedder.mel) for e in recognizer.examples]
    )
    assert np.allclose(embeddings, recognizer.enrollment.embeddings, atol=1e-4)


def test_format_1_excerpts_sound_like_their_classes():
    recognizer = Recognizer.load(FORMAT_1)
    excerpts = select_excerpts(recognizer.examples, recognizer.embedder.mel)[:-1]
    rows = recognizer.predict([(excerpt.waveform, excerpt.sample_rate) for excerpt in excerpts])
    assert [row.label for row in rows] == [excerpt.label for excerpt in excerpts]
    assert {excerpt.mark for excerpt in excerpts} == {None}


def test_update_migrates_format_1():
    shutil.copy(FORMAT_1, "a.safetensors")
    run_cli("update", "a.safetensors", "--remove=background")
    with open_tensor_file(Path("a.safetensors")) as (header, arrays):
        assert header["recognizer"]["format"] == 2
        assert "sources" not in header["trained_on"]
        assert "recognizer/0" not in arrays
    migrated, expected = (
        Recognizer.load("a.safetensors"),
        Recognizer.load(FORMAT_1).remove("background"),
    )
    assert np.array_equal(migrated.enrollment.embeddings, expected.enrollment.embeddings)
    assert [row.label for row in predict_queries(migrated)][:3] == [*CLASSES]
    assert [example.name for example in migrated.examples] == [e.name for e in expected.examples]
    migrated.add({"knock": generate_sound("knock")}, sample_rate=RATE)
    assert [row.label for row in predict_queries(migrated)] == [*CLASSES, "knock"]


def test_format_1_on_the_bundled_encoder_uses_the_bundled_graphs(recognizer):
    examples = recognizer.examples
    for example in examples:
        example.get_power(recognizer.embedder.mel)
    bounds = {"top": 8000, "low": None, "high": None}
    records = [{"name": e.name, "label": e.label, "seconds": e.seconds} | bounds for e in examples]
    with open_tensor_file(BUNDLED_ENCODER) as (header, arrays):
        header["recognizer"] = {"format": 1, "band": [0, 8000, 2000], "given_band": None}
        header["recognizer"]["examples"] = records
        arrays["recognizer/embeddings"] = recognizer.enrollment.embeddings
        arrays |= {f"recognizer/{i}": example.power_root for i, example in enumerate(examples)}
    write_tensor_file(Path("a.safetensors"), header, arrays)
    loaded = Recognizer.load("a.safetensors")
    assert loaded.embedder.network.graphs
    assert predict_queries(loaded) == predict_queries(recognizer)


def test_format_2_predicts_and_updates():
    recognizer = Recognizer.load(FORMAT_2)
    for sample_rate in (RATE, 11025):
        assert [row.label for row in predict_queries(recognizer, sample_rate)][:3] == [*CLASSES]
    embedder = recognizer.embedder
    embeddings = embedder.embed_spectrograms(
        [e.get_power(embedder.mel) for e in recognizer.examples]
    )
    assert np.allclose(embeddings, recognizer.enrollment.embeddings, atol=1e-3)
    assert [check.label for check in recognizer.detection_model.self_checks] == [*CLASSES]
    assert recognizer.remove("buzz").classes == ["chirp", "whistle"]
