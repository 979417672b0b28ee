"""Lists the examples in the arguments of `Recognizer.enroll`, with unified labels."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from audiofew.annotations import Event
from audiofew.annotations.labels import (
    check_class_names,
    decode_file_name,
    get_label_key,
    unify_labels,
)
from audiofew.annotations.reading import read_events
from audiofew.audio.reader import Clip
from audiofew.audio.search import find_class_clips, is_audio
from audiofew.errors import InputError, format_list
from audiofew.recognition.inputs import Audio, AudioInput, list_inputs
from audiofew.recognition.listed_example import ListedExample, get_durations, get_short_names
from audiofew.recognition.marked_examples import list_clip_table, list_events

type Examples = Path | str | Mapping[str, Audio] | Audio
type Annotations = Path | str | Sequence[Event]

UNKNOWN, BACKGROUND = "unknown", "background"
BACKGROUND_PIECE_SECONDS, MAX_BACKGROUND_PIECES = 4.0, 30
MAX_UNSPLIT_BACKGROUND_SECONDS = 12.0


def collect_examples(
    examples: Examples | None,
    *,
    annotations: Annotations | None = None,
    rejected: Sequence[Event] = (),
    label_column: str | None = None,
    columns: Mapping[str, str] | None = None,
    background: Audio | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    class_names: Sequence[str] = (),
) -> list[ListedExample]:
    """List the arguments of `Recognizer.enroll`. Labels take the spelling of `class_names`."""
    has_events = annotations is not None or bool(rejected)
    if has_events and (examples is None or isinstance(examples, Mapping)):
        name = "rejected" if annotations is None else "annotations"
        raise InputError(f"`{name}` needs the recordings that it marks as the examples.", name)
    if examples is None:
        listed = []
    elif isinstance(examples, Mapping):
        listed = _list_mapping(examples, sample_rate)
    elif isinstance(annotations, str | os.PathLike):
        table = Path(annotations).expanduser()
        events = read_events(table, label_column, columns)
        listed = list_events(examples, sample_rate, events, rejected, str(table))
    elif has_events:
        listed = list_events(examples, sample_rate, annotations or (), rejected, "annotations")
    else:
        listed = _list_path(examples, label_column, columns)

    labels = [example.label for example in listed if example.label is not None]
    check_labels(labels)
    spellings = unify_labels(labels, class_names)
    listed = [
        replace(example, label=example.label and spellings[example.label]) for example in listed
    ]
    if background is not None:
        for example in _list_clips(None, list_inputs(background, sample_rate)):
            listed += _split_background(example)
    return [_complete_example(example, channel) for example in listed]


def check_labels(labels: Iterable[str]) -> None:
    names = sorted(set(labels))
    if reserved := [name for name in names if get_label_key(name) == UNKNOWN]:
        raise InputError(
            f"No class can be called “{reserved[0]}”. Rename it or, if it is none of the classes, "
            "pass it as `background`.",
            parameter="background",
        )
    check_class_names(names)


def _complete_example(example: ListedExample, channel: int | None) -> ListedExample:
    """Add the label and start time to the name. A channel that the user passes takes precedence."""
    name = f"{example.label or BACKGROUND}/{example.name}"
    if example.interval:
        name += f" at {example.interval[0]:.2f} s"
    is_file = isinstance(example.recording.audio, Clip)
    source = example.source or (example.recording.name if is_file else name.partition(" at ")[0])
    channel = example.channel if channel is None else channel
    return replace(example, name=name, source=source, channel=channel)


def _list_clips(label: str | None, inputs: Sequence[AudioInput]) -> list[ListedExample]:
    names = get_short_names(inputs)
    return [ListedExample(names[item.name], label, item) for item in inputs]


def _list_mapping(examples: Mapping[str, Audio], sample_rate: int | None) -> list[ListedExample]:
    inputs = {str(label): list_inputs(audio, sample_rate) for label, audio in examples.items()}
    if empty_labels := [label for label, items in inputs.items() if not items]:
        raise InputError(f"These classes have no examples:{format_list(empty_labels)}")
    return [example for label, items in inputs.items() for example in _list_clips(label, items)]


def _list_path(
    examples: Examples, label_column: str | None, columns: Mapping[str, str] | None
) -> list[ListedExample]:
    if not isinstance(examples, str | os.PathLike):
        raise InputError(
            "The examples have no labels: pass {label: audio}, or `annotations`.", "annotations"
        )
    path = Path(examples).expanduser()
    if not path.exists():
        raise InputError(f"There is no {path}. Name a directory of class directories, or a CSV.")
    if path.is_dir():
        return _list_class_directories(path)
    if is_audio(path.name):
        raise InputError(
            f"{path} is one recording: mark its examples with `annotations`.", "annotations"
        )
    return list_clip_table(path, label_column, columns)


def _list_class_directories(root: Path) -> list[ListedExample]:
    return [
        ListedExample(
            "/".join(path.parts[1:]),
            decode_file_name(path.parts[0]),
            AudioInput(str(root / path), Clip(root / path)),
        )
        for path in find_class_clips(root)
    ]


def _split_background(example: ListedExample) -> list[ListedExample]:
    """Replace a long background recording by evenly spaced pieces."""
    if example.recording.error:
        raise InputError(example.recording.error)
    (seconds,) = get_durations([example.recording]).values()
    if seconds <= MAX_UNSPLIT_BACKGROUND_SECONDS:
        return [example]
    piece_count = min(MAX_BACKGROUND_PIECES, int(seconds / BACKGROUND_PIECE_SECONDS))
    starts = np.linspace(0, seconds - BACKGROUND_PIECE_SECONDS, piece_count).tolist()
    return [
        replace(example, interval=(s, s + BACKGROUND_PIECE_SECONDS), recording_seconds=seconds)
        for s in starts
    ]
