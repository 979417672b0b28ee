"""An example before decoding, and the names and durations of its recordings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from audiofew.annotations.recordings import get_relative_names
from audiofew.audio.reader import Clip, read_durations
from audiofew.recognition.inputs import AudioInput

type Interval = tuple[float, float]


@dataclass(frozen=True, eq=False)
class ListedExample:
    """An example whose audio has not been decoded yet.

    Attributes:
        name: Its label and its path below the common root of the examples.
        label: None for background.
        recording: The whole file or array.
        interval: Its start and end in the recording, or None for all of it.
        is_mark: Whether `interval` was annotated, as opposed to sampled from background audio.
        recording_seconds: The recording's duration, if there is an `interval`.
        low: The annotated lower frequency bound in Hz; `high` is the upper one.
        source: Examples with the same source are not independent, for cross-validation.
        stated_source: The same if a table states it.
        uncertain: The intervals of the recording that are annotated as uncertain.
    """

    name: str
    label: str | None
    recording: AudioInput
    interval: Interval | None = None
    is_mark: bool = False
    recording_seconds: float = 0.0
    channel: int | None = None
    low: float | None = None
    high: float | None = None
    source: str = ""
    stated_source: str = ""
    uncertain: Sequence[Interval] = ()


def get_short_names(inputs: Sequence[AudioInput]) -> dict[str, str]:
    """Map each input's name to one without the directories that all the files share."""
    paths = {item.name: item.audio.path for item in inputs if isinstance(item.audio, Clip)}
    names = get_relative_names(list(paths.values())) if paths else {}
    return {
        item.name: names[paths[item.name]] if item.name in paths else item.name for item in inputs
    }


def get_durations(inputs: Iterable[AudioInput]) -> dict[str, float]:
    durations, paths = {}, {}
    for item in inputs:
        if isinstance(item.audio, Clip):
            paths[item.name] = item.audio.path
        else:
            durations[item.name] = len(item.audio[0]) / item.audio[1]
    return durations | dict(zip(paths, read_durations(list(paths.values())), strict=True))
