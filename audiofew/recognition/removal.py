"""Finds the examples that a user names for removal."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from audiofew.annotations.labels import get_label_key
from audiofew.errors import InputError, format_list
from audiofew.recognition.collection import BACKGROUND
from audiofew.recognition.examples import Example, encode_labels
from audiofew.recognition.reading import fingerprint_file

ID_LENGTH = 6


def remove_examples(examples: Sequence[Example], names: Iterable[Path | str]) -> list[Example]:
    """Remove each of `names`: a class, `background`, an example's name, or an enrolled file."""
    removed = {example for name in names for example in _find_examples(examples, str(name))}
    return [example for example in examples if example not in removed]


def _find_examples(examples: Sequence[Example], name: str) -> list[Example]:
    key = _get_name_key(name)
    members = (
        [example for example in examples if example.label == name]
        or [example for example in examples if _get_name_key(example.label or "") == key != ""]
        or [example for example in examples if example.label is None and key == BACKGROUND]
    )
    if members:
        return members
    matches = [e for e in examples if key in (_get_name_key(e.name), _get_name_key(_get_id(e)))]
    path, candidates = Path(name).expanduser(), examples
    if len(matches) != 1 and os.path.isfile(path):
        if file_matches := _find_by_content(examples, path):
            return file_matches
        # The file is not enrolled, unless by a format 1 recognizer, which stored no fingerprint.
        candidates = [example for example in examples if example.audio is None]
    matches = matches or [example for example in candidates if _is_path_match(example, key)]
    if not matches:
        class_names = format_list(encode_labels(examples)[0], 20)
        raise InputError(
            f"There is no class or example {name} to remove. The classes are:{class_names}"
        )
    if len(matches) > 1:
        raise InputError(
            f"{name} is ambiguous. Pass the path of the file to remove, or one of these names:"
            f"{format_list(map(_get_id, matches), 20)}"
        )
    return matches


def _get_name_key(name: str) -> str:
    return get_label_key(name.replace("\\", "/"))


def _get_id(example: Example) -> str:
    """Return a name that differs from those of other examples with the same path."""
    return f"{example.name}#{example.digest[:ID_LENGTH]}"


def _find_by_content(examples: Sequence[Example], path: Path) -> list[Example]:
    prefix = fingerprint_file(path)
    return [e for e in examples if e.audio and e.audio.segment.recording.startswith(prefix)]


def _is_path_match(example: Example, key: str) -> bool:
    """Return whether `key` is the example's name with more or fewer directories."""
    label, name = _get_name_key(example.label or BACKGROUND), _get_name_key(example.name)
    path = name.removeprefix(f"{label}/")
    if f"/{path}".endswith("/" + key.removeprefix(f"{label}/")):
        return True
    # A bare file name at the end of `key` may belong to any class.
    return key.endswith(f"/{name}") or ("/" in path and key.endswith(f"/{path}"))
