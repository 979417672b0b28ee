import tracemalloc

import numpy as np
import pytest
from scenes import (
    PLAN,
    count_events,
    enroll_marks,
    generate_calls,
    generate_planned_recording,
)
from sounds import RATE, generate_recording, generate_sound, write_audio

from audiofew import InputError, Recognizer
from audiofew.annotations import Event
from audiofew.audio.reader import resample

SERIES_STARTS = list(range(2, 25))


@pytest.fixture(scope="module")
def call_recognizer():
    return enroll_marks(*generate_calls([2, 5, 7.5, 11, 14], 17, seed=1))


def stream_events(recognizer, waveform, block_size, rate=RATE, **options):
    """Return each event with the seconds of audio that had been passed when it was reported."""
    detector, events = recognizer.create_detector(rate, **options), []
    for first in range(0, len(waveform), block_size):
        reported = detector.process(waveform[first : first + block_size])
        events += [(event, detector.seconds) for event in reported]
    return sorted(events + [(event, detector.seconds) for event in detector.flush()])


def detect_unnamed(recognizer, audio, **options):
    return sorted(event._replace(file="") for event in recognizer.detect(audio, **options))


def test_detect_finds_classes_and_rejects_distractor(recognizer):
    assert count_events(recognizer.detect((generate_planned_recording(), RATE))) == (5, 0, 0)


@pytest.mark.parametrize(
    "waveform",
    [generate_recording([]), np.zeros(5 * RATE), np.full(5 * RATE, 0.3), np.ones(3) / 9],
    ids=["noise", "silence", "constant", "tiny"],
)
def test_detect_returns_nothing_without_events(recognizer, waveform):
    assert recognizer.detect(waveform, sample_rate=RATE) == []


@pytest.mark.parametrize("noise", [0, 0.0002, 0.002, 0.008, 0.06])
def test_detect_finds_event_at_any_noise_level(recognizer, noise):
    waveform = generate_recording([(2, "buzz"), (6, "knock")], 10, noise)
    expected = [Event("", 2, 2.6, "buzz")]
    assert count_events(recognizer.detect((waveform, RATE)), expected) == (1, 0, 0)


@pytest.mark.parametrize("noise_gain", [0, 0.1, 1, 3])
def test_detect_finds_marked_class_over_other_noise(call_recognizer, noise_gain):
    waveform, expected = generate_calls([3, 9], 12, seed=5)
    noise = generate_calls([], 12, seed=5)[0]
    waveform += (noise_gain - 1) * noise
    assert count_events(call_recognizer.detect((waveform, RATE)), expected) == (2, 0, 0)


def test_detect_counts_each_call_of_series(call_recognizer):
    waveform, expected = generate_calls(SERIES_STARTS, 27)
    assert count_events(call_recognizer.detect((waveform, RATE)), expected) == (23, 0, 0)


def test_detect_counts_series_of_steady_sounds_enrolled_from_clips(recognizer):
    waveform = generate_recording([(start, "whistle") for start in SERIES_STARTS], 27)
    expected = [Event("", start, start + 0.6, "whistle") for start in SERIES_STARTS]
    assert count_events(recognizer.detect((waveform, RATE)), expected) == (23, 0, 0)


def test_detect_separates_brief_calls_in_fast_series():
    starts = [2, 2.3, 2.6, 7, 12, 12.25]
    waveform = generate_recording([], 15)
    calls = [generate_sound("whistle", take, 0.05) for take in range(6)]
    for start, call in zip(starts, calls, strict=True):
        waveform[int(start * RATE) :][: len(call)] += call
    detected = Recognizer.enroll({"pip": calls[:3]}, sample_rate=RATE).detect((waveform, RATE))
    expected = [Event("", start, start + 0.05, "pip") for start in starts]
    assert count_events(detected, expected) == (6, 0, 0)


@pytest.mark.parametrize(
    ("rate", "duration", "frequencies"),
    [(500_000, 0.002, (90_000, 45_000)), (1000, 8, (20, 35)), (48_000, 1, (25, 18))],
    ids=["bat", "whale", "infrasound"],
)
def test_detect_works_at_extreme_scales(rate, duration, frequencies):
    starts = duration * np.array([3, 8, 12, 18, 23, 29, 33, 38, 44])
    waveform, expected = generate_calls(starts, 48 * duration, frequencies, duration, rate)
    recognizer = enroll_marks(waveform, expected[:4], rate)
    detected = recognizer.detect((waveform, rate))
    assert count_events(detected, expected) == (9, 0, 0)
    assert all(
        event.low < frequencies[0] * 1.3 and event.high > min(frequencies) for event in detected
    )


def test_detect_reports_overlapping_classes(recognizer):
    waveform = generate_recording([(5, "chirp")])
    waveform[3 * RATE : 8 * RATE] += generate_sound("buzz", 9, 5)
    expected = [Event("", 3, 8, "buzz"), Event("", 5, 5.6, "chirp")]
    assert count_events(recognizer.detect((waveform, RATE)), expected) == (2, 0, 0)


@pytest.mark.parametrize(
    ("other", "start"), [("buzz", 2.7), ("buzz", 3), ("buzz", 3.3), ("whistle", 3.3)]
)
def test_detect_reports_overlapping_short_events(recognizer, other, start):
    plan = [(3, "chirp"), (start, other)]
    expected = [Event("", start, start + 0.6, kind) for start, kind in plan]
    assert count_events(recognizer.detect((generate_recording(plan, 8), RATE)), expected) == (
        2,
        0,
        0,
    )


def test_detect_reports_sound_that_fills_file_as_one_event(recognizer):
    waveform = generate_recording([], 40) + generate_sound("buzz", 9, 40)
    (event,) = recognizer.detect((waveform, RATE))
    assert event[1:4] == (0, 40, "buzz")


@pytest.mark.parametrize(("start", "end"), [(0, 5), (10, 13), (6, 50)])
def test_detect_finds_hum_enrolled_from_long_clips(start, end):
    hums = [generate_sound("buzz", take, 5) for take in range(3)]
    recognizer = Recognizer.enroll({"hum": hums}, sample_rate=RATE)
    waveform = generate_recording([], 60 if start else 5)
    waveform[start * RATE : end * RATE] += generate_sound("buzz", 9, end - start)
    detected = recognizer.detect((waveform, RATE))
    assert count_events(detected, [Event("", start, end, "hum")]) == (1, 0, 0)


def generate_alarm(seconds):
    """Return two beeps a second."""
    times = np.arange(seconds * RATE) / RATE
    return (0.2 * np.sin(2 * np.pi * 3100 * times) * (times % 0.5 < 0.25)).astype(np.float32)


def test_detect_finds_alarm_of_any_length():
    recognizer = Recognizer.enroll({"alarm": [generate_alarm(4)]}, sample_rate=RATE)
    waveform = generate_recording([], 70)
    waveform[5 * RATE : 9 * RATE] += generate_alarm(4)
    waveform[20 * RATE : 60 * RATE] += generate_alarm(40)
    expected = [Event("", 5, 9, "alarm"), Event("", 20, 60, "alarm")]
    assert count_events(recognizer.detect((waveform, RATE)), expected) == (2, 0, 0)


def test_detect_finds_hum_much_longer_than_its_marks():
    waveform = generate_recording([], 130)
    expected = [
        Event("", start, end, "hum") for start, end in [(3, 6), (12, 16), (22, 25), (40, 120)]
    ]
    for take, event in enumerate(expected):
        hum = generate_sound("buzz", take, event.end - event.start)
        waveform[event.start * RATE : event.end * RATE] += hum
    recognizer = enroll_marks(waveform[: 30 * RATE], expected[:3])
    assert count_events(recognizer.detect((waveform, RATE)), expected) == (4, 0, 0)


def test_detect_gives_same_events_in_short_and_long_file(call_recognizer):
    stretch, _ = generate_calls(np.add(SERIES_STARTS, 8), 36)
    other, _ = generate_calls(range(1, 100, 3), 104, seed=2)
    short = call_recognizer.detect((stretch, RATE), threshold=0.05)
    long = call_recognizer.detect((np.concatenate([other, stretch, other]), RATE), threshold=0.05)
    inside = [e._replace(start=e.start - 104, end=e.end - 104) for e in long if 104 < e.start < 140]
    assert len(short) >= 23
    assert inside == short


@pytest.mark.parametrize("block_size", [97, 1600, 16_001, 10**6])
def test_process_is_invariant_to_block_size(recognizer, block_size):
    waveform = generate_recording([*PLAN, (23, "chirp")], 34)
    waveform[21 * RATE : 28 * RATE] += generate_sound("buzz", 9, 7)
    expected = detect_unnamed(recognizer, (waveform, RATE), threshold=0.05)
    streamed = stream_events(recognizer, waveform, block_size, threshold=0.05)
    assert len(expected) >= 7
    assert [event for event, _ in streamed] == expected


def test_detect_gives_same_events_for_file_and_stream(recognizer):
    waveform = resample(generate_planned_recording(), RATE, 44100) + np.float32(0.05)
    path = write_audio("a.wav", np.stack([waveform, waveform], axis=1), 44100, subtype="FLOAT")
    expected = detect_unnamed(recognizer, path)
    assert count_events(expected) == (5, 0, 0)
    assert [event for event, _ in stream_events(recognizer, waveform, 4099, 44100)] == expected


@pytest.mark.parametrize("duration", [0.02, 0.3, 1, 4])
def test_process_reports_within_latency_bound(duration):
    starts = duration * np.array([2, 6, 9, 13, 17])
    waveform, expected = generate_calls(starts, 24 * duration + 3, duration=duration)
    streamed = stream_events(enroll_marks(waveform, expected), waveform, 160)
    assert len(streamed) == 5
    assert max(seconds - event.end for event, seconds in streamed) <= 2 + 3 * duration


def test_process_does_not_keep_callers_array(call_recognizer):
    waveform, expected = generate_calls([1, 3], 8)
    detector, buffer, events = call_recognizer.create_detector(RATE), np.empty(400, np.float32), []
    for block in waveform.reshape(-1, len(buffer)):
        buffer[:] = block
        events += detector.process(buffer)
    assert count_events(events + detector.flush(), expected) == (2, 0, 0)


def test_process_uses_constant_memory(recognizer):
    block = generate_recording([(2, "chirp")], 10) + generate_sound("buzz", 9, 10)
    detector, sizes = recognizer.create_detector(RATE), []
    tracemalloc.start()
    for _ in range(24):
        detector.process(block)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[5] < 100_000


@pytest.mark.parametrize("block_size", [1000, 10**6])
def test_min_gap_joins_events_into_bouts(call_recognizer, block_size):
    waveform, _ = generate_calls([2, 3, 4, 9, 10, 16], 20)
    bouts = detect_unnamed(call_recognizer, (waveform, RATE), min_gap=1.5)
    assert np.allclose([bout[1:3] for bout in bouts], [(2, 4.3), (9, 10.3), (16, 16.3)], atol=0.1)
    streamed = stream_events(call_recognizer, waveform, block_size, min_gap=1.5)
    assert [event for event, _ in streamed] == bouts


def test_detector_rejects_invalid_use(call_recognizer):
    with pytest.raises(InputError, match="2,000 Hz is too low"):
        call_recognizer.create_detector(2000)
    with pytest.raises(InputError, match="min_gap=-1"):
        call_recognizer.create_detector(RATE, min_gap=-1)
    detector = call_recognizer.create_detector(RATE)
    with pytest.raises(InputError, match="one channel"):
        detector.process(np.zeros((10, 2)))
    with pytest.raises(InputError, match="not finite"):
        detector.process(np.array([np.nan]))
    assert detector.flush() == []
    with pytest.raises(InputError, match="flushed"):
        detector.process(np.zeros(10))
