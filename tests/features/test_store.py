import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from fakes import write_sound

import audiofew
from audiofew import InputError
from audiofew.audio.reader import Clip, read_audio
from audiofew.augment import Traditional, traditional
from audiofew.features import DeltaLogMel, IMFogram, LogMel, cache_key, store
from audiofew.features.cache_key import compute_cache_key
from audiofew.features.store import FeatureStore

FEATURE_CACHE = Path("cache/features")


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE", str(tmp_path / "cache"))
    return [Clip(write_sound(tmp_path / f"{i}.wav", i, seconds=0.2 * (i + 1))) for i in range(4)]


def test_store_holds_features_of_each_clip(clips):
    feature_store = FeatureStore(LogMel(), clips)
    assert len(feature_store) == 4
    for index, clip in enumerate(clips):
        expected = LogMel()(torch.from_numpy(read_audio(clip, 16000))).T
        assert np.array_equal(feature_store[index], expected)
        assert np.array_equal(feature_store.frames[feature_store.offsets[index]], expected[0])


def test_concurrent_stores_read_each_clip_once(clips, monkeypatch):
    read_clips = []
    monkeypatch.setattr(
        store, "read_audio", lambda clip, rate: read_clips.append(clip) or read_audio(clip, rate)
    )
    with ThreadPoolExecutor(3) as executor:
        directories = set(executor.map(lambda _: FeatureStore(LogMel(), clips).directory, range(3)))
    assert len(read_clips) == len(clips)
    assert len(directories) == 1


def test_store_is_recomputed_for_other_settings_segments_and_audio(clips):
    original, path = FeatureStore(LogMel(), clips), clips[0].path
    assert FeatureStore(LogMel(hop=256), clips).lengths[0] > original.lengths[0]
    assert FeatureStore(LogMel(), [Clip(path, 0, 0.1), *clips[1:]]).lengths[0] < original.lengths[0]
    status = path.stat()
    write_sound(path, 9, seconds=0.2)  # other audio, with the same size and modification time
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not np.array_equal(FeatureStore(LogMel(), clips)[0], original[0])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (LogMel(boost=10000), LogMel(boost=10000.0)),
        (LogMel(), LogMel(boost=50, deltas=True)),
        (LogMel(), DeltaLogMel(16000, 2048, 497)),
        (IMFogram(mask_factor=2), IMFogram(mask_factor=2.0, smoothing=4, compression="log1p")),
    ],
)
def test_cache_key_is_equal_for_equal_stored_values(clips, first, second):
    assert compute_cache_key(first, clips, []) == compute_cache_key(second, clips, [])


def test_cache_key_ignores_numeric_type_of_segments_and_transforms(clips):
    keys = [
        compute_cache_key(LogMel(), [Clip(clips[0].path, 0, end)], Traditional(end).variants())
        for end in (1, 1.0, 2)
    ]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    "module_path", ["features/iterative_filtering.py", "audio/reader.py", "augment/traditional.py"]
)
def test_cache_key_changes_when_source_constant_is_edited(clips, monkeypatch, module_path):
    package = Path("package").absolute()
    for name in ("audio", "augment", "features"):
        shutil.copytree(Path(audiofew.__file__).parent / name, package / name)
    monkeypatch.setattr(cache_key, "PACKAGE_DIRECTORY", package)
    monkeypatch.setattr(traditional, "__file__", str(package / "augment/traditional.py"))
    arguments = IMFogram(), clips, Traditional().variants()
    original_key = compute_cache_key(*arguments)
    with (package / module_path).open("a") as file:
        file.write("EDITED_CONSTANT = 1\n")
    assert compute_cache_key(*arguments) != original_key


def test_cache_key_is_not_reused_for_unserializable_argument(clips):
    class Weighted(LogMel):
        def __init__(self, weights):
            super().__init__()

    features = Weighted(torch.zeros(10_000))  # its repr omits most values
    assert compute_cache_key(features, clips, []) != compute_cache_key(features, clips, [])


@pytest.mark.parametrize("file_name", ["frames.f32", "lengths.npy"])
@pytest.mark.parametrize("damage", ["delete", "truncate", "overwrite"])
def test_damaged_store_is_recomputed(clips, file_name, damage):
    original = FeatureStore(LogMel(), clips)
    expected, path = original.frames.copy(), original.directory / file_name
    size = path.stat().st_size
    path.unlink()
    if damage != "delete":
        path.write_bytes(bytes(size if damage == "overwrite" else size // 2))
        os.utime(path, (1, 1))  # a write within the same clock tick could keep the timestamp
    assert np.array_equal(FeatureStore(LogMel(), clips).frames, expected)
    assert list(FEATURE_CACHE.iterdir()) == [FEATURE_CACHE / original.directory.name]


def test_interrupted_build_is_replaced(clips):
    original = FeatureStore(LogMel(), clips)
    expected = original[3].copy()
    partial_directory = original.directory.with_name(f".{original.directory.name}.partial")
    shutil.move(original.directory, partial_directory)
    (partial_directory / "frames.f32").unlink()
    (partial_directory / "frames.f32").write_bytes(b"half")
    assert np.array_equal(FeatureStore(LogMel(), clips)[3], expected)
    assert not partial_directory.exists()


def test_least_recently_used_store_is_evicted_above_cache_limit(clips, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE_LIMIT_GB", "0.00001")
    old_directory = FeatureStore(LogMel(), clips).directory
    os.utime(old_directory, (1, 1))
    assert FeatureStore(LogMel(hop=256), clips).directory.exists()
    assert not old_directory.exists()


def test_failed_build_names_every_invalid_clip_and_leaves_no_state(clips, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    clips[0].path.unlink()
    clips[1].path.write_bytes(b"")
    clips[3].path.write_bytes(clips[3].path.read_bytes()[:2000])
    with pytest.raises(
        InputError, match=r"(?s)3 audio.*0.wav: missing.*1.wav: empty.*3.wav: trunc"
    ):
        FeatureStore(LogMel(), clips)
    assert not list(FEATURE_CACHE.iterdir())
    assert torch.get_num_threads() == 2
