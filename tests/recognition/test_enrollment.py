import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import get_error_message, run_cli
from sounds import CLASSES, RATE, generate_recording, generate_sound, write_audio, write_examples

from audiofew import InputError, Recognizer
from audiofew.annotations import Event
from audiofew.recognition import reading
from audiofew.recognition.example_embedder import DEFAULT_MEL
from audiofew.recognition.excerpt_selection import select_excerpts
from audiofew.recognition.excerpts import get_context_seconds

MARK_STARTS = 1.0, 4.0, 7.0, 15.0


def predict_labels(recognizer, *kinds):
    waveforms = [generate_sound(kind, 20) for kind in kinds]
    return [row.label for row in recognizer.predict(waveforms, sample_rate=RATE)]


def read_both_files(path):
    return Path(path).read_bytes(), Path(path).with_suffix(".examples.safetensors").read_bytes()


def create_marks(starts=MARK_STARTS, **fields):
    return [Event("", start, start + 0.6, "chirp", **fields) for start in starts]


@pytest.fixture
def recording():
    return write_audio("site.flac", generate_recording([(s, "chirp") for s in MARK_STARTS]))


def test_enroll_skips_other_files_and_accepts_unusual_names(capsys):
    write_examples("ex", ["buzz", "chirp"])
    accented = unicodedata.normalize("NFD", "mésange 鳥")
    write_audio(f"ex/{accented}/take one.WAV", generate_sound("whistle"), format="WAV")
    for name in ("ex/.DS_Store", "ex/buzz/._0.wav", "ex/notes.txt", "ex/list.csv"):
        Path(name).write_text("not audio")
    run_cli("enroll", "ex", "--output=a.safetensors")
    assert "CC BY-NC" in capsys.readouterr().out
    assert predict_labels(Recognizer.load("a.safetensors"), "whistle") == ["mésange 鳥"]
    assert b"CC BY-NC" in Path("a.safetensors").read_bytes()
    assert not any(str(Path.cwd()).encode() in data for data in read_both_files("a.safetensors"))


def test_enroll_from_a_csv_equals_class_directories(recognizer_path):
    write_examples("ex")
    rows = [f"{kind};ex\\{kind}\\{take}.wav" for kind in CLASSES for take in range(4)]
    Path("list.csv").write_text("\n".join(["My sounds", "Species;File", *rows, ";"]))
    run_cli("enroll", "list.csv", "--output=a.safetensors")
    assert read_both_files("a.safetensors") == read_both_files(recognizer_path)


def test_update_without_the_earlier_audio_equals_enrolling_at_once(recognizer_path):
    first = write_examples("first", ["whistle", "knock", "buzz"], [0, 1])
    run_cli("enroll", first, "--output=a.safetensors")
    shutil.rmtree("first")
    write_examples("second", ["chirp"])
    write_examples("third", ["buzz", "whistle"], [1, 2, 3])  # take 1 is enrolled already
    write_audio("third/buzz/stray.wav", generate_sound("knock"))
    run_cli("update", "a.safetensors", "--add=second", "--add=third", "--remove=knock")
    run_cli("update", "a.safetensors", "--remove=buzz/stray.wav")
    assert read_both_files("a.safetensors") == read_both_files(recognizer_path)


def test_update_with_overlapping_marks_equals_enrolling_at_once(recording):
    Recognizer.enroll(recording, annotations=create_marks()).save("once.safetensors")
    Recognizer.enroll(recording, annotations=create_marks([15.0, 4.0, 19.0])).save("a.safetensors")
    with Recognizer.edit("a.safetensors") as recognizer:
        marks = create_marks([7.0, 1.0])
        recognizer.add(recording, annotations=marks, remove=["chirp/site.flac at 19.00 s"])
    assert read_both_files("a.safetensors") == read_both_files("once.safetensors")


def test_overlapping_marks_are_decoded_and_stored_once(recording, monkeypatch):
    clips, read_native_audio = [], reading.read_native_audio
    monkeypatch.setattr(
        reading, "read_native_audio", lambda c, *a: clips.append(c) or read_native_audio(c, *a)
    )
    Recognizer.enroll(recording, annotations=create_marks()).save("a.safetensors")
    assert len(clips) == 1
    assert Path("a.examples.safetensors").stat().st_size < 1.2 * recording.stat().st_size


@pytest.mark.parametrize("level", [1, 30_000])
def test_excerpts_hold_the_context_of_their_marks(level):
    waveform = level * generate_recording([(start, "chirp") for start in MARK_STARTS])
    events = [*create_marks(low=1500, high=4000), Event("", 18, 18.5, "?")]
    Recognizer.enroll((waveform, RATE), annotations=events).save("a.safetensors")
    excerpts = select_excerpts(Recognizer.load("a.safetensors").examples, DEFAULT_MEL)
    excerpts.sort(key=lambda excerpt: excerpt.mark)
    assert np.allclose([e.mark for e in excerpts], [(s, s + 0.6) for s in MARK_STARTS])
    assert [excerpt.uncertain for excerpt in excerpts] == [(), (), (), ((18, 18.5),)]
    assert {(e.recording, e.band) for e in excerpts} == {(excerpts[0].recording, (1500, 4000))}
    context = get_context_seconds(0.6)
    for excerpt in excerpts:
        start, end = max(0, excerpt.mark[0] - context), min(20, excerpt.mark[1] + context)
        assert excerpt.offset == pytest.approx(start)
        expected = waveform[round(start * RATE) : round(end * RATE)]
        assert np.allclose(excerpt.waveform, expected, rtol=0, atol=level * 2e-6)


def test_rejected_events_become_marked_background_and_keep_the_band(recording):
    marks = create_marks([1.0, 4.0], low=1500, high=4000)
    rejected = [Event("", 11, 11.5, "chirp", low=100, high=7000)]
    Recognizer.enroll(recording, annotations=marks, rejected=rejected).save("once.safetensors")
    recognizer = Recognizer.enroll(recording, annotations=marks)
    expected_band = recognizer.enrollment.band
    recognizer.add(recording, rejected=rejected).save("a.safetensors")
    assert read_both_files("a.safetensors") == read_both_files("once.safetensors")
    assert recognizer.enrollment.band == expected_band
    excerpt = select_excerpts(recognizer.examples, DEFAULT_MEL)[-1]
    assert (excerpt.label, excerpt.mark) == (None, (11, 11.5))
    assert excerpt.offset == 11 - get_context_seconds(0.5)


def test_enroll_reads_the_channel_of_a_raven_table():
    channels = [generate_recording([(1, kind), (3, kind)], 5, 0.002) for kind in ("buzz", "chirp")]
    write_audio("stereo.wav", np.stack(channels, axis=1))
    header = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation"
    rows = [f"{start}\tSpectrogram 1\t2\t{start}\t{start + 0.6}\tcall" for start in (1, 3)]
    Path("table.txt").write_text("\n".join([header, *rows]))
    recognizer = Recognizer.enroll("stereo.wav", annotations="table.txt")
    assert predict_labels(recognizer, "chirp", "buzz") == ["call", "unknown"]
    recognizer = Recognizer.enroll("stereo.wav", annotations="table.txt", channel=1)
    assert predict_labels(recognizer, "chirp", "buzz") == ["unknown", "call"]


def test_enroll_keeps_recordings_with_equal_names_apart():
    for site, kind in (("siteA", "buzz"), ("siteB", "chirp")):
        write_audio(f"audio/{site}/x.wav", generate_recording([(1, kind)], 3, 0.002))
    events = [Event("siteA/x.wav", 1, 1.6, "buzz"), Event("siteB\\x.wav", 1, 1.6, "chirp")]
    recognizer = Recognizer.enroll("audio", annotations=events)
    assert predict_labels(recognizer, "buzz", "chirp") == ["buzz", "chirp"]
    with pytest.raises(InputError, match=r"(?s)not among the recordings.*y\.wav"):
        Recognizer.enroll("audio", annotations=[*events, Event("y.wav", 1, 2, "buzz")])
    with pytest.raises(InputError, match="outside the audio"):
        Recognizer.enroll("audio", annotations=[Event("siteA/x.wav", 2, 9, "buzz")])


def test_labels_that_differ_in_case_or_normal_form_are_one_class():
    spellings = ["Mésange", "Mésange", unicodedata.normalize("NFD", "mésange")]
    for take, spelling in enumerate(spellings):
        write_audio(f"ex/{spelling}/{take}.wav", generate_sound("chirp", take))
    recognizer = Recognizer.enroll("ex")
    recognizer.add(
        {"MÉSANGE": generate_sound("chirp", 5), "b": generate_sound("buzz")}, sample_rate=RATE
    )
    assert recognizer.classes == ["Mésange", "b"]
    assert recognizer.enrollment.labels.tolist() == [0, 0, 0, 0, 1]
    assert recognizer.remove(spellings[2]).classes == ["b"]


@pytest.mark.parametrize(
    ("name", "expected"), [("Unknown", "--background"), ("UNK", "reserved"), ("?", "reserved")]
)
def test_enroll_refuses_reserved_class_names(name, expected):
    write_audio(f"ex/{name}/0.wav", generate_sound("buzz"))
    assert expected in get_error_message("enroll", "ex", "--output=a.safetensors")


@pytest.mark.parametrize("pattern", ["ex/buzz/site{}/001.wav", "site{}/buzz/001.wav"])
def test_remove_refuses_an_ambiguous_name_and_accepts_the_full_path(pattern):
    paths = [write_audio(pattern.format(take), generate_sound("buzz", take)) for take in range(3)]
    roots = list(dict.fromkeys(path.parts[0] for path in paths))
    recognizer = Recognizer.enroll(roots[0])
    for root in roots[1:]:
        recognizer.add(root)
    with pytest.raises(InputError, match="ambiguous") as error:
        recognizer.remove("buzz/001.wav")
    assert len(recognizer.examples) == 3
    recognizer.remove(paths[1].absolute(), str(paths[2]))
    expected_name = Recognizer.enroll({"buzz": paths[0]}).examples[0].digest
    assert [example.digest for example in recognizer.examples] == [expected_name]
    with pytest.raises(InputError, match="no class or example"):
        recognizer.remove(paths[1])
    (listed_name,) = [
        line.strip() for line in str(error.value).splitlines() if expected_name[:6] in line
    ]
    assert recognizer.add({"b": paths[1]}, remove=[listed_name]).classes == ["b"]


def test_remove_accepts_the_path_of_a_deleted_file():
    for take in range(2):
        write_audio(f"ex/buzz/site{take}/001.wav", generate_sound("buzz", take))
    recognizer = Recognizer.enroll("ex")
    shutil.rmtree("ex")
    assert [e.name for e in recognizer.remove("ex/buzz/site0/001.wav").examples] == [
        "buzz/site1/001.wav"
    ]


def test_update_changes_nothing_if_it_is_refused(recognizer_path):
    Recognizer.load(recognizer_path).save("a.safetensors")
    update = "update", "a.safetensors", "--remove"
    assert "no class or example owl" in get_error_message(*update, "owl")
    assert "at least one class" in get_error_message(*update, *CLASSES)
    assert read_both_files("a.safetensors") == read_both_files(recognizer_path)


def test_one_example_gives_that_class_or_unknown():
    recognizer = Recognizer.enroll({"buzz": generate_sound("buzz")}, sample_rate=RATE)
    assert predict_labels(recognizer, "buzz", "chirp", "knock") == ["buzz", "unknown", "unknown"]


def test_enroll_accepts_unequal_classes_and_clips_from_50_ms_to_minutes():
    examples = {
        "buzz": [generate_sound("buzz", take) for take in range(20)],
        "chirp": [generate_sound("chirp", seconds=70)],
        "whistle": [generate_sound("whistle", take, seconds=0.05) for take in range(2)],
    }
    recognizer = Recognizer.enroll(examples, sample_rate=RATE)
    queries = [
        generate_sound("buzz", 30),
        generate_sound("chirp", 1, 3),
        generate_sound("whistle", 5, 0.05),
    ]
    assert [row.label for row in recognizer.predict(queries, sample_rate=RATE)] == [*CLASSES]
    excerpts = select_excerpts(recognizer.examples, DEFAULT_MEL)
    assert max(len(excerpt.waveform) for excerpt in excerpts) == 60 * RATE


def test_background_makes_a_similar_sound_unknown():
    whistles = [generate_sound("whistle", take) for take in range(2)]  # too few for a fitted limit
    higher = [generate_sound("whistle", take, rate=13000) for take in range(5, 11)]
    mixtures = [waveform + 0.7 * np.resize(whistles[0], len(waveform)) for waveform in higher]
    recognizer = Recognizer.enroll({"whistle": whistles}, sample_rate=RATE)
    (before,) = recognizer.predict(mixtures[0], sample_rate=RATE)
    recognizer.add(background=mixtures[1:], sample_rate=RATE)
    (after,) = recognizer.predict(mixtures[0], sample_rate=RATE)
    assert (after.label, predict_labels(recognizer, "whistle")) == ("unknown", ["whistle"])
    assert after.probability < before.probability
    assert recognizer.remove("background").predict(mixtures[0], sample_rate=RATE) == [before]


def test_long_background_is_sampled_in_pieces(recording):
    recognizer = Recognizer.enroll({"buzz": (generate_sound("buzz"), RATE)}, background=recording)
    pieces = select_excerpts(recognizer.examples, DEFAULT_MEL)[1:]
    assert sorted(piece.offset for piece in pieces) == [0, 4, 8, 12, 16]
    assert {(piece.label, piece.mark, len(piece.waveform)) for piece in pieces} == {
        (None, None, 4 * RATE)
    }


def test_enroll_names_every_unusable_example():
    write_examples("ex", ["buzz"])
    Path("ex/buzz/phone.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(100))
    write_audio("ex/buzz/quiet.wav", np.zeros(RATE))
    write_audio("ex/buzz/constant.wav", np.full(RATE, 0.3))
    message = get_error_message("enroll", "ex", "--output=a.safetensors")
    assert all(
        part in message for part in ("phone.m4a", "quiet.wav: silent", "constant.wav: silent")
    )
    assert not list(Path().glob("*.safetensors"))


def test_enroll_names_an_invalid_encoder_or_band(trained_run):
    enroll = "enroll", write_examples("ex", ["buzz"], [0]), "--output=a.safetensors"
    assert "--encoder runs/none" in get_error_message(*enroll, "--encoder=runs/none/x")
    assert "--band (9000, 12000)" in get_error_message(*enroll, "--band", 9000, 12000)
    assert "enroll as --encoder" in get_error_message("predict", trained_run, "ex")
