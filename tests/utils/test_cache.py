import os
import time
from pathlib import Path

import pytest

from audiofew import InputError
from audiofew.utils.cache import (
    get_cached_directory,
    read_cached_json,
    write_cached_bytes,
    write_cached_json,
)
from audiofew.utils.hashing import fingerprint_files, hash_json

CORRUPTIONS = {
    "emptied": lambda path: path.write_bytes(b""),
    "edited": lambda path: path.write_bytes(path.read_bytes()[:-1] + b"7"),
    "deleted": lambda path: path.unlink(),
    "directory": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def write_frames(directory):
    (directory / "frames").write_bytes(bytes(100_000))
    set_age(directory / "frames", 10)  # so that an edit changes its modification time


def set_age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_damaged_value_is_a_miss(cache, corruption):
    write_cached_json("values", "key", 123)
    assert read_cached_json("values", "key") == 123
    CORRUPTIONS[corruption](cache / "values/key")
    assert read_cached_json("values", "key") is None
    write_cached_json("values", "key", 123)
    assert read_cached_json("values", "key") == 123


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_damaged_directory_is_rebuilt(cache, corruption):
    directory = get_cached_directory("features", "key", write_frames)
    assert get_cached_directory("features", "key", pytest.fail) == directory
    CORRUPTIONS[corruption](directory / "frames")
    assert get_cached_directory("features", "key", write_frames) == directory
    assert (directory / "frames").read_bytes() == bytes(100_000)
    assert os.listdir(cache / "features") == ["key"]


def test_unwritable_cache_only_recomputes(cache, caplog):
    cache.touch()  # a file in place of the directory, which also stops root
    write_cached_json("values", "key", 123)
    assert read_cached_json("values", "key") is None
    assert (get_cached_directory("features", "key", write_frames) / "frames").is_file()
    assert "not writable" in caplog.text
    assert fingerprint_files([cache]) == fingerprint_files([cache])


def test_values_stay_within_limit(cache, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE_LIMIT_GB", "0.05")  # 1 MB for each namespace of values
    for index in range(100):
        write_cached_bytes("values", hash_json(index), bytes(50_000))
    assert 500_000 < sum(path.stat().st_size for path in (cache / "values").iterdir()) <= 1e6


def test_directories_are_evicted_by_last_use(cache, monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE_LIMIT_GB", "0.00025")
    for key, age_seconds in {"reused": 9000, "unused": 5000}.items():
        set_age(get_cached_directory("features", key, write_frames), age_seconds)
    (cache / "features/.killed.partial").mkdir()
    set_age(cache / "features/.killed.partial", 10**6)
    get_cached_directory("features", "reused", pytest.fail)
    get_cached_directory("features", "new", write_frames)
    assert sorted(os.listdir(cache / "features")) == ["new", "reused"]


def test_directories_in_use_are_kept_beyond_limit(monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE_LIMIT_GB", "0")
    directories = [get_cached_directory("features", key, write_frames) for key in "ab"]
    assert all((directory / "frames").is_file() for directory in directories)


def test_invalid_limit_is_named(monkeypatch):
    monkeypatch.setenv("AUDIOFEW_CACHE_LIMIT_GB", "lots")
    with pytest.raises(InputError, match="AUDIOFEW_CACHE_LIMIT_GB=lots"):
        write_cached_json("values", "key", 1)


def test_fingerprint_files_follows_content_and_survives_damaged_cache(cache):
    path = Path("a.wav")
    path.write_text("first")
    expected = fingerprint_files([path])
    for entry in (cache / "fingerprints").iterdir():
        entry.write_text("junk")
    assert fingerprint_files([path]) == expected
    path.write_text("second")
    assert fingerprint_files([path]) != expected
