import csv
import os
from pathlib import Path

import pytest
from helpers import get_error_message, run_cli
from sounds import RATE, generate_recording, write_audio

from audiofew import Recognizer, Review
from audiofew.annotations import Event
from audiofew.survey import selection
from audiofew.survey.decisions import Decision
from audiofew.survey.selection import SelectionConfig, is_overlapping
from audiofew.utils.tables import format_csv

SOUNDS = [(1, "chirp"), (4, "chirp"), (7, "knock"), (10, "chirp"), (13, "chirp"), (16, "whistle")]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "night.wav"
    return str(write_audio(path, generate_recording(SOUNDS, 18)))


@pytest.fixture(scope="module")
def original_path(recording):
    path = Path(recording).with_name("bird.safetensors")
    Recognizer.enroll(recording, annotations=[Event(recording, 1, 1.6, "bird")]).save(path)
    return path


@pytest.fixture(scope="module")
def original(original_path):
    return Recognizer.load(original_path)


def create_event(recording, start):
    return Event(recording, start, start + 0.6, "bird", 0.6, 100, 200)


def test_select_events_offers_each_event_once_and_no_example(original, recording):
    offered = [create_event(recording, 1)]
    for _ in range(2):
        review = Review(original, recording, "d.sqlite")
        page = review.select_events(2)
        assert page
        for event in page:
            assert not any(is_overlapping(event, other) for other in offered)
            offered.append(event)
            review.store.accept(event)


def test_refit_follows_decisions_and_undo(original, recording):
    review = Review(original, recording, "d.sqlite")
    review.store.accept(create_event(recording, 4))
    review.store.relabel(create_event(recording, 16), "kettle")
    review.store.reject(create_event("missing.wav", 3))
    refitted = review.refit_recognizer()
    assert review.refit_recognizer() is refitted
    assert (refitted.classes, original.classes) == (["bird", "kettle"], ["bird"])
    assert [example.label for example in refitted.examples] == ["bird", "bird", "kettle"]
    assert {(example.low, example.high) for example in refitted.examples} == {(None, None)}
    assert [event.label for event in refitted.detect(recording)] == ["bird"] * 4 + ["kettle"]
    review.store.undo(create_event(recording, 16))
    assert [example.label for example in review.refit_recognizer().examples] == ["bird"] * 2


def test_refits_after_each_decision_equal_one_refit(original, recording):
    review = Review(original, recording, "d.sqlite")
    for start, verdict in (4, "accept"), (10, "unsure"), (16, "reject"), (13, "accept"):
        review.store.add([Decision(create_event(recording, start), verdict)])
        refitted = review.refit_recognizer()
    expected = Review(original, recording, "d.sqlite").refit_recognizer()
    assert refitted.detect(recording, threshold=0.05) == expected.detect(recording, threshold=0.05)


def test_rejection_lowers_the_probability_and_keeps_the_band(original):
    waveform = generate_recording([(2, "chirp")], 6)
    recording = str(write_audio("similar.wav", waveform, round(1.1 * RATE)))  # a higher chirp

    def get_probability(recognizer):
        events = recognizer.detect(recording, threshold=0.05)
        return max((e.probability for e in events if is_overlapping(e, rejected)), default=0)

    review, rejected = Review(original, recording, "d.sqlite"), create_event(recording, 1.8)
    review.store.reject(rejected)
    refitted = review.refit_recognizer()
    assert get_probability(refitted) < get_probability(original) - 0.05
    assert refitted.enrollment.band == original.enrollment.band
    (before,), (after,) = original.detection_model.classes, refitted.detection_model.classes
    assert (after.resolution, after.band) == (before.resolution, before.band)


def test_select_events_searches_a_bounded_amount(original, recording, monkeypatch):
    windows = []
    monkeypatch.setattr(selection, "_search_window", lambda _, w, *rest: windows.append(w) or [])
    config = SelectionConfig(max_frame_count=1, window_frames=16, min_window_count=4)
    Review(original, recording, "d.sqlite", config=config).select_events()
    frame_seconds = original.detection_model.classes[0].resolution.frame_seconds
    assert sum(w.end - w.start for w in windows) == 4 * 16 * frame_seconds
    assert any(w.start <= start + 0.1 and start - 0.1 < w.end for w in windows for start in (4, 10))


def test_review_command_refuses_a_directory_among_the_recordings(original_path, capsys):
    with pytest.raises(SystemExit):
        run_cli("review", original_path, ".", "--directory=work")
    assert "must be outside" in capsys.readouterr().err


def test_review_command_refits_from_the_edited_page(original_path, recording, capsys):
    Path("broken.wav").write_bytes(b"broken")
    arguments = "review", original_path, recording, "broken.wav", "--directory=work", "--count=2"
    content = original_path.read_bytes()
    run_cli(*arguments)
    run_cli(*arguments)
    assert "broken.wav" in capsys.readouterr().err
    assert sorted(os.listdir("work")) == ["decisions.sqlite", "page1", "page1.csv"]
    table = Path("work/page1.csv")
    first, second = csv.DictReader(table.read_text().splitlines())
    table.write_text(format_csv([first | {"decision": "y"}, second | {"new_label": "other"}]))
    run_cli(*arguments)
    assert "1 accept, 1 relabel" in capsys.readouterr().out
    assert Recognizer.load("work/recognizer.safetensors").classes == ["bird", "other"]
    table.write_text(format_csv([first | {"decision": "y"}, second]))
    run_cli(*arguments)
    assert Recognizer.load("work/recognizer.safetensors").classes == ["bird"]
    assert original_path.read_bytes() == content
    message = get_error_message("review", "work/recognizer.safetensors", *arguments[2:])
    assert "output of each run" in message
