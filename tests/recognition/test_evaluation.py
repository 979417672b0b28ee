import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli
from scipy.stats import binomtest
from sounds import CLASSES, RATE, generate_sound, write_audio, write_examples

from audiofew import Chain, Recognizer
from audiofew.datasets.synthetic import generate_clip
from audiofew.embedding.loading import BUNDLED_ENCODER
from audiofew.recognition.evaluation import Evaluation


def test_evaluate_names_mislabelled_and_duplicated_examples(capsys):
    for label in range(3):
        for take in range(6):
            write_audio(f"ex/{label}/{take}.wav", generate_clip(label, take, 1))
    write_examples("ex", ["buzz"])
    write_audio("ex/1/wrong.wav", generate_sound("buzz", 9, 0.9))
    write_audio("ex/2/copy.flac", generate_clip(2, 3, 1) / 2)
    run_cli("evaluate", "ex")
    output = capsys.readouterr().out
    assert "1/wrong.wav sounds like buzz" in output
    assert "2/3.wav and 2/copy.flac" in output
    assert all(
        part in output for part in ("95% interval", "true \\ predicted", "Twice the examples")
    )


def test_evaluate_keeps_pieces_of_one_recording_in_one_fold():
    """The labels are arbitrary, so only a piece of the same recording could predict one."""
    rows = ["path,label,start,end"]
    for number in range(12):
        write_audio(f"{number}.wav", generate_clip(number, 0, 3))
        rows += [
            f"{number}.wav,{number % 2},{start},{start + 0.8 + start / 4}"
            for start in (0.8, 1, 1.2)
        ]
    Path("pieces.csv").write_text("\n".join(rows))
    result = Recognizer.evaluate("pieces.csv")
    assert (result.recordings, result.confusion.sum()) == (12, 36)
    assert result.nearest_accuracy < 0.8
    low, high = result.interval
    assert low <= result.accuracy <= high
    assert high - low > 0.2


def test_evaluate_reports_an_inconclusive_result(capsys):
    run_cli("evaluate", write_examples("ex", CLASSES, [0]))
    output = capsys.readouterr().out
    assert "too little to tell" in output
    assert "Accuracy" not in output
    assert Recognizer.evaluate(
        {"buzz": [generate_sound("buzz"), generate_sound("buzz", 1, 1)]}, sample_rate=RATE
    ).is_inconclusive


def test_evaluate_warns_about_the_encoders_training_clips(capsys):
    source = next(
        s for s in Chain.load(BUNDLED_ENCODER).trained_on["sources"] if s.startswith("freesound:")
    )
    shutil.move(
        write_examples("ex") / "buzz/0.wav", f"ex/buzz/1-{source.partition(':')[2]}-A-0.wav"
    )
    run_cli("evaluate", "ex")
    assert capsys.readouterr().out.startswith("This is no benchmark")


@pytest.mark.parametrize("correct_count", [0, 13, 20])
def test_interval_is_wilsons(correct_count):
    confusion = np.array([[correct_count, 20 - correct_count]])
    evaluation = Evaluation(["a"], confusion, 20, [], 1.0, {}, [], [])
    expected = binomtest(correct_count, 20).proportion_ci(method="wilson")
    assert evaluation.interval == pytest.approx(tuple(expected), abs=1e-6)
