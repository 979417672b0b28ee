import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import get_error_message, run_cli
from scenes import PLAN_EVENTS, count_events, generate_calls, generate_planned_recording
from sounds import RATE, generate_recording, generate_sound, write_audio

from audiofew import Recognizer
from audiofew.annotations import Event
from audiofew.audio.reader import resample
from audiofew.detection import job


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_enroll_reads_annotations_and_prints_self_check(capsys):
    starts = 1, 5, 9, 13, 17
    write_audio("rec.wav", generate_recording([(start, "chirp") for start in starts]))
    Path("labels.txt").write_text(
        "1\t1.6\tbird\n\\\t1900\t3800\n5\t5.6\tbird\n\\\t1900\t3800\n9\t9.6\t?\n"
    )
    run_cli("enroll", "rec.wav", "--annotations=labels.txt", "--output=a.safetensors")
    assert capsys.readouterr().out.splitlines()[1].split() == ["bird", "2", "2", "of", "2"]
    recognizer = Recognizer.load("a.safetensors")
    assert round(recognizer.enrollment.band.low) == 1727
    expected = [Event("", start, start + 0.6, "bird") for start in starts]
    assert count_events(recognizer.detect("rec.wav"), expected) == (5, 0, 0)
    Path("labels.txt").write_text("1\t1.6\tbird\n19\t25\tbird\n")
    update = "update", "a.safetensors", "--add=rec.wav", "--annotations=labels.txt"
    assert "line 2: it runs from 19 to 25 s" in get_error_message(*update)
    assert "--annotations" in get_error_message("enroll", "rec.wav", "--output=b.safetensors")


def test_detect_continues_after_broken_file_and_resumes(recognizer_path, monkeypatch, capsys):
    content = write_audio("site/a.wav", generate_planned_recording()).read_bytes()
    Path("site/battery.wav").write_bytes(content[: len(content) // 2])
    Path("site/broken.wav").write_text("no audio")
    write_audio("site/empty.flac", generate_recording([], 3))
    command = (
        "detect",
        recognizer_path,
        "site",
        "--output=out.csv",
        "--summary=sum.csv",
        "--timeline=t.png",
    )
    assert "broken.wav" in get_error_message(*command)
    assert "battery.wav: " in capsys.readouterr().err
    assert [
        (row["status"], row["seconds"], row["buzz events"]) for row in read_rows("sum.csv")
    ] == [
        ("ok", "20.0", "2"),
        ("cut short", "10.0", "1"),
        ("failed", "0.0", ""),
        ("ok", "3.0", "0"),
    ]
    assert Path("t.png").read_bytes().startswith(b"\x89PNG")

    expected_rows, searched, search_recording = read_rows("out.csv"), [], job.search_recording

    def record_search(model, embedder, recording, *arguments):
        searched.append(recording.name)
        return search_recording(model, embedder, recording, *arguments)

    monkeypatch.setattr(job, "search_recording", record_search)
    write_audio("site/broken.wav", generate_recording([], 3))
    run_cli(*command)
    assert (searched, read_rows("out.csv")) == (["site/broken.wav"], expected_rows)
    run_cli(*command, "--min_gap=100")
    assert (len(searched), len(read_rows("out.csv"))) == (1, 5)
    assert "--threshold 50" in get_error_message(*command, "--threshold=50")


def test_detect_leaves_count_blank_for_class_above_nyquist():
    examples = {
        "buzz": [generate_sound("buzz")],
        "call": [generate_calls([0], 0.3, (5000, 7000))[0]],
    }
    Recognizer.enroll(examples, sample_rate=RATE).save("a.safetensors")
    write_audio("low.wav", resample(generate_recording([(2, "buzz")], 6), RATE, 8000), 8000)
    run_cli("detect", "a.safetensors", "low.wav", "--summary=sum.csv")
    (row,) = read_rows("sum.csv")
    assert (row["status"], row["buzz events"], row["call events"]) == ("incomplete", "1", "")
    assert "too low to search for call" in row["problem"]


@pytest.mark.parametrize("option", ["--output=a.csv", "--summary=a.csv", "--timeline=a.png"])
def test_detect_does_not_replace_edited_output(recognizer_path, option):
    command = (
        "detect",
        recognizer_path,
        write_audio("a.wav", generate_recording([(1, "buzz")], 4)),
        option,
    )
    run_cli(*command)
    run_cli(*command)
    path = Path(option.partition("=")[2])
    path.write_bytes(edited := path.read_bytes() + b"checked\n")
    assert "--overwrite" in get_error_message(*command)
    assert path.read_bytes() == edited
    run_cli(*command, "--overwrite")
    assert path.read_bytes() != edited


@pytest.mark.parametrize("format_name", ["csv", "json", "raven", "audacity"])
def test_detect_output_can_be_scored(recognizer_path, format_name, capsys):
    Path("truth.txt").write_text("".join(f"{e.start}\t{e.end}\t{e.label}\n" for e in PLAN_EVENTS))
    path = write_audio("a.wav", generate_planned_recording())
    output = "out.json" if format_name == "json" else "out.txt"
    run_cli("detect", recognizer_path, path, "--format", format_name, "--output", output)
    run_cli("score", "truth.txt", output)
    assert capsys.readouterr().out.split()[-4:] == ["1.000", "5", "0", "0"]


def test_detect_names_channel_and_full_path_in_raven_table(recognizer_path):
    channels = [generate_recording([(1, kind)], 4) for kind in ("buzz", "chirp")]
    path = write_audio("a.wav", np.stack(channels, axis=1))
    run_cli("detect", recognizer_path, path, "--channel=2", "--output=out.txt")
    (row,) = csv.DictReader(Path("out.txt").read_text().splitlines(), delimiter="\t")
    assert (row["Channel"], row["Annotation"]) == ("2", "chirp")
    assert row["Begin Path"] == str(path.absolute())
    assert "--channel" in get_error_message("detect", recognizer_path, path, "--channel=3")


def test_detect_keeps_audacity_tracks_of_equal_names_apart(recognizer_path):
    for site, kind in (("siteA", "buzz"), ("siteB", "chirp")):
        write_audio(f"in/{site}/x.wav", generate_recording([(1, kind)], 4))
    run_cli("detect", recognizer_path, "in", "--format=audacity", "--output=tracks")
    labels = [Path(f"tracks/{site}/x.txt").read_text().split()[2] for site in ("siteA", "siteB")]
    assert labels == ["buzz", "chirp"]


def test_review_clips_can_be_enrolled(recognizer_path):
    for path in recognizer_path.parent.glob(f"{recognizer_path.stem}.*"):
        shutil.copy(path, path.name.replace(recognizer_path.stem, "a"))
    write_audio("a.wav", generate_planned_recording())
    command = "detect", "a.safetensors", "a.wav", "--clips=review"
    run_cli(*command)
    kinds = sorted(path.name.partition("_")[0] for path in Path("review/buzz").iterdir())
    assert kinds[:2] == ["best1", "doubtful1"]
    assert "--clips" in get_error_message(*command)
    shutil.move("review/whistle", "wrong")
    run_cli("update", "a.safetensors", "--add=review", "--background=wrong")
    labels = [example.label for example in Recognizer.load("a.safetensors").examples]
    assert (labels.count("buzz"), labels.count("whistle")) == (4 + len(kinds), 4)
    assert None in labels


def test_review_clips_keep_label_with_reserved_characters():
    label = 'a/b?*"<>|'
    examples = {label: [generate_sound("chirp", take) for take in range(3)]}
    Recognizer.enroll(examples, sample_rate=RATE).save("a.safetensors")
    write_audio("a.wav", generate_recording([(1, "chirp")], 4))
    run_cli("detect", "a.safetensors", "a.wav", "--clips=review")
    (directory,) = Path("review").iterdir()
    assert set(directory.name).isdisjoint('/?*"<>|')
    run_cli("update", "a.safetensors", "--add=review")
    assert Recognizer.load("a.safetensors").classes == [label]


def test_score_runs_dcase_protocol(capsys):
    starts = range(1, 19, 2)
    write_audio("task/ME/a.wav", generate_recording([(start, "chirp") for start in starts]))
    lines = [f"a.wav,{start},{start + 0.6},{'UNK' if start == 13 else 'POS'}" for start in starts]
    Path("task/ME/a.csv").write_text("\n".join(["Audiofilename,Starttime,Endtime,Q", *lines]))
    run_cli("score", "task")
    assert capsys.readouterr().out.splitlines()[1].split() == ["ME", *["1.000"] * 3, "3", "0", "0"]
