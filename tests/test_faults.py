"""A full disk or a SIGKILL loses nothing that was saved, and every ordinary file gives one answer."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from encoding import encode_with_ffmpeg, encode_with_libsndfile, write_file
from helpers import (
    ROOT,
    TINY,
    assert_fails_on_full_disk,
    get_metrics,
    run_cli,
    run_fit,
    run_until_killed,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sounds import generate_recording, generate_sound, write_audio, write_examples

from audiofew import InputError, Recognizer
from audiofew.datasets.folder import Folder

FORMAT_1_RECOGNIZER = ROOT / "tests/formats/1/recognizer.safetensors"
EVENTS = [(1, "buzz"), (5, "chirp"), (10.5, "buzz")]
RECORDING_SECONDS = 12
IGNORE_FORK_WARNING = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def read_rows(path):
    with open(path, newline="", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def recognizer_path(recognizer_path):
    """A private copy of the shared recognizer, with the file of examples beside it."""
    for path in recognizer_path.parent.glob(f"{recognizer_path.stem}*"):
        shutil.copy(path, path.name)
    return Path(recognizer_path.name)


@pytest.mark.parametrize("run_with_fault", [assert_fails_on_full_disk, run_until_killed])
@IGNORE_FORK_WARNING
def test_update_and_enroll_keep_old_file_after_fault(recognizer_path, run_with_fault, capsys):
    update = "update", recognizer_path, "--add", write_examples("ex", ["knock"], [1])
    for command in (update, ("enroll", "ex", "--output", recognizer_path, "--overwrite")):
        old_content = recognizer_path.read_bytes()
        run_with_fault(*command)
        assert recognizer_path.read_bytes() == old_content
        run_cli(*command)
        assert "knock" in Recognizer.load(recognizer_path).classes
        assert not list(Path().glob(".*"))


@IGNORE_FORK_WARNING
def test_detect_keeps_old_table_after_fault(recognizer_path, capsys):
    for name in "ab":
        write_audio(f"site/{name}.wav", generate_recording([(1, "buzz")], 3))
    run_cli("detect", recognizer_path, "site/a.wav", "--output=out.csv")
    old_table = Path("out.csv").read_text()
    command = "detect", recognizer_path, "site", "--output=out.csv"
    assert_fails_on_full_disk(*command, max_size=5)
    run_until_killed(*command)
    assert Path("out.csv").read_text() == old_table
    capsys.readouterr()
    run_cli(*command)
    assert "2 of them had been searched before" in capsys.readouterr().err
    assert {Path(row["file"]).name for row in read_rows("out.csv")} == {"a.wav", "b.wav"}
    assert not list(Path().glob(".*"))


def test_fit_resumes_after_full_disk(capsys):
    options = *TINY, "--model.features.hop=499"
    run_fit(*TINY, output="first")  # generates the clips
    assert_fails_on_full_disk("fit", *options, "--output=run", max_size=100_000)
    expected = run_fit(*options, output="whole")
    # Only the first checkpoint fits, as it has no optimizer state yet.
    max_size = Path("whole/checkpoints/last.ckpt").stat().st_size - 2000
    assert_fails_on_full_disk("fit", *options, "--output=run", max_size=max_size)
    assert Path("run/checkpoints/last.ckpt").exists()
    assert get_metrics(run_fit(*options)) == get_metrics(expected)


def write_variants(waveform):
    """Write `waveform` into `site/` as recorders, phones and other tools would."""
    waveform = waveform.astype(np.float32)
    halves = np.array_split(waveform, 2)
    wav, flac = (encode_with_libsndfile(waveform, name) for name in ("a.wav", "a.flac"))
    contents = {
        "no_xing.mp3": encode_with_ffmpeg(waveform, "no_xing.mp3"),
        "chained.ogg": b"".join(encode_with_libsndfile(half, "a.ogg") for half in halves),
        "zero_size.wav": wav[:4] + bytes(4) + wav[8:40] + bytes(4) + wav[44:],
        "unknown_length.flac": flac[:22] + bytes(4) + flac[26:],
        "phone.m4a": encode_with_ffmpeg(waveform, "aac.m4a"),
        "camera.MOV": encode_with_ffmpeg(waveform, "pcm.MOV", with_video=True),
        "dc_offset.flac": encode_with_libsndfile(0.5 * waveform + 0.2, "a.flac"),
        os.fsdecode(b"caf\xe9.wav"): wav,
    }
    Path("site").mkdir()
    return [write_file(f"site/{name}", content) for name, content in contents.items()]


def test_detect_finds_same_events_in_every_variant(recognizer_path, capsys):
    paths = write_variants(generate_recording(EVENTS, RECORDING_SECONDS))
    run_cli("detect", recognizer_path, "site", "--output=out.csv")
    events = {}
    for row in read_rows("out.csv"):
        events.setdefault(row["file"], []).append((float(row["start"]), row["label"]))
    expected = [(pytest.approx(start, abs=0.25), label) for start, label in EVENTS]
    assert list(events.values()) == [expected] * len(paths)


def test_predict_gives_same_label_for_every_variant(recognizer_path, capsys):
    paths = write_variants(generate_sound("buzz", 9))
    run_cli("predict", recognizer_path, "site", "--output=out.csv")
    assert [row["label"] for row in read_rows("out.csv")] == ["buzz"] * len(paths)


def test_detect_marks_truncated_file(recognizer_path, capsys):
    content = encode_with_libsndfile(generate_recording(EVENTS, RECORDING_SECONDS), "a.rf64")
    path = write_file("a.wav", content[: len(content) * 2 // 3])
    run_cli("detect", recognizer_path, path, "--output=out.csv")
    assert [row["label"] for row in read_rows("out.csv")] == ["buzz", "chirp"]
    assert "truncated" in capsys.readouterr().err


@pytest.mark.parametrize("damage", ["not writable", "corrupt"])
def test_detect_survives_unusable_cache(recognizer_path, damage, monkeypatch, capsys):
    monkeypatch.setenv("AUDIOFEW_CACHE", "cache")
    if damage == "not writable":
        Path("cache").touch()
    path = write_audio("a.wav", generate_recording(EVENTS, RECORDING_SECONDS))
    run_cli("detect", recognizer_path, path, "--output=first.csv")
    for entry in Path("cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-3])
    run_cli("detect", recognizer_path, path, "--output=second.csv")
    assert len(read_rows("first.csv")) == len(EVENTS)
    assert read_rows("second.csv") == read_rows("first.csv")


@given(st.text('ab.,;\t\n\r"\\/ 1-e~\0', max_size=40))
def test_folder_reads_or_names_corrupt_table(text):
    Path("list.csv").write_text("path,label,start,end\n" + text)
    try:
        assert all(row.label for row in Folder("list.csv").manifest())
    except InputError as error:
        assert "list.csv" in str(error)  # noqa: PT017


def list_key_paths(value):
    """Return the sequence of keys that leads to each node of a JSON value."""
    if not isinstance(value, dict | list):
        return []
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return [(key, *path) for key, child in children for path in [(), *list_key_paths(child)]]


@settings(max_examples=40)
@given(st.data(), st.sampled_from([None, -1, 0, 3, 0.5, "", "x", [], {}, [1], float("nan")]))
def test_load_opens_or_names_recognizer_with_corrupt_header(data, value):
    with safetensors.safe_open(FORMAT_1_RECOGNIZER, "np") as file:
        header = json.loads(file.metadata()["audiofew"]) | {"trained_on": {"dataset": "Synthetic"}}
    *parent_keys, last_key = data.draw(st.sampled_from(list_key_paths(header)))
    parent = header
    for key in parent_keys:
        parent = parent[key]
    parent[last_key] = value
    arrays = safetensors.numpy.load_file(FORMAT_1_RECOGNIZER)
    safetensors.numpy.save_file(arrays, "a.safetensors", {"audiofew": json.dumps(header)})
    try:
        recognizer = Recognizer.load("a.safetensors")
    except InputError as error:
        assert "a.safetensors" in str(error)  # noqa: PT017
    else:
        assert recognizer.licence
        (prediction,) = recognizer.predict(generate_sound("buzz"), sample_rate=16000)
        assert 0 <= prediction.probability <= 1
