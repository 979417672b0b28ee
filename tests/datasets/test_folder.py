import unicodedata
from pathlib import Path

import fakes
import numpy as np
import pytest
import soundfile
from helpers import SHORT_RUN, run_fit
from hypothesis import given
from hypothesis import strategies as st

from audiofew import InputError
from audiofew.datasets.folder import Folder

FOLDER_OPTIONS = (
    "--data=FolderDataModule",
    *(option for option in SHORT_RUN if "test_queries" not in option),
)


def read_rows(text):
    Path("clips.csv").write_bytes(text.encode())
    return [(r.path.as_posix(), r.label, r.start, r.end) for r in Folder("clips.csv").manifest()]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,start,end\na/1.wav,owl,0.5,2\nb é.wav,NA,,\n",
        "\ufeffFile Name;Class;Start (s);End (s)\r\na\\1.wav;owl;0,5;2\r\nb é.wav;NA;;\r\n",
        "Clips\n\nnotes\tLABEL\tPATH\tstart\tend\n\nx\t owl \ta/1.wav\t.5\t2\n\t\t\t\t\n\tNA\tb é.wav",
        'sep=,\npath, label, start, end\n"b é.wav", "NA"\na/1.wav, owl, 0.5, 2\na/1.wav,owl,0.5,2,,\n',
    ],
)
def test_folder_reads_table_dialects(text):
    assert read_rows(text) == [("b é.wav", "NA", 0, None), ("a/1.wav", "owl", 0.5, 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.wav,owl\n", "no header .*with the columns path and label"),
        ("path,label\n", "no rows"),
        ("path,label\n\na.wav,\n", "line 3: the label is empty"),
        ("path,label\na,b.wav,owl\n", "line 2: it has more cells"),
        ('path,label\n"a.wav,owl\nb.wav,bat\n', "quotes"),
        ("path,label\na.wav,owl\na.wav,bat\n", "line 3: a.wav is bat, but owl"),
        ("path,class,species\na.wav,bird,owl\nb.wav,bird,jay\n", "class and species"),
        ("path,label,start,end\na.wav,owl,3,2\n", "line 2: it runs from 3 s"),
        ("path,label,fold\na.wav,owl,\n", "line 2: folds"),
    ],
)
def test_folder_names_table_errors(text, message):
    with pytest.raises(InputError, match=message):
        read_rows(text)


@given(st.text(alphabet='ab,;"\n\r\t\x00 1.-~', max_size=40))
def test_folder_parses_or_refuses_arbitrary_text(text):
    try:
        rows = read_rows(f"path,label,start\n{text}")
    except InputError:
        return
    assert all(label for _, label, *_ in rows)


def test_folder_keeps_source_in_one_fold():
    read_rows("path,label,source\n" + "".join(f"{n}.wav,{n % 3},r{n % 10}\n" for n in range(60)))
    pairs = {(row.source, row.fold) for row in Folder("clips.csv").manifest()}
    assert len(pairs) == 10
    assert {fold for _, fold in pairs} == {1, 2, 3, 4, 5}


def test_fit_accepts_unequal_classes_and_clip_lengths():
    for label in range(8):
        for clip_index in range(7 + label):
            fakes.write_sound(
                Path(f"mine/{label}/{clip_index}.FLAC"),
                label,
                clip_index,
                (0.05, 0.3, 1.2)[clip_index % 3],
                8000,
            )
    Path("mine/notes.csv").touch()
    Path("mine/0/._0.wav").touch()
    few_shot = run_fit(
        "--config=proto_ha",
        *FOLDER_OPTIONS,
        "--data.root=mine",
        "--data.test_classes=[0, 7]",
        "--model.encoder.channels=[4,4,4]",
    )
    assert (list(few_shot["test"]), few_shot["data"]["queries"]) == (
        ["2way_1shot", "2way_5shot"],
        2,
    )
    short_run = (
        "--model.features.hop=4096",
        "--data.batch_size=4",
        "--trainer.limit_train_batches=2",
    )
    supervised = run_fit(
        "--config=mcta",
        "--config=no_augmentation",
        *FOLDER_OPTIONS,
        "--data.root=mine",
        *short_run,
        output="b",
    )
    assert len(supervised["test"]["top1"]["per_class"]) == 8
    fakes.write_sound(Path("mine/loose.wav"))
    with pytest.raises(InputError, match=r"(?s)no class.*loose\.wav"):
        Folder("mine").manifest()


def test_folder_unifies_labels_and_reads_time_units_in_table():
    rows = read_rows("path,label,start,end (ms)\na.wav,owl,1:30,91000\nb.wav,Owl,0,500\n")
    assert rows == [("a.wav", "owl", 90, 91), ("b.wav", "owl", 0, 0.5)]


def test_folder_unifies_spellings_of_class_directories():
    spellings = ["café", "café", unicodedata.normalize("NFD", "café"), "Café", "a%3Fb"]
    for index, spelling in enumerate(spellings):
        fakes.write_sound(Path("mine", spelling, f"{index}.wav"))
    assert sorted(row.label for row in Folder("mine").manifest()) == ["a?b", *["café"] * 4]


def test_folder_warns_of_class_directory_without_audio(caplog):
    fakes.write_sound(Path("mine/owl/a.wav"))
    Path("mine/bat").mkdir()
    Folder("mine").manifest()
    assert "bat holds no audio" in caplog.text


def test_folder_refuses_channel_that_training_would_ignore():
    soundfile.write("a.wav", np.zeros((100, 2)), 16000)
    with pytest.raises(InputError, match="line 2: it selects channel 2"):
        read_rows("path,label,channel\na.wav,owl,2\n")
