import itertools

import numpy as np
import pytest
from sounds import RATE, generate_sound, write_audio

from audiofew import InputError
from audiofew.detection.states import decode_states, segment_recordings
from audiofew.recognition.inputs import list_inputs


def test_decode_states_removes_only_isolated_changes():
    observed = np.array([0, 0, 0, 1, 0, 0, 0, 2, 2, 2, 0, 0, 0])
    assert decode_states(np.eye(3)[observed]).tolist() == [0] * 7 + [2] * 3 + [0] * 3


def test_detect_exclusive_divides_adjacent_states(recognizer):
    parts = [generate_sound(kind, 9, seconds=3) for kind in ("buzz", "whistle", "chirp")]
    waveform = np.concatenate([*parts, np.zeros(2 * RATE, np.float32)])
    events = recognizer.detect(write_audio("a.wav", waveform), exclusive=True)
    assert [event.label for event in events] == ["buzz", "whistle", "chirp"]
    assert np.allclose([(e.start, e.end) for e in events], [(0, 3), (3, 6), (6, 9)], atol=0.45)
    assert all(first.end <= second.start for first, second in itertools.pairwise(events))
    with pytest.raises(InputError, match="min_gap"):
        recognizer.detect("a.wav", exclusive=True, min_gap=1)


def test_segment_recordings_survives_a_broken_file(recognizer):
    paths = ["missing.wav", write_audio("short.wav", generate_sound("buzz", 9, seconds=0.4))]
    broken, short = segment_recordings(recognizer.predictor, list_inputs(paths))
    assert "missing.wav" in broken.error
    assert [(event.label, event.start, event.end) for event in short.events] == [("buzz", 0, 0.4)]
