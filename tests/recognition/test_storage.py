import json
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import COMMAND, assert_fails_on_full_disk, get_error_message, run_cli, run_until_killed
from sounds import CLASSES, RATE, generate_recording, generate_sound, write_audio, write_examples

from audiofew import InputError, Recognizer
from audiofew.audio.reader import resample

PATH, EXAMPLES_PATH = Path("a.safetensors"), Path("a.examples.safetensors")


@pytest.fixture
def copied(recognizer_path):
    shutil.copy(recognizer_path, PATH)
    shutil.copy(recognizer_path.with_suffix(".examples.safetensors"), EXAMPLES_PATH)


def rewrite_file(source, target, modify):
    with safetensors.safe_open(source, "np") as file:
        header = json.loads(file.metadata()["audiofew"])
    arrays = safetensors.numpy.load_file(source)
    modify(header, arrays)
    safetensors.numpy.save_file(arrays, target, {"audiofew": json.dumps(header)})


def test_recognizer_file_holds_no_audio_and_no_file_names():
    sizes = []
    for seconds in (0.6, 5):
        for kind in CLASSES:
            write_audio(f"{seconds}/{kind}/confidential.wav", generate_sound(kind, 0, seconds))
        Recognizer.enroll(str(seconds)).save(PATH, overwrite=True)
        arrays = safetensors.numpy.load_file(PATH)
        sizes.append(sum(a.nbytes for name, a in arrays.items() if name.startswith("recognizer/")))
    assert sizes[0] == sizes[1]
    assert b"confidential" not in PATH.read_bytes()
    assert b"freesound:" not in PATH.read_bytes()
    assert b"confidential" in EXAMPLES_PATH.read_bytes()


@pytest.mark.parametrize("sample_rate", [8000, 12000, 16000, 96000])
def test_predict_needs_no_examples_file_at_any_rate(recognizer_path, sample_rate):
    shutil.copy(recognizer_path, PATH)
    waveforms = [resample(generate_sound(kind, 9), RATE, sample_rate) for kind in CLASSES]
    rows = Recognizer.load(PATH).predict(waveforms, sample_rate=sample_rate)
    assert [row.label for row in rows] == [*CLASSES]
    enrolled = Recognizer.enroll(write_examples("ex"))
    assert rows == enrolled.predict(waveforms, sample_rate=sample_rate)


def test_detect_needs_no_examples_file(recognizer_path):
    shutil.copy(recognizer_path, PATH)
    recording = generate_recording([(2, "chirp"), (6, "buzz")], seconds=9)
    events = Recognizer.load(PATH).detect(resample(recording, RATE, 22050), sample_rate=22050)
    assert [(event.label, round(event.start)) for event in events] == [("chirp", 2), ("buzz", 6)]


def test_update_and_explain_name_a_missing_examples_file(recognizer_path):
    shutil.copy(recognizer_path, PATH)
    clip = write_audio("a.wav", generate_sound("buzz"))
    for arguments in (("update", PATH, "--remove=buzz"), ("explain", PATH, clip, "--output=a.png")):
        assert f"{EXAMPLES_PATH} is missing" in get_error_message(*arguments)
    Recognizer.load(PATH).save("b.safetensors")
    assert Path("b.safetensors").read_bytes() == recognizer_path.read_bytes()


def test_load_refuses_the_examples_file(copied):
    assert "holds only examples" in get_error_message("predict", EXAMPLES_PATH, "a.wav")


def test_update_names_a_damaged_examples_file(copied):
    data = bytearray(EXAMPLES_PATH.read_bytes())
    data[-100] ^= 1
    EXAMPLES_PATH.write_bytes(data)
    assert f"{EXAMPLES_PATH} is damaged" in get_error_message("update", PATH, "--remove=buzz")


def test_copy_of_a_recognizer_keeps_its_examples_when_the_original_is_updated(copied):
    shutil.copy(PATH, "backup.safetensors")
    run_cli("update", PATH, "--remove=buzz")
    assert len(Recognizer.load("backup.safetensors").examples) == 12
    assert len(Recognizer.load(PATH).examples) == 8


@pytest.mark.parametrize("new_name", ["b.safetensors", "moved.bin"])
def test_renamed_recognizer_keeps_its_examples_when_its_name_is_reused(copied, new_name):
    PATH.rename(new_name)
    run_cli("enroll", write_examples("ex", ["knock"], [0]), "--output", PATH)
    assert Recognizer.load(new_name).remove("buzz").classes == ["chirp", "whistle"]
    assert len(Recognizer.load(PATH).examples) == 1


def test_save_replaces_another_file_only_with_overwrite():
    write_examples("ex", ["buzz"], [0])
    PATH.write_text("mine")
    assert "--overwrite" in get_error_message("enroll", "ex", "--output", PATH)
    with pytest.raises(InputError, match="exists"):
        Recognizer.enroll("ex").save(PATH)
    assert PATH.read_text() == "mine"
    run_cli("enroll", "ex", "--output", PATH, "--overwrite")
    assert Recognizer.load(PATH).classes == ["buzz"]
    Recognizer.load(PATH).add({"chirp": (generate_sound("chirp"), RATE)}).save(PATH)
    assert Recognizer.load(PATH).classes == ["buzz", "chirp"]


def test_save_refuses_to_discard_an_update_made_since_loading(copied):
    edited, unedited = Recognizer.load(PATH).remove("buzz"), Recognizer.load(PATH)
    run_cli("update", PATH, "--remove=chirp")
    with pytest.raises(InputError, match="changed since it was loaded"):
        edited.save(PATH)
    with pytest.raises(InputError, match="changed since the recognizer was loaded"):
        unedited.remove("buzz")
    assert Recognizer.load(PATH).classes == ["buzz", "whistle"]


def test_concurrent_updates_with_different_caches_are_all_kept(copied, monkeypatch):
    processes = []
    for name in ("buzz", "chirp"):
        monkeypatch.setenv("AUDIOFEW_CACHE", f"cache_{name}")
        processes.append(subprocess.Popen([*COMMAND, "update", PATH, "--remove", name]))
    assert [process.wait(timeout=120) for process in processes] == [0, 0]
    assert {example.label for example in Recognizer.load(PATH).examples} == {"whistle"}


def test_update_keeps_modes_and_links(copied):
    PATH.chmod(0o640)
    EXAMPLES_PATH.chmod(0o600)
    link = Path("elsewhere/link.safetensors")
    link.parent.mkdir()
    link.symlink_to(PATH.absolute())
    run_cli("update", link, "--remove=buzz")
    assert [path.name for path in link.parent.iterdir()] == [link.name]
    assert link.is_symlink()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (PATH, EXAMPLES_PATH)] == [0o640, 0o600]
    assert len(Recognizer.load(PATH).examples) == 8


def test_new_examples_file_is_as_private_as_the_recognizer():
    PATH.touch(mode=0o600)
    run_cli("enroll", write_examples("ex", ["buzz"], [0]), "--output", PATH, "--overwrite")
    assert stat.S_IMODE(EXAMPLES_PATH.stat().st_mode) == 0o600


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("write_count", "is_committed"), [(0, False), (1, False), (2, True)])
def test_killed_update_leaves_consistent_files(copied, write_count, is_committed):
    run_until_killed("update", PATH, "--remove=buzz", writes=write_count)
    assert ("buzz" not in Recognizer.load(PATH).classes) == is_committed
    run_cli("update", PATH, "--remove=chirp")
    labels = {example.label for example in Recognizer.load(PATH).examples}
    assert labels == ({"whistle"} if is_committed else {"buzz", "whistle"})
    assert sorted(Path().glob("*safetensors*")) == [EXAMPLES_PATH, PATH]


@pytest.mark.parametrize("max_bytes", [100, 1_000_000])
def test_update_on_a_full_disk_changes_neither_file(copied, max_bytes):
    expected = {path: path.read_bytes() for path in Path().iterdir()}
    assert_fails_on_full_disk("update", PATH, "--remove=buzz", max_size=max_bytes)
    assert {path: path.read_bytes() for path in Path().iterdir()} == expected


@pytest.mark.parametrize(
    ("modify", "expected"),
    [
        (lambda header, _: header["recognizer"].update(format=99), "newer audiofew"),
        (lambda header, _: header["recognizer"].update(band=[0, 1e12]), "damaged"),
        (lambda header, _: header["recognizer"]["classes"].append("owl"), "damaged"),
        (lambda _, arrays: arrays.pop("recognizer/variants/0"), "damaged"),
        (lambda _, arrays: arrays["recognizer/embeddings"].fill(np.nan), "damaged"),
        (lambda _, arrays: arrays.update({"recognizer/embeddings": np.ones((12, 3))}), "damaged"),
        (lambda _, arrays: arrays.pop("whitening.matrix"), "damaged"),
    ],
)
def test_predict_names_a_damaged_or_newer_file(recognizer_path, modify, expected):
    rewrite_file(recognizer_path, PATH, modify)
    message = get_error_message("predict", PATH, write_audio("a.wav", generate_sound("buzz")))
    assert str(PATH) in message
    assert expected in message


def test_predict_imports_no_class_that_the_file_names(recognizer_path):
    def modify(header, arrays):
        header["parts"]["encoder"]["name"] = "os.system"
        del arrays["graphs/encode"], arrays["graphs/pool"]

    rewrite_file(recognizer_path, PATH, modify)
    message = get_error_message("predict", PATH, write_audio("a.wav", generate_sound("buzz")))
    assert "not part of audiofew" in message


def test_predict_names_a_truncated_file(recognizer_path):
    PATH.write_bytes(recognizer_path.read_bytes()[:-1000])
    assert f"{PATH} is damaged" in get_error_message("predict", PATH, "a.wav")
