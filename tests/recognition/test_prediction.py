import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import SHORT_RUN, TINY_DATA, get_error_message, run_cli, run_fit, run_process
from sounds import CLASSES, RATE, generate_sound, write_audio, write_examples

from audiofew import InputError, Recognizer
from audiofew.audio.reader import resample
from audiofew.datasets.synthetic import Synthetic
from audiofew.dsp.arrays import normalize_rows
from audiofew.recognition.classifier import OpenSetClassifier
from audiofew.recognition.supervised import SupervisedPredictor


def compute_probabilities(recognizer, waveform):
    return recognizer.predictor.compute_probabilities([waveform], RATE)[0]


def generate_tone(frequency, sample_rate, seconds=0.3):
    return 0.2 * np.sin(2 * np.pi * frequency * np.arange(int(seconds * sample_rate)) / sample_rate)


def test_predict_labels_the_classes_and_rejects_other_sounds(recognizer):
    noise = np.random.default_rng(0).normal(0, 0.1, RATE)
    sounds = [generate_sound(kind, 9) for kind in (*CLASSES, "knock")]
    rows = recognizer.predict([*sounds, noise, np.zeros(RATE)], sample_rate=RATE)
    assert [row.label for row in rows] == [*CLASSES, "unknown", "unknown", "unknown"]
    assert min(row.probability for row in rows[:3]) > 0.8
    assert max(row.probability for row in rows[3:]) < 0.3
    assert {row.nearest for row in rows} <= {*CLASSES}


@pytest.mark.parametrize("sample_rate", [8000, 44100])
def test_predict_rejects_a_constant_signal(recognizer, sample_rate):
    (row,) = recognizer.predict(np.full(sample_rate, 0.25), sample_rate=sample_rate)
    assert (row.label, row.probability) == ("unknown", 0)


def test_predict_is_independent_of_the_other_files(recognizer):
    paths = sorted(write_examples("new", [*CLASSES, "knock"], [7, 8]).rglob("*.wav"))
    assert recognizer.predict("new") == [recognizer.predict(path)[0] for path in paths]


def test_predict_is_invariant_to_level_offset_and_silence(recognizer):
    mixture = 0.5 * generate_sound("buzz", 9) + generate_sound("whistle", 9)  # not near certainty
    expected = compute_probabilities(recognizer, mixture)
    for variant in (np.pad(mixture / 10, (777, 9000)), mixture / 10 + 0.02):
        assert np.allclose(compute_probabilities(recognizer, variant), expected, atol=1e-3)


@pytest.mark.parametrize("kind", CLASSES)
def test_predict_is_robust_to_rate_format_and_phase(recognizer, kind):
    waveform = resample(generate_sound(kind, 9), RATE, 44100)
    write_audio("new/opposed.flac", np.stack([waveform, -waveform], axis=1), 44100)
    write_audio("new/lossy.mp3", waveform, 44100)
    write_audio("new/narrow.wav", resample(waveform, 44100, 8000), 8000)
    assert {row.label for row in recognizer.predict("new")} == {kind}


def test_predict_selects_a_channel(recognizer_path, capsys):
    write_audio("two.wav", np.stack([generate_sound(k, 9) for k in ("buzz", "chirp")], axis=1))
    for channel, kind in ((1, "buzz"), (2, "chirp")):
        run_cli("predict", recognizer_path, "two.wav", "--channel", channel, "--format=json")
        assert json.loads(capsys.readouterr().out)[0]["label"] == kind
    message = get_error_message("predict", recognizer_path, "two.wav", "--channel=3")
    assert "channels 1 to 2" in message
    assert "--channel" in message


def test_predict_accepts_the_usual_array_layouts(recognizer):
    waveform = generate_sound("chirp", 9)
    stereo, integers = np.stack([waveform, waveform]), (waveform * 32767).astype(np.int16)
    arrays = [stereo, stereo.T, torch.tensor(waveform), integers, (waveform, RATE)]
    assert [row.label for row in recognizer.predict(arrays, sample_rate=RATE)] == ["chirp"] * 5
    for invalid, expected in (
        (waveform, "sample_rate"),
        ((waveform * np.nan, RATE), "finite"),
        ((waveform[:0], RATE), "empty"),
    ):
        with pytest.raises(InputError, match=expected):
            recognizer.predict(invalid)


def test_predict_omits_only_the_rows_of_unusable_files(recognizer_path):
    write_examples("new", ["buzz"], [7, 8])
    Path("new/broken.wav").write_text("no audio")
    message = get_error_message(
        "predict", recognizer_path, "new", "missing.wav", "--output=out.csv"
    )
    assert all(part in message for part in ("2 of 4", "broken.wav", "missing.wav"))
    header, *rows = Path("out.csv").read_text().splitlines()
    assert header == "file,label,probability,nearest"
    assert [row.split(",")[1] for row in rows] == ["buzz"] * 2


def test_predict_reads_a_truncated_file_and_warns(recognizer, caplog):
    path = write_audio("a.wav", generate_sound("buzz", 9, seconds=2))
    path.write_bytes(path.read_bytes()[:30_000])
    assert recognizer.predict(path)[0].label == "buzz"
    assert "a.wav: " in caplog.text


@pytest.mark.parametrize(
    ("command", "name"), [("predict", "out.csv"), ("predict", "out.json"), ("explain", "out.png")]
)
def test_output_replaces_only_an_unchanged_earlier_output(recognizer_path, command, name):
    arguments = (
        command,
        recognizer_path,
        write_audio("a.wav", generate_sound("buzz")),
        "--output",
        name,
    )
    for _ in range(2):
        run_cli(*arguments)
    edited = Path(name).read_bytes() + b" "
    Path(name).write_bytes(edited)
    assert "--overwrite" in get_error_message(*arguments)
    assert Path(name).read_bytes() == edited
    run_cli(*arguments, "--overwrite")
    assert Path(name).read_bytes() == edited[:-1]


def test_predict_escapes_a_label_that_looks_like_a_formula():
    Recognizer.enroll({"=1+1": generate_sound("buzz")}, sample_rate=RATE).save("a.safetensors")
    clip = write_audio("@a.wav", generate_sound("buzz"))
    run_cli("predict", "a.safetensors", clip, "--output=out.csv")
    file, label, _, nearest = Path("out.csv").read_text().splitlines()[1].split(",")
    assert (file, label, nearest) == ("'@a.wav", "'=1+1", "'=1+1")


@pytest.mark.parametrize(
    ("sample_rate", "frequencies"), [(48_000, (11_000, 19_000)), (256_000, (40_000, 95_000))]
)
@pytest.mark.parametrize("level", [1, 0.05])
def test_predict_separates_classes_that_differ_only_above_8_khz(sample_rate, frequencies, level):
    def generate_clip(frequency, take):
        tone = generate_tone(frequency * (1 + take / 500), sample_rate)
        return generate_sound("buzz", take, 0.3, sample_rate) + level * tone

    examples = {str(f): [generate_clip(f, take) for take in range(3)] for f in frequencies}
    recognizer = Recognizer.enroll(examples, sample_rate=sample_rate)
    rows = recognizer.predict([generate_clip(f, 4) for f in frequencies], sample_rate=sample_rate)
    assert [row.label for row in rows] == list(examples)
    with pytest.raises(InputError, match="nothing above 8,000 Hz"):
        recognizer.predict(generate_sound("buzz"), sample_rate=RATE)


def test_predict_at_a_lower_rate_uses_the_classes_that_it_holds(capsys):
    for take in range(3):
        for kind in ("buzz", "knock"):  # a knock is broadband
            write_audio(f"ex/{kind}/{take}.wav", generate_sound(kind, take, rate=44100), 44100)
        tone = generate_tone(15_000 + 50 * take, 44100) * np.hanning(int(0.3 * 44100))
        write_audio(f"ex/squeak/{take}.wav", tone, 44100)
    Recognizer.enroll("ex").save("a.safetensors")
    Path("a.examples.safetensors").unlink()
    for kind in ("buzz", "knock"):
        waveform = resample(generate_sound(kind, 9, rate=44100), 44100, 22050)
        write_audio(f"new/{kind}.wav", waveform, 22050)
    run_cli("predict", "a.safetensors", "new", "--format=json")
    output = capsys.readouterr()
    assert [row["label"] for row in json.loads(output.out)] == ["buzz", "knock"]
    assert output.err.count("among the others: squeak.") == 1


def test_band_excludes_subbands_that_hold_only_noise():
    noise = np.random.default_rng(0).normal(0, 0.02, int(0.6 * 48000))
    examples = {
        k: [generate_sound(k, take, rate=48000) + noise for take in range(3)] for k in CLASSES
    }
    assert Recognizer.enroll(examples, sample_rate=48000).enrollment.band.high == 8000


def test_classifier_is_not_overconfident_with_one_example_per_class():
    """Two classes lie close together, which one example of each cannot reveal."""
    rng, confidences, outcomes = np.random.default_rng(0), [], []
    labels = np.arange(5).repeat(20)
    for _ in range(40):
        centers = rng.normal(size=(5, 24))
        centers[1] = 0.8 * centers[0] + 0.6 * centers[1]
        vectors = normalize_rows(centers[labels] + rng.normal(size=(100, 24))).astype(np.float32)
        is_query = np.arange(100) % 20 > 0
        classifier = OpenSetClassifier.fit(vectors[~is_query], labels[~is_query], 5)
        probabilities = classifier.compute_probabilities(vectors[is_query])[:, :-1]
        confidences += probabilities.max(axis=1).tolist()
        outcomes += (probabilities.argmax(axis=1) == labels[is_query]).tolist()
    is_confident = np.array(confidences) > 0.7
    expected = np.mean(confidences, where=is_confident)
    assert np.mean(outcomes, where=is_confident) == pytest.approx(expected, abs=0.04)


def test_supervised_run_predicts_as_it_was_tested_and_rejects_other_sounds():
    encoder = "--model.encoder=ProtoCNN", "--model.encoder.channels=[8,8,16]"
    model = "--model=Supervised", "--model.features=LogMel", *encoder
    results = run_fit(*model, *TINY_DATA, *SHORT_RUN, "--trainer.max_epochs=5")
    rows = [row for row in Synthetic(None, 15, 8, 0.5).manifest() if row.fold == 1]
    recognizer = Recognizer.load("run")
    predictions = recognizer.predict([row.path for row in rows])
    is_correct = [p.nearest == row.label for p, row in zip(predictions, rows, strict=True)]
    assert np.mean(is_correct) == pytest.approx(results["test"]["top1"]["accuracy"])
    assert recognizer.predict(np.full(RATE, 0.1), sample_rate=RATE)[0].label == "unknown"
    assert "only predict" in get_error_message("detect", "run", rows[0].path)


@pytest.mark.parametrize("has_references", [True, False])
def test_supervised_predictor_rejects_an_embedding_unlike_the_classes(has_references):
    rng, labels = np.random.default_rng(0), np.arange(4).repeat(10)
    centers = np.eye(5, 32, dtype=np.float32)
    embeddings = centers[labels] + rng.normal(0, 0.05, (40, 32)).astype(np.float32)
    references = {"embeddings": embeddings, "labels": labels} if has_references else {}
    queries = iter(centers)

    def classify(waveform, sample_rate):
        embedding = next(queries)
        return embedding, 10 * embedding[:4]

    predictor = SupervisedPredictor(list("abcd"), "", classify, references)
    probabilities = predictor.compute_probabilities([generate_sound("buzz")] * 5, RATE)
    assert probabilities.argmax(axis=1).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("command", ["enroll", "predict"])
def test_commands_import_no_training_library(recognizer_path, monkeypatch, command):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    examples = write_examples("ex", ["buzz"], [0, 1])
    arguments = (
        (examples, "--output=a.safetensors") if command == "enroll" else (recognizer_path, examples)
    )
    imports = run_process(command, *arguments).stderr
    assert "audiofew.recognizer" in imports
    libraries = "torch", "pytorch_lightning", "numba", "pandas", "scipy", "matplotlib"
    assert [name for name in libraries if f" {name}\n" in imports] == []


def test_explain_writes_a_png(recognizer_path, capsys):
    clip = write_audio("$a_$ 鳥.wav", generate_sound("chirp", 9))
    run_cli("explain", recognizer_path, clip, "--output=why.png")
    assert "chirp" in capsys.readouterr().out
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")


def test_embed_writes_the_usable_files_and_their_embeddings(recognizer):
    paths = sorted(write_examples("new", ["buzz", "chirp"], [7, 8]).rglob("*.wav"))
    expected = recognizer.embed("new")
    Path("new/buzz/broken.wav").write_text("no audio")
    assert "1 of 5" in get_error_message("embed", "new", "--output=out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["files"].tolist() == list(map(str, paths))
        assert np.array_equal(arrays["embeddings"], expected)
    assert expected[0] @ expected[1] > 0.8 > expected[0] @ expected[2]
    with pytest.raises(InputError, match=r"broken\.wav"):
        recognizer.embed("new")


def test_embed_takes_a_band():
    clip = write_audio("a.wav", generate_tone(20_000, 48000), 48000)
    run_cli("embed", clip, "--band", 0, 24000, "--output=out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["embeddings"].shape == (1, 3 * 976)
    assert "--band (5, 1)" in get_error_message("embed", clip, "--band", 5, 1, "--output=out.npz")
