from pathlib import Path

import numpy as np
import pytest
from helpers import get_error_message, run_cli
from sounds import CLASSES, RATE, generate_recording, generate_sound, write_audio, write_examples
from tiny_encoders import FRAME_SIZE, write_clap, write_onnx_model

from audiofew import InputError, Recognizer
from audiofew.audio.reader import resample
from audiofew.dsp.arrays import normalize_rows
from audiofew.embedding import loading
from audiofew.embedding.clap_embedder import ClapEmbedder
from audiofew.index.sound_index import SoundIndex
from audiofew.recognition import combining
from audiofew.recognition.classifier_config import CHAIN_CONFIG
from audiofew.recognition.comparison import EncoderComparison
from audiofew.recognition.evaluation import cross_validate
from audiofew.recognition.examples import Example
from audiofew.recognition.weighting import fit_weights

pytest.importorskip("onnxruntime")

PATH = "a.safetensors"


@pytest.fixture
def spectrum():
    return write_onnx_model("spectrum.onnx") + ",rate=16000,licence=MIT"


@pytest.fixture
def useless():
    """An encoder whose embedding is the same for every sound."""
    return write_onnx_model("useless.onnx", filters=np.ones((FRAME_SIZE, 4), "f4")) + ",rate=16000"


@pytest.fixture(scope="module")
def clap_name(tmp_path_factory):
    write_clap(directory := tmp_path_factory.mktemp("clap"))
    return f"clap,path={directory}"


@pytest.fixture
def _aligned_text(monkeypatch):
    """Map a kind's name to the projection of such a sound, as a trained CLAP would."""

    def embed_text(embedder, texts):
        embeddings = embedder.embed([generate_sound(kind, 20) for kind in CLASSES], RATE)
        vectors = embeddings - embeddings.mean(axis=0)
        vectors[:, :32] = 0
        return normalize_rows(vectors[[CLASSES.index(text) for text in texts]])

    monkeypatch.setattr(ClapEmbedder, "embed_text", embed_text)


def predict_kinds(recognizer, kinds=CLASSES):
    return recognizer.predict([generate_sound(kind, 9) for kind in kinds], sample_rate=RATE)


def generate_part(labels, noise, seed):
    rng = np.random.default_rng(seed)
    return normalize_rows(
        rng.normal(size=(9, 50))[labels] + rng.normal(0, noise, (len(labels), 50))
    )


def test_fit_weights_follows_separation():
    labels = np.arange(20) % 4
    parts = [generate_part(labels, noise, seed) for seed, noise in enumerate((0.7, 0.8, 5))]
    weights = fit_weights(parts, labels, 4, [1, 1, 1])
    assert weights[0] > weights[1] > weights[2] == 0
    assert weights.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("labels", "class_count"), [([0, 1, 2], 3), ([0, 0, 0], 1), ([0, 1, 1], 1)]
)
def test_fit_weights_keeps_priors_without_evidence(labels, class_count):
    parts = [generate_part(np.array(labels), 1, seed) for seed in range(2)]
    assert fit_weights(parts, np.array(labels), class_count, [3, 1]).tolist() == [0.75, 0.25]


def test_cross_validate_does_not_count_the_choice_of_encoder():
    labels, names, accuracies = np.arange(10) % 2, list("abcdefghijkl"), []
    examples = [
        Example(str(i), str(y), str(i), RATE, i + 1, None, source=str(i))
        for i, y in enumerate(labels)
    ]
    for seed in range(5):
        parts = list(normalize_rows(np.random.default_rng(seed).normal(size=(12, 10, 4))))
        comparison = EncoderComparison(
            names, parts, [CHAIN_CONFIG] * 12, [1] * 12, labels, 2, np.arange(10)
        )
        result = cross_validate(examples, comparison, ())
        accuracies.append((result.nearest_accuracy, max(a for a, _ in result.encoders.values())))
    combined, best_in_hindsight = np.mean(accuracies, axis=0)
    assert combined < 0.6 < best_in_hindsight


def test_enroll_drops_a_useless_encoder_and_says_so(spectrum, useless, capsys):
    options = ["--encoder", spectrum, "--encoder", useless, "--encoder", spectrum + ",window=0.5"]
    run_cli("enroll", write_examples("examples"), *options, "--output", PATH)
    output = capsys.readouterr().out
    assert "add nothing here: useless.onnx" in output
    assert "spectrum.onnx: MIT" in output
    run_cli("evaluate", "examples", *options)
    assert "dropped" in capsys.readouterr().out
    for model_path in Path().glob("*.onnx"):
        model_path.unlink()
    recognizer = Recognizer.load(PATH)
    assert [encoder.dimension for encoder in recognizer.encoders] == [100, 100]
    assert [row.label for row in predict_kinds(recognizer)] == [*CLASSES]
    assert recognizer.embed(generate_sound("buzz"), sample_rate=RATE).shape == (1, 200)
    assert recognizer.explain("examples/buzz/0.wav")[0].label == "buzz"
    assert "mel features" in get_error_message("export", PATH, "--output=a.onnx")


def test_enroll_equals_the_default_if_only_the_bundled_encoder_remains(recognizer, useless):
    chosen = Recognizer.enroll(write_examples("examples"), encoder=[useless, "bundled"])
    assert chosen.encoder_weights == {"useless.onnx": 0, "bundled": 1}
    assert predict_kinds(chosen) == predict_kinds(recognizer)


def test_detection_keeps_the_fast_encoder_without_weight(spectrum, monkeypatch):
    monkeypatch.setattr(combining, "fit_weights", lambda *_: np.array([0.0, 1.0]))
    Recognizer.enroll(write_examples("examples", CLASSES[1:]), encoder=["bundled", spectrum]).save(
        PATH
    )
    recognizer = Recognizer.load(PATH)
    assert (recognizer.embedder.dimension, recognizer.detection_embedder.dimension) == (100, 976)
    assert "non-commercial" in recognizer.licence


def test_add_refits_the_weights(spectrum):
    encoder = ["bundled", spectrum]
    Recognizer.enroll(write_examples("first", CLASSES[:1]), encoder=encoder).save(PATH)
    updated = Recognizer.load(PATH)
    assert list(updated.encoder_weights.values()) == [0.5, 0.5]
    updated.add(write_examples("more", CLASSES[1:]))
    expected = Recognizer.enroll(write_examples("all"), encoder=encoder)
    assert updated.encoder_weights == pytest.approx(expected.encoder_weights, abs=1e-4)
    assert np.allclose(updated.enrollment.embeddings, expected.enrollment.embeddings, atol=1e-4)


def test_predict_allows_for_a_lower_sample_rate(spectrum, caplog):
    Recognizer.enroll(write_examples("examples"), encoder=spectrum).save(PATH)
    clip = resample(generate_sound("chirp", 9), RATE, 8000), 8000
    assert Recognizer.load(PATH).predict(clip)[0].label == "chirp"
    Path("a.examples.safetensors").unlink()
    assert Recognizer.load(PATH).predict(clip)[0].nearest == "chirp"
    assert "Without the examples file" in caplog.text


def test_commercial_recognizer_never_loads_the_bundled_encoder(spectrum, useless, monkeypatch):
    examples = write_examples("examples", CLASSES[1:])
    for name, licence in [("bundled", "non-commercial"), (useless, "not stated")]:
        message = get_error_message(
            "enroll", examples, "--commercial", "--encoder", name, "--output", PATH
        )
        assert "with --commercial" in message
        assert licence in message
    monkeypatch.setattr(loading, "load_bundled_network", lambda: pytest.fail("it was loaded"))
    Recognizer.enroll(examples, encoder=spectrum, commercial=True).save(PATH)
    recognizer = Recognizer.load(PATH)
    assert recognizer.licence == "spectrum.onnx: MIT"
    events = recognizer.detect(generate_recording([(2, "chirp")], seconds=5), sample_rate=RATE)
    assert [(event.label, round(event.start)) for event in events] == [("chirp", 2)]
    assert recognizer.add(write_examples("more", ["buzz"])).licence == "spectrum.onnx: MIT"


@pytest.mark.usefixtures("_aligned_text")
def test_text_alone_predicts_and_segments_but_refuses_to_detect(clap_name):
    texts = [f"--text={kind}={kind}" for kind in CLASSES]
    run_cli("enroll", *texts, "--encoder", clap_name, "--output", PATH)
    recognizer = Recognizer.load(PATH)
    assert [row.label for row in predict_kinds(recognizer)] == [*CLASSES]
    recording = np.tile(generate_sound("chirp"), 10), RATE
    assert [event.label for event in recognizer.detect(recording, exclusive=True)] == ["chirp"]
    with pytest.raises(InputError, match="no examples to fit a detector"):
        recognizer.detect(recording)
    assert recognizer.remove("Buzz").classes == ["chirp", "whistle"]


@pytest.mark.usefixtures("_aligned_text")
def test_text_combines_with_examples(clap_name):
    recognizer = Recognizer.enroll(
        write_examples("examples", ["buzz", "whistle"]),
        text={"chirp": "chirp", "BUZZ": ["buzz"]},
        encoder=["bundled", clap_name],
    )
    assert recognizer.encoder_weights["clap"] >= 0.2
    assert [row.label for row in predict_kinds(recognizer)] == [*CLASSES]
    assert recognizer.remove("buzz").classes == ["chirp", "whistle"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--text=dog=a dog", "--encoder=bundled"], "--text needs --encoder clap"),
        (["--text=unknown=a dog"], "No class can be called"),
    ],
)
def test_enroll_refuses_unusable_text(options, message):
    assert message in get_error_message("enroll", *options, "--output", PATH)


def test_index_serves_a_recognizer_that_shares_an_encoder(spectrum):
    write_audio("archive/a.wav", generate_recording([(2, "chirp")], seconds=6))
    index = SoundIndex.build("archive", "index", encoder=spectrum, commercial=True)
    recognizer = Recognizer.enroll(
        write_examples("examples", ["chirp"]), encoder=["bundled", spectrum]
    )
    assert index.search_recognizer(recognizer)[0].start == pytest.approx(2, abs=0.2)
    run_cli("index", "archive", "--output=other")
    assert "non-commercial" in get_error_message(
        "index", "archive", "--output=other", "--commercial"
    )
