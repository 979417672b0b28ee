import os
from pathlib import Path

import pytest

from audiofew import InputError
from audiofew.utils.outputs import check_output, write_output

PATH = Path("events.csv")


def test_write_output_replaces_only_its_own_unchanged_output():
    write_output(PATH, "first")
    write_output(PATH, "second")
    with PATH.open("a") as file:
        file.write(", reviewed")
    with pytest.raises(InputError, match=r"events\.csv exists.*overwrite"):
        write_output(PATH, "third")
    assert PATH.read_text() == "second, reviewed"
    write_output(PATH, "third", overwrite=True)
    write_output(PATH, "fourth")
    assert (PATH.read_text(), os.listdir()) == ("fourth", [PATH.name])


def test_write_output_refuses_users_file_behind_symlink():
    Path("mine.csv").write_text("mine")
    PATH.symlink_to("mine.csv")
    with pytest.raises(InputError, match="exists"):
        write_output(PATH, "new")
    assert PATH.read_text() == "mine"


def test_write_output_replaces_empty_file():
    PATH.touch()
    write_output(PATH, "new")
    assert PATH.read_text() == "new"


def test_write_output_recognizes_output_without_extended_attributes(monkeypatch):
    monkeypatch.delattr(os, "setxattr", raising=False)
    write_output(PATH, "first")
    write_output(PATH, "second")
    assert PATH.read_text() == "second"


def test_write_output_recognizes_output_without_cache(monkeypatch):
    Path("cache").touch()
    try:
        os.setxattr("cache", "user.probe", b"")
    except (OSError, AttributeError):
        pytest.skip("the file system has no extended attributes")
    monkeypatch.setenv("AUDIOFEW_CACHE", "cache")
    write_output(PATH, "first")
    write_output(PATH, "second")
    assert PATH.read_text() == "second"


def test_write_output_appends_to_redirected_stdout(capfd):
    os.write(1, b"before ")
    check_output(Path("/dev/stdout"), suffix=".png")
    write_output(Path("/dev/stdout"), "table")
    os.write(1, b" after")
    assert capfd.readouterr().out == "before table after"


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "name of a .png file"), ("a.jpg", "name of a .png"), ("file/a.png", "not a writable")],
)
def test_check_output_refuses_unusable_path(name, message):
    Path("file").touch()
    with pytest.raises(InputError, match=message):
        check_output(Path(name), overwrite=True, suffix=".png")
