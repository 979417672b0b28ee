import json
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli
from scipy import stats
from sounds import RATE, generate_sound, write_audio, write_examples

from audiofew import InputError, Recognizer
from audiofew.dsp.arrays import normalize_rows
from audiofew.recognition.one_class import AnomalyModel, compute_student_quantile


@pytest.mark.parametrize("degrees_of_freedom", [2, 9, 400])
def test_student_quantile_matches_scipy(degrees_of_freedom):
    expected = stats.t.ppf(0.99, degrees_of_freedom)
    assert compute_student_quantile(0.99, degrees_of_freedom) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("recording_count", "clip_count"), [(8, 1), (60, 1), (8, 5)])
@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_anomaly_model_meets_its_rate_on_new_recordings(recording_count, clip_count, rate):
    rng, alarms = np.random.default_rng(0), []

    def draw_clips(count):
        recordings = 1 + rng.normal(size=(count, 40)) * rng.uniform(0.3, 0.7, (count, 1))
        clips = recordings.repeat(clip_count, axis=0)
        return normalize_rows(clips + rng.normal(0, 0.1, clips.shape))

    for _ in range(60):
        groups = np.arange(recording_count).repeat(clip_count)
        model = AnomalyModel.fit(draw_clips(recording_count), groups, rate)
        alarms.append(np.mean(model.compute_scores(draw_clips(100)) > 1))
    assert rate / 2 < np.mean(alarms) < 2 * rate


def test_predict_gives_anomaly_scores_for_one_class(capsys):
    write_examples("normal", ["buzz"], range(8))
    run_cli("enroll", "normal", "--false_alarm_rate=0.01", "--output=a.safetensors")
    assert "false alarm rate of about 1%" in capsys.readouterr().out
    healthy = generate_sound("buzz", 9)
    for index, clip in enumerate([healthy, healthy + generate_sound("knock") / 3, 0 * healthy]):
        write_audio(f"new/{index}.wav", clip)
    run_cli("predict", "a.safetensors", "new", "--format=json")
    rows = json.loads(capsys.readouterr().out)
    assert [row["label"] for row in rows] == ["buzz", "unknown", "unknown"]
    assert rows[0]["anomaly"] < 1 < rows[1]["anomaly"] <= rows[2]["anomaly"]
    updated = Recognizer.load("a.safetensors").add(write_examples("more", ["chirp"]))
    assert updated.predict("new/0.wav")[0].anomaly is None


def test_stated_sources_outlast_an_update():
    write_examples("clips", ["buzz"], range(6))
    rows = [f"clips/buzz/{take}.wav,buzz,motor{take // 2}" for take in range(6)]
    Path("clips.csv").write_text("\n".join(["path,label,source", *rows]))
    Recognizer.enroll("clips.csv").save("a.safetensors")
    updated = Recognizer.load("a.safetensors").add({"buzz": (generate_sound("buzz", 7), RATE)})
    assert sorted(np.bincount(updated.enrollment.recordings)) == [1, 2, 2, 2]


@pytest.mark.parametrize(
    ("kinds", "take_count", "rate", "message"),
    [
        (["buzz"], 3, 5, "a share from"),
        (["buzz"], 2, 0.1, "at least 3 examples"),
        (["buzz", "chirp"], 3, 0.1, "a single class"),
    ],
)
def test_enroll_refuses_a_rate_that_it_cannot_meet(kinds, take_count, rate, message):
    with pytest.raises(InputError, match=message):
        Recognizer.enroll(write_examples("clips", kinds, range(take_count)), false_alarm_rate=rate)


def test_predict_applies_threshold(recognizer):
    clip = generate_sound("knock"), RATE
    (row,) = recognizer.predict(clip, threshold=0)
    assert row.label == row.nearest != recognizer.predict(clip)[0].label
    mixture = generate_sound("buzz") + generate_sound("chirp"), RATE
    (row,) = recognizer.predict(mixture)
    assert recognizer.predict(mixture, threshold=row.probability)[0].label == row.nearest
    assert recognizer.predict(mixture, threshold=row.probability + 1e-4)[0].label == "unknown"
    with pytest.raises(InputError, match="threshold=50"):
        recognizer.predict(clip, threshold=50)
