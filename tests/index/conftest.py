"""A small archive and its index."""

import pytest
from sounds import generate_recording, write_audio

from audiofew import SoundIndex

EVENTS = {
    "site1/a.wav": [(1, "chirp"), (4, "buzz"), (7, "chirp"), (10, "chirp")],
    "site1/b.wav": [(2, "whistle"), (6, "chirp"), (9, "buzz")],
    "site2/c.wav": [(1.5, "buzz"), (5, "whistle"), (8.5, "chirp")],
}


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """The directory of the recordings of `EVENTS`. Tests only read it."""
    directory = tmp_path_factory.mktemp("archive")
    for name, events in EVENTS.items():
        write_audio(directory / name, generate_recording(events, seconds=12))
    return directory


@pytest.fixture(scope="session")
def index(archive, tmp_path_factory):
    """The index of `archive`. Tests only read it."""
    return SoundIndex.build(archive, tmp_path_factory.mktemp("index"))


@pytest.fixture(scope="session")
def get_kind(archive):
    """Maps a hit to the kind of the event that contains its centre, or to None."""

    def get_hit_kind(hit):
        events, center = EVENTS[hit.file.removeprefix(f"{archive}/")], (hit.start + hit.end) / 2
        return next((kind for start, kind in events if start < center < start + 0.6), None)

    return get_hit_kind
