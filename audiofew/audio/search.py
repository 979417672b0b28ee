"""Finds the files that may hold audio."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from audiofew.audio.containers.inspection import has_audio_signature
from audiofew.errors import InputError, format_list

# In order of preference among copies of one recording. Some cannot be decoded, and are listed so
# that the reader names them.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".aif", ".aiff", ".aifc", ".w64", ".rf64", ".caf", ".au"),
    *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wma", ".amr", ".mp4", ".webm", ".3gp"),
    *(".wv", ".ape", ".bwf", ".bw64", ".snd", ".sph", ".nist", ".voc", ".tta", ".tak", ".shn"),
    *(".alac", ".dsf", ".dff", ".mp1", ".mp2", ".mpa", ".mpga", ".m4b", ".m4r", ".m4p", ".adts"),
    *(".ac3", ".eac3", ".dts", ".awb", ".3ga", ".3gpp", ".3g2", ".mka", ".weba", ".spx", ".mpc"),
    *(".ra", ".rm", ".oma", ".qcp", ".dss", ".ds2", ".mov", ".qt", ".m4v", ".mkv", ".avi", ".wmv"),
    *(".asf", ".flv", ".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".ogv", ".ogx", ".mxf", ".dv"),
    *(".w4v", ".wac", ".sud", ".pcm", ".gsm", ".vox"),
)
# These are never opened to check their signature.
OTHER_SUFFIXES = (
    *(".txt", ".csv", ".tsv", ".json", ".xml", ".xlsx", ".md", ".pdf", ".log", ".yaml", ".py"),
    *(".png", ".jpg", ".jpeg", ".npy", ".npz", ".zip", ".safetensors"),
)
TRANSPORT_PACKET_SIZE = 188
SYSTEM_DIRECTORIES = "__MACOSX", "System Volume Information", "$RECYCLE.BIN", "lost+found", "@eaDir"


def is_audio(name: str) -> bool:
    """Return whether `name` is visible and has the suffix of an audio or video file."""
    return name.lower().endswith(AUDIO_SUFFIXES) and not name.startswith(".")


def is_searched_directory(name: str) -> bool:
    """Return whether `name` is neither hidden nor a directory that an operating system creates."""
    return not name.startswith(".") and name not in SYSTEM_DIRECTORIES


def find_audio(directory: Path, on_error: Callable[[Path, str], None] | None = None) -> list[Path]:
    """Return the audio and video files below `directory`, sorted, without hidden ones.

    A file with an unknown suffix counts if it has the signature of a container.

    Args:
        directory: The root of the search. If it does not exist, nothing is found.
        on_error: Receives each unreadable directory or dangling link, and a message that names it.
            Without it, they raise one `InputError`.
    """
    paths: list[Path] = []
    errors: dict[Path, str] = {}
    visited = set()

    def record_error(error: OSError) -> None:
        errors[Path(error.filename)] = f"{error.filename}: cannot be read ({error.strerror})"

    if not os.path.isdir(directory):
        return []
    for parent, subdirectories, names in os.walk(directory, onerror=record_error, followlinks=True):
        visited.add(os.path.realpath(parent))
        subdirectories[:] = sorted(
            name
            for name in subdirectories
            if is_searched_directory(name)
            and os.path.realpath(os.path.join(parent, name)) not in visited
        )
        for name in names:
            try:
                if is_audio(name) or has_audio_content(Path(parent, name)):
                    paths.append(Path(parent, name))
            except OSError as error:
                record_error(error)
    if errors and on_error is None:
        raise InputError(f"Parts of {directory} cannot be searched:{format_list(errors.values())}")
    if on_error is not None:
        for path, message in sorted(errors.items()):
            on_error(path, message)
    return sorted(paths)


def has_audio_content(path: Path) -> bool:
    """Return whether a file without an audio suffix has the signature of a container."""
    if path.name.startswith(".") or path.name.lower().endswith(OTHER_SUFFIXES):
        return False
    # `stat` raises for a dangling link, which may point to a directory on an unmounted disk.
    if not stat.S_ISREG(path.stat().st_mode):
        return False
    if path.suffix.lower() == ".ts":  # an MPEG transport stream, or TypeScript
        with path.open("rb") as file:
            return file.read(3 * TRANSPORT_PACKET_SIZE)[::TRANSPORT_PACKET_SIZE] == b"GGG"
    return has_audio_signature(path)


def match_stems(paths: list[Path]) -> list[Path]:
    """Replace each missing file by a copy with another audio suffix, if there is one."""
    copies: dict[tuple[Path, str], Path] = {}
    existing_paths = set()
    for directory in {path.parent for path in paths}:
        files = [path for path in directory.glob("*") if is_audio(path.name)]
        existing_paths.update(files)
        for file in sorted(files, key=lambda path: AUDIO_SUFFIXES.index(path.suffix.lower())):
            copies.setdefault((directory, file.stem), file)
    return [
        path if path in existing_paths else copies.get((path.parent, path.stem), path)
        for path in paths
    ]


def find_class_clips(root: Path) -> list[Path]:
    """Return the audio files relative to `root`. The first part of each path names its class."""
    paths = [path.relative_to(root) for path in find_audio(root)]
    expectation = f"{root} should hold one directory of clips per class."
    if not paths:
        raise InputError(f"{expectation} There is no audio in it.")
    if unlabelled_paths := [path for path in paths if len(path.parts) == 1]:
        raise InputError(f"{expectation} These have no class:{format_list(unlabelled_paths, 5)}")
    return paths
