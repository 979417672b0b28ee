import os
import stat
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import limit_file_size

from audiofew.utils.filesystem import (
    build_directory,
    lock_path,
    replace_atomically,
    write_atomically,
)


def list_names():
    return sorted(os.listdir())


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_write_atomically_keeps_mode(mode):
    path = Path("a.txt")
    path.touch()
    path.chmod(mode)
    with replace_atomically(path) as temporary_path:
        assert not temporary_path.stat().st_mode & 0o077
        temporary_path.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
    assert list_names() == ["a.txt"]


def test_write_atomically_gives_new_file_default_mode():
    Path("reference").touch()
    write_atomically(Path("a"), "new")
    assert Path("a").stat().st_mode == Path("reference").stat().st_mode


@pytest.mark.parametrize("target_exists", [True, False])
def test_write_atomically_writes_through_symlink(target_exists):
    target, link = Path("elsewhere/a.txt"), Path("link.txt")
    if target_exists:
        write_atomically(target, "old")
    link.symlink_to(target)
    write_atomically(link, "new")
    assert link.is_symlink()
    assert target.read_text() == "new"


@pytest.mark.parametrize("name", ["音" * 80 + ".txt", os.fsdecode(b"\xe9.txt")])
def test_write_atomically_accepts_long_and_undecodable_names(name):
    write_atomically(Path(name), name)
    assert Path(name).read_bytes() == os.fsencode(name)


def test_write_atomically_keeps_old_content_on_full_disk():
    write_atomically(Path("a.txt"), "old")
    with limit_file_size(10), pytest.raises(OSError, match=r"too large: 'a\.txt'"):
        write_atomically(Path("a.txt"), "x" * 100)
    assert (Path("a.txt").read_text(), list_names()) == ("old", ["a.txt"])


def test_write_atomically_removes_leftover_of_killed_writer():
    with replace_atomically(Path("a.txt")) as temporary_path:
        temporary_path.write_text("old")
        leftovers = list_names()
    for name in leftovers:
        Path(name).touch()
    write_atomically(Path("a.txt"), "new")
    assert list_names() == ["a.txt"]


def test_write_atomically_writes_to_pipe():
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as executor:
        content = executor.submit(Path("pipe").read_text)
        write_atomically(Path("pipe"), "new")
        assert content.result() == "new"
    assert Path("pipe").is_fifo()


def test_lock_path_serializes_updates_through_any_name():
    path, link = Path("count"), Path("link")
    path.write_text("0")
    link.symlink_to(path)

    def increment(name):
        with lock_path(name):
            count = int(name.read_text())
            time.sleep(0.005)
            write_atomically(name, str(count + 1))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(increment, [path, link] * 8))
    assert (path.read_text(), list_names()) == ("16", ["count", "link"])


def test_build_directory_builds_once_for_concurrent_callers():
    builders = []

    def build(directory):
        builders.append(threading.get_ident())
        time.sleep(0.05)
        (directory / "a").touch()

    with ThreadPoolExecutor(3) as executor:
        list(executor.map(build_directory, [Path("out")] * 3, [build] * 3))
    assert (len(builders), list_names(), os.listdir("out")) == (1, ["out"], ["a"])


def test_build_directory_leaves_nothing_after_failure():
    with pytest.raises(FileNotFoundError):
        build_directory(Path("out"), lambda directory: (directory / "absent").read_text())
    assert not list_names()


def test_build_directory_keeps_what_user_added_during_build():
    build_directory(Path("out"), lambda _: write_atomically(Path("out/mine"), "x"))
    assert os.listdir("out") == ["mine"]
