from pathlib import Path

import crowsetta
import pytest

from audiofew.annotations import Event
from audiofew.annotations.reading import read_events
from audiofew.annotations.writing import format_events, get_track_paths

EVENTS = [
    Event("a.wav", 1.5, 2.25, "=owl", 0.75, 0, 8000),
    Event("a.wav", 35999.000125, 35999.002125, 'a, "b"', 0.5, 0, 8000),
]


def write_events(events, format_name):
    path = Path("events.json" if format_name == "json" else "events.txt")
    path.write_text(format_events(events, format_name, {event.file: 9 for event in events}))
    return path


@pytest.mark.parametrize("format_name", ["csv", "json", "raven", "audacity"])
def test_format_events_round_trips_millisecond_events(format_name):
    events = read_events(write_events(EVENTS, format_name))
    assert [event[1:4] for event in events] == [event[1:4] for event in EVENTS]


@pytest.mark.parametrize("format_name", ["csv", "json", "raven"])
def test_format_events_names_the_channel(format_name):
    (event,) = read_events(write_events([EVENTS[0]._replace(channel=2)], format_name))
    assert event.channel == 2


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_format_events_is_readable_by_crowsetta():
    boxes = crowsetta.formats.bbox.Raven.from_file(write_events(EVENTS, "raven")).to_bbox()
    expected = [(event.start, event.end, event.high) for event in EVENTS]
    assert [(box.onset, box.offset, box.high_freq) for box in boxes] == expected
    track = crowsetta.formats.seq.AudSeq.from_file(write_events(EVENTS, "audacity"))
    assert list(track.to_seq().labels) == [event.label for event in EVENTS]


def test_raven_format_has_cumulative_times_and_absolute_paths():
    path = write_events([EVENTS[0], EVENTS[0]._replace(file="b.wav")], "raven")
    assert path.read_text().splitlines()[-1].split("\t")[3] == "10.5"
    assert read_events(path)[-1][:3] == (str(Path("b.wav").absolute()), 1.5, 2.25)


def test_dcase_format_has_three_columns_and_keeps_sites_apart():
    events = [Event(file, 1.0, 1.002, "owl") for file in ("r/A/x.WAV", "r/B/x.WAV", "r/B/y.wav")]
    assert write_events(events, "dcase").read_text().splitlines() == [
        "Audiofilename,Starttime,Endtime",
        *(f"{name},1.0,1.002" for name in ("A/x.WAV", "B/x.WAV", "y.wav")),
    ]


def test_get_track_paths_are_distinct():
    paths = get_track_paths(["r/A/x.wav", "r/B/x.wav", "r/B/x.flac"])
    assert [path.as_posix() for path in paths.values()] == [
        "A/x.txt",
        "B/x.wav.txt",
        "B/x.flac.txt",
    ]
