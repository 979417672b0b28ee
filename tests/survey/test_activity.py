import csv
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from helpers import get_error_message, run_cli
from hypothesis import given
from hypothesis import strategies as st
from sounds import generate_recording, generate_sound, write_audio

from audiofew import InputError
from audiofew.annotations import Event
from audiofew.annotations.reading import read_events
from audiofew.survey.activity import DAY, HOUR, compute_activity, parse_interval
from audiofew.survey.recordings import Recording, get_sites

BERLIN = ZoneInfo("Europe/Berlin")
COMMAND = "activity", "events.csv", "--recordings=field", "--output=activity.csv"


def write_recording(path, seconds):
    write_audio(Path("field", path), np.zeros(1000 * seconds), 1000)


def write_events(*rows):
    Path("events.csv").write_text("\n".join(["file,start,end,label,probability", *rows]))


def read_lines(path="activity.csv"):
    return Path(path).read_text().splitlines()


def test_activity_counts_per_site_and_is_blank_without_audio():
    write_recording("north/20240501_055950.WAV", 30)
    write_recording("north/20240501_080000.WAV", 10)
    write_recording("south/20240501_055950.WAV", 10)
    write_events(
        "field/north/20240501_055950.WAV,9.9,12,owl,0.9",
        "field/north/20240501_055950.WAV,10,11,owl,0.9",
        "field/north/20240501_055950.WAV,20,21,owl,0.9",
    )
    run_cli(*COMMAND, "--plot=activity.png")
    assert read_lines() == [
        "site,interval_start,label,event_count,recorded_seconds",
        "north,2024-05-01T05:00:00,owl,1,10.0",
        "north,2024-05-01T06:00:00,owl,2,20.0",
        "north,2024-05-01T07:00:00,owl,,0.0",
        "north,2024-05-01T08:00:00,owl,0,10.0",
        "south,2024-05-01T05:00:00,owl,0,10.0",
    ]
    hourly_plot = Path("activity.png").read_bytes()
    run_cli(*COMMAND, "--plot=activity.png", "--interval=1d", "--time_zone=UTC-5")
    assert read_lines()[1] == "north,2024-05-01T00:00:00-05:00,owl,3,40.0"
    assert Path("activity.png").read_bytes() == hourly_plot


def test_activity_names_unusable_recordings_and_counts_the_others():
    write_recording("20240501T050000Z.wav", 5)
    write_recording("undated.wav", 5)
    Path("field/20240501_060000.wav").write_bytes(b"broken")
    write_events("undated.wav,1,2,=owl,0.9", "20240501T050000Z.wav,1,2,=owl,0.9")
    message = get_error_message(*COMMAND, "--time_zone=Europe/Berlin")
    assert "undated.wav: no start time" in message
    assert "20240501_060000.wav" in message
    assert read_lines()[1:] == ["field,2024-05-01T07:00:00+02:00,'=owl,1,5.0"]


@pytest.mark.parametrize(
    ("row", "option", "expected"),
    [
        ("other.wav,1,2,owl,1", "--interval=1h", "other.wav"),
        ("20240501_050000.wav,60,61,owl,1", "--interval=1h", "ends at 5.00 s"),
        ("", "--interval=60", "--interval 60"),
        ("", "--interval=0h", "--interval"),
        ("", "--interval=1s", "20340501_050000.wav"),
        ("", "--time_zone=Mars", "--time_zone Mars"),
    ],
)
def test_activity_refuses_invalid_input(row, option, expected):
    write_recording("20240501_050000.wav", 5)
    write_recording("20340501_050000.wav", 5)
    write_events(row)
    assert expected in get_error_message(*COMMAND, option)
    assert not Path("activity.csv").exists()


@pytest.mark.parametrize(("month", "day", "hour_count"), [(3, 31, 23), (10, 27, 25)])
def test_intervals_follow_daylight_saving_time(month, day, hour_count):
    start_time = datetime(2024, month, day, tzinfo=BERLIN)
    recordings = [Recording("a.wav", "north", start_time, 3600 * hour_count)]
    events = [Event("a.wav", 3600 * hour, 3600 * hour + 1, "owl") for hour in range(hour_count)]
    rows = compute_activity(events, recordings, HOUR)
    assert [row[3:] for row in rows] == [(1, 3600)] * hour_count
    assert len({row.interval_start.isoformat() for row in rows}) == hour_count
    assert compute_activity(events, recordings, DAY) == [
        ("north", start_time, "owl", hour_count, 3600 * hour_count)
    ]


@given(
    st.lists(st.tuples(st.integers(0, 200_000), st.floats(0.01, 9000)), min_size=1, max_size=5),
    st.sampled_from(["7min", "30 minutes", "1h", "1.5h", "5H", "day"]),
    st.sampled_from([datetime(2024, 3, 30, tzinfo=UTC), datetime(2024, 10, 26, tzinfo=UTC)]),
)
def test_activity_conserves_events_and_seconds(spans, interval, origin):
    recordings = [
        Recording(f"{index}.wav", "a", (origin + timedelta(0, start)).astimezone(BERLIN), seconds)
        for index, (start, seconds) in enumerate(spans)
    ]
    events = [Event(r.file, t, t + 1, "owl") for r in recordings for t in (0, r.seconds)]
    rows = compute_activity(events, recordings, parse_interval(interval))
    assert sum(row.event_count or 0 for row in rows) == len(events)
    total_seconds = sum(recording.seconds for recording in recordings)
    assert sum(row.recorded_seconds for row in rows) == pytest.approx(total_seconds, abs=1e-4)


def test_parse_interval_does_not_read_milliseconds_as_minutes():
    with pytest.raises(InputError):
        parse_interval("500ms")


def test_get_sites_keeps_directories_of_the_same_name_apart():
    sites = get_sites(["field/a/Data/1.wav", "field/b/Data/1.wav", "field/1.wav"])
    assert list(sites.values()) == ["a/Data", "b/Data", "field"]


def test_detect_appends_timestamps_only_on_request(recognizer_path, capsys):
    for name in "20241027_025958.wav", "undated.wav":
        write_audio(Path("field", name), generate_recording([(3, "chirp")], 5))
    run_cli("detect", recognizer_path, "field", "--output=plain.csv")
    run_cli("detect", recognizer_path, "field", "--output=events.csv", "--time_zone=Europe/Berlin")
    assert "undated.wav" in capsys.readouterr().err
    assert [line.rpartition(",")[0] for line in read_lines("events.csv")] == read_lines("plain.csv")
    assert read_events("events.csv") == read_events("plain.csv")
    dated, undated = csv.DictReader(read_lines("events.csv"))
    expected = datetime.fromisoformat("2024-10-27T02:00:01+01:00")
    assert abs(datetime.fromisoformat(dated["timestamp"]) - expected) < timedelta(seconds=0.2)
    assert dated["timestamp"].endswith("+01:00")
    assert undated["timestamp"] == ""


def test_detect_gives_exclusive_states_their_timestamps(recognizer_path):
    waveform = np.concatenate([generate_sound(kind, 9, 6) for kind in ("buzz", "whistle")])
    recording = write_audio("20240501_050000.wav", waveform)
    run_cli(
        "detect", recognizer_path, recording, "--exclusive", "--timestamps", "--output=events.csv"
    )
    first, second = csv.DictReader(read_lines("events.csv"))
    assert (first["label"], second["label"]) == ("buzz", "whistle")
    assert first["timestamp"] == "2024-05-01T05:00:00.000"
