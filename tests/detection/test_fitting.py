import copy

import numpy as np
import pytest
from scenes import count_events, enroll_marks, generate_calls, generate_sweep
from sounds import RATE, generate_recording, generate_sound

from audiofew import Recognizer
from audiofew.annotations import Event
from audiofew.detection.detector import Detector
from audiofew.detection.examples import locate_example
from audiofew.detection.fitting import fit_detection_model
from audiofew.detection.model import DetectionModel
from audiofew.recognition.excerpts import Excerpt

SIMILAR_SWEEP = 3300, 5000, 4000


def get_max_probability(recognizer, waveform):
    events = recognizer.detect((waveform, RATE), threshold=0.05)
    return max((event.probability for event in events), default=0)


def test_fit_does_not_learn_to_miss_unmarked_calls():
    waveform, calls = generate_calls(range(1, 30), 31)
    recognizer = enroll_marks(waveform, calls[2::6])
    assert count_events(recognizer.detect((waveform, RATE)), calls) == (29, 0, 0)


def test_fit_learns_from_other_sounds_between_marks():
    waveform, calls = generate_calls(range(1, 16, 3), 17)
    others = generate_calls(range(2, 14, 3), 17, (5000, 3000), seed=1)[0]
    query = generate_calls([3], 8, (5000, 3000), seed=2)[0]
    without = get_max_probability(enroll_marks(waveform, calls), query)
    assert get_max_probability(enroll_marks(waveform + others, calls), query) <= min(without, 0.2)


@pytest.mark.parametrize("source", ["background", "rejected"])
def test_fit_learns_from_negatives(source):
    waveform, calls = generate_calls([1, 4, 7], 9)
    similar, false_calls = generate_calls([1, 4, 7], 9, SIMILAR_SWEEP, seed=1)
    query = generate_calls([3], 8, SIMILAR_SWEEP, seed=2)[0]
    recognizer = enroll_marks(waveform, calls)
    assert get_max_probability(recognizer, query) > 0.5
    if source == "background":
        recognizer.add(background=(similar, RATE))
    else:
        recognizer.add((similar, RATE), rejected=false_calls)
    assert get_max_probability(recognizer, query) < 0.5
    assert get_max_probability(recognizer, generate_calls([3], 8, seed=3)[0]) > 0.5


def test_fit_ignores_sound_outside_marked_bounds():
    starts = 1, 5, 9, 13, 17
    waveform = generate_recording([(start, "chirp") for start in starts])
    waveform[: 7 * RATE] += 2 * generate_sound("whistle", 0, 7)
    marks = [Event("", start, start + 0.6, "bird", low=1900, high=3800) for start in starts]
    detected = enroll_marks(waveform, marks[:2]).detect((waveform, RATE))
    assert count_events(detected, marks) == (5, 0, 0)


def test_fit_works_without_embedder():
    waveform, calls = generate_calls(range(1, 20, 2), 21)
    excerpts = [Excerpt("call", waveform, RATE, mark=call[1:3]) for call in calls[:4]]
    model = DetectionModel.from_state(*fit_detection_model(excerpts, None).to_state())
    assert count_events(Detector(model, RATE, None).flush(waveform), calls) == (10, 0, 0)


def test_self_check_recovers_consistent_examples():
    (check,) = enroll_marks(*generate_calls([1, 3, 5, 7], 9)).detection_model.self_checks
    assert check == ("call", 4, 4, "")


def test_self_check_is_skipped_for_one_example():
    (check,) = enroll_marks(*generate_calls([2], 5)).detection_model.self_checks
    assert check == ("call", 1, None, "")


def test_self_check_explains_marks_without_sound():
    waveform, calls = generate_calls([1, 4, 7], 10)
    late_marks = [call._replace(start=call.start + 1, end=call.end + 1) for call in calls]
    (check,) = enroll_marks(waveform, late_marks).detection_model.self_checks
    assert "3 of 3 marks do not stand out" in check.problem


def test_self_check_explains_unrelated_examples():
    clips = [generate_sound(kind) for kind in ("buzz", "chirp", "whistle", "knock")]
    (check,) = Recognizer.enroll({"mixed": clips}, sample_rate=RATE).detection_model.self_checks
    assert check.recovered_count < 2
    assert "resemble each other too little" in check.problem


@pytest.mark.parametrize("rumble_level", [0, 0.05])
def test_locate_example_finds_one_call_in_long_clip(rumble_level):
    generator = np.random.default_rng(0)
    rumble = np.convolve(generator.normal(size=6 * RATE), np.hanning(200), "same")
    waveform = (rumble_level * rumble / rumble.std() + generator.normal(0, 1e-3, 6 * RATE)).astype(
        "f"
    )
    for start, gain in ((1, 0.05), (4, 0.1)):
        waveform[start * RATE :][: int(0.3 * RATE)] += gain * generate_sweep((3000, 5000), 0.3)
    example = locate_example(Excerpt("call", waveform, RATE), None)
    assert (example.start, example.end) == pytest.approx((4, 4.3), abs=0.05)
    assert 3000 < example.get_frequency_quantile(0.5) < 5000


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("resolution", "frame_seconds", 0),
        ("resolution", "high", -1),
        ("length_model", "lengths", [10**9]),
        ("length_model", "reach", 10**9),
        ("view", "slowdown", 1e9),
    ],
)
def test_model_state_with_invalid_value_is_refused(recognizer, section, key, value):
    header, arrays = copy.deepcopy(recognizer.detection_model.to_state())
    header["classes"][0][section][key] = value
    with pytest.raises(ValueError, match="the detector of buzz has an invalid"):
        DetectionModel.from_state(header, arrays)
