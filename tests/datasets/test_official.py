"""The official datasets' layouts."""

import os
import struct
import zipfile
from collections import Counter
from pathlib import Path

import fakes
import numpy as np
import pytest
from helpers import SHORT_RUN, get_error_message, read_results, run_cli, run_fit
from hypothesis import given
from hypothesis import strategies as st

from audiofew import InputError
from audiofew.datamodules.partition import split_by_folds
from audiofew.datasets.dcase import DCASE2018, DCASE2019
from audiofew.datasets.env_fsd50k import EnvFSD50K, read_leaf_classes
from audiofew.datasets.esc50 import ESC10, ESC50
from audiofew.datasets.extraction import extract_archives
from audiofew.datasets.fsdkaggle2018 import FSDKaggle2018
from audiofew.datasets.noise import TUTScenes2016
from audiofew.datasets.nsynth import NSynth
from audiofew.datasets.segments import list_segments
from audiofew.datasets.speech_commands import SpeechCommands
from audiofew.datasets.urbansound8k import UrbanSound8K

REAL_DATA = Path(os.getenv("AUDIOFEW_DATA", "none")).absolute()  # read before the tests replace it


@pytest.mark.parametrize(
    ("dataset_class", "train", "test"),
    [
        (DCASE2018, 6122, 2518),
        (DCASE2019, 9185, 4185),
        (UrbanSound8K, 7859, 873),
        (ESC50, 1600, 400),
        (ESC10, 320, 80),
    ],
)
def test_manifest_of_real_metadata_gives_official_split(dataset_class, train, test):
    dataset = dataset_class(REAL_DATA / dataset_class.directory_name)
    if not (dataset.root / dataset.metadata[0]).exists():
        pytest.skip(f"$AUDIOFEW_DATA does not hold {dataset_class.directory_name}")
    manifest = dataset.manifest()
    assert len(manifest) == dataset_class.size
    assert [len(part.rows) for part in split_by_folds(manifest, 1, None).values()] == [
        train,
        0,
        test,
    ]


@pytest.mark.parametrize("dataset_class", [DCASE2018, DCASE2019])
def test_dcase_reads_splits_with_and_without_header(dataset_class):
    manifest = dataset_class().manifest()
    assert [len(part.rows) for part in split_by_folds(manifest, 1, None).values()] == [30, 0, 20]
    assert dataset_class().describe_deviation(manifest) == "30 training and 20 test clips"
    assert {DCASE2018: (6122, 2518), DCASE2019: (9185, 4185)}[
        dataset_class
    ] == dataset_class.official_split_sizes


@pytest.mark.parametrize(
    "dataset_class",
    [
        ESC50,
        UrbanSound8K,
        DCASE2018,
        DCASE2019,
        EnvFSD50K,
        TUTScenes2016,
        NSynth,
        FSDKaggle2018,
        SpeechCommands,
    ],
)
def test_list_archives_has_checksums(dataset_class):
    archives = dataset_class().list_archives()
    assert archives
    assert all(
        len(archive.md5) == 32 and archive.url.startswith("https://") for archive in archives
    )


@given(st.floats(0.01, 31))
def test_list_segments_covers_all_but_short_remainder(seconds):
    segments = list_segments(seconds)
    assert [start for start, _ in segments] == [5 * index for index in range(len(segments))]
    assert all(end - start == 5 for start, end in segments[:-1])
    assert 0 <= seconds - segments[-1][1] < 2
    assert segments[-1][1] - segments[-1][0] >= min(2, seconds) - 1e-9


def test_env_fsd50k_keeps_single_environmental_leaves():
    durations = {
        "Bark": [11, 0.3],
        "Frog": [7],
        "Bark,Frog": [1],
        "Bark,Cough": [1],
        "Cough": [1],
        "Dog": [1],
    }
    manifest = EnvFSD50K(fakes.write_fsd50k(Path("fsd"), durations)).manifest()
    assert Counter((row.label, row.source) for row in manifest) == {
        ("Bark", "freesound:0"): 2,
        ("Bark", "freesound:1"): 1,
        ("Frog", "freesound:100"): 2,
    }
    assert (len(read_leaf_classes()), sum(read_leaf_classes().values())) == (143, 91)


def test_incomplete_dataset_is_refused_with_count_and_examples():
    fakes.write_fsd50k(Path("fsd"), {"Bark": [0.3] * 4})
    Path("fsd/FSD50K.dev_audio/2.wav").unlink()
    with pytest.raises(InputError, match=r"(?s)1 of 4 .*2\.wav: missing"):
        EnvFSD50K("fsd").manifest()
    for path in sorted(fakes.write_esc50(Path("esc")).glob("audio/*"))[:200]:
        path.unlink()
    message = get_error_message("fit", "--config=proto_ha", *SHORT_RUN, "--data.root=esc")
    assert "200 of 300 audio files are missing" in message
    assert message.count(".wav") == 5


def test_extract_archives_joins_split_zip():
    pytest.importorskip("stream_unzip")
    members = {f"audio/{n}.wav": np.random.default_rng(n).bytes(30_000) for n in range(4)}
    with zipfile.ZipFile("whole.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("audio")
        for name, content in members.items():
            archive.writestr(name, content)
    stream = struct.pack("<I", 0x08074B50) + Path("whole.zip").read_bytes()
    volumes = [Path("a.z01"), Path("a.z02"), Path("a.zip")]
    for index, volume in enumerate(volumes):
        volume.write_bytes(stream[50_000 * index :][:50_000])
    extract_archives(volumes[::-1], Path("out"))
    assert {name: Path("out", name).read_bytes() for name in members} == members
    with pytest.raises(InputError, match=r"a\.zip cannot be extracted"):
        extract_archives([volumes[0], volumes[2]], Path("other"))


def test_cross_dataset_test_names_shared_classes_and_sources(capsys):
    run_cli(
        "fit",
        "--config=proto_net",
        *SHORT_RUN,
        "--model.encoder.channels=[4,4,4]",
        "--test=false",
        "--output=a",
    )
    run_cli(
        "test",
        "--ckpt_path=a/checkpoints/best.ckpt",
        "--config=urbansound8k_episodes",
        "--output=b",
    )
    shared = read_results("b")["shared_with_training"]
    assert shared["classes"] == ["siren"]
    assert shared["sources"] > 0
    assert "The model was trained on ESC-50" in capsys.readouterr().out


def test_nsynth_merges_subsets_and_labels_by_instrument():
    manifest = NSynth().manifest()
    expected = {f"bass_synthetic_{index:03}": 6 for index in range(10)}
    assert Counter(row.label for row in manifest) == expected
    assert all(row.path.is_file() and row.path.name.startswith(row.label) for row in manifest)
    assert {row.fold for row in manifest} == {1, 2, 3, 4, 5}
    assert NSynth().describe_deviation(manifest) == "60 clips, not 305,979"


def test_nsynth_names_damaged_table():
    (fakes.write_nsynth(Path("nsynth")) / "nsynth-test/examples.json").write_text("[1")
    with pytest.raises(InputError, match=r"examples\.json is not the dataset's official table"):
        NSynth("nsynth").manifest()


def test_fsdkaggle2018_segments_clips_and_keeps_official_test_set():
    root = fakes.write_fsdkaggle2018(Path("kaggle"))
    fakes.write_sound(root / "FSDKaggle2018.audio_train/00000000.wav", seconds=7.5)
    manifest = FSDKaggle2018(root).manifest()
    segments = [(row.label, row.start, row.end) for row in manifest if row.source == "freesound:0"]
    assert segments == [("Bark", 0, 5), ("Bark", 5, 7.5)]
    assert all((row.fold == 1) == row.path.parent.name.endswith("test") for row in manifest)
    assert FSDKaggle2018(root).describe_deviation(manifest) == "48 clips, not 11,073"


def test_speech_commands_uses_official_lists_and_omits_background_noise():
    manifest = SpeechCommands().manifest()
    assert {row.label for row in manifest} == set(fakes.WORDS)
    assert Counter(row.fold for row in manifest) == {1: 8, 2: 8, 3: 32}
    assert {row.source for row in manifest if row.fold == 1} == {"speech_commands:00000000"}


@pytest.mark.parametrize("overlay", ["nsynth", "fsdkaggle2018", "speech_commands"])
def test_fit_runs_on_metaaudio_dataset(overlay):
    options = "--model.encoder.channels=[4,4,4]", "--model.features.hop=4000"
    results = run_fit("--config=proto_net", f"--config={overlay}", *SHORT_RUN, *options)
    assert results["test"]
    assert "altered" in results["data"]["dataset"]
