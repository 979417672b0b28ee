import errno
import os
from pathlib import Path

import pytest
from encoding import encode_signal

from audiofew import InputError
from audiofew.audio.search import find_audio, match_stems


def create_files(*names, content=b""):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def find_names(**options):
    return [path.name for path in find_audio(Path("site"), **options)]


def test_find_audio_skips_other_files_and_symlink_cycles():
    create_files("site/a/Ünï 音.WAV", "site/a/b.m4a", "site/a/._b.wav", "site/.DS_Store")
    create_files("site/x.csv", "site/.git/c.wav", "site/$RECYCLE.BIN/d.wav")
    Path("site/a/cycle").symlink_to(Path("site").absolute())
    os.mkfifo("site/pipe")
    assert find_names() == ["b.m4a", "Ünï 音.WAV"]


def test_find_audio_lists_video_rare_suffixes_and_undecodable_names():
    names = [
        "a.MOV",
        "b.mkv",
        "c.avi",
        "d.m4b",
        "e.mp2",
        "f.bwf",
        "g.sph",
        os.fsdecode(b"\xe9.wav"),
    ]
    create_files(*(f"site/{name}" for name in names))
    assert find_names() == names


def test_find_audio_checks_signature_of_unknown_suffixes():
    create_files("site/REC001", content=encode_signal("a.wav", 0.3))
    create_files("site/b.dat", content=encode_signal("aac.m4a", 0.3))
    create_files("site/README", "site/main.ts", content=b"Good morning")
    create_files("site/notes.log1", content="notes".encode("utf-16"))
    create_files("site/photo.heic", content=b"\0\0\0\x18ftypheic\0\0\0\0")
    assert find_names() == ["REC001", "b.dat"]


def test_find_audio_reports_unreadable_directory(monkeypatch):
    create_files("site/a.wav", "site/locked/b.wav")
    scandir = os.scandir

    def deny_locked_directory(path):  # permissions do not bind root
        if Path(path).name == "locked":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", deny_locked_directory)
    with pytest.raises(InputError, match=r"site/locked: cannot be read \(Permission denied"):
        find_names()
    errors = {}
    assert find_names(on_error=errors.__setitem__) == ["a.wav"]
    assert list(errors) == [Path("site/locked")]


def test_find_audio_reports_dangling_symlink():
    create_files("site/a.wav")
    Path("site/card").symlink_to("unmounted")
    with pytest.raises(InputError, match="site/card: cannot be read"):
        find_names()


def test_match_stems_finds_converted_files():
    create_files("a.wav", "a.ogg", "b.mp3", "b.flac")
    paths = match_stems([Path("a.wav"), Path("b.wav"), Path("c.wav")])
    assert paths == [Path("a.wav"), Path("b.flac"), Path("c.wav")]
