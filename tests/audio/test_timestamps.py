import struct
from datetime import datetime
from pathlib import Path

import pytest
import soundfile
from encoding import RATE, encode_signal, generate_signal, write_file
from hypothesis import given
from hypothesis import strategies as st

from audiofew import InputError
from audiofew.audio.timestamps import add_seconds, parse_name_time, parse_time_zone, read_start_time


def encode_chunk(identifier, payload):
    return identifier + struct.pack("<I", len(payload)) + payload + bytes(len(payload) % 2)


def encode_comment(text):
    return encode_chunk(b"LIST", b"INFO" + encode_chunk(b"ICMT", text.encode()))


def encode_guano(timestamp):
    text = f"GUANO|Version: 1.0\nWA|Timestamp: 2001-01-01T00:00:00\nTimestamp: {timestamp}\n"
    return encode_chunk(b"guan", text.encode())


def encode_bext(timestamp):
    return encode_chunk(b"bext", (bytes(320) + timestamp.encode()).ljust(602, b"\0"))


def write_wav(name="a.wav", before_data=b"", after_data=b""):
    content = encode_signal("a.wav", 3)
    return write_file(name, content[:36] + before_data + content[36:] + after_data)


@pytest.mark.parametrize(
    ("chunk", "expected", "source"),
    [
        (
            encode_comment("Recorded at 06:30:05 01/05/2024 (UTC) by AudioMoth 24"),
            "+00:00",
            "audiomoth",
        ),
        (
            encode_comment("Recorded at 06:30:05 01/05/2024 (UTC+2) by AudioMoth"),
            "+02:00",
            "audiomoth",
        ),
        (
            encode_comment("Recorded at 06:30:05.250 01/05/2024 (UTC-3:30) by"),
            ".250-03:30",
            "audiomoth",
        ),
        (encode_guano("2024-05-01T06:30:05"), "", "guano"),
        (encode_guano("2024-05-01 06:30:05-4:00"), "-04:00", "guano"),
        (encode_guano("2024-05-01T06:30:05.123456Z"), ".123456+00:00", "guano"),
        (encode_bext("2024-05-0106:30:05"), "", "bwf"),
        (encode_bext("2024:05:0106-30-05"), "", "bwf"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("position", ["before_data", "after_data"])
def test_read_start_time_parses_metadata(chunk, expected, source, position):
    start = read_start_time(write_wav(**{position: chunk}))
    expected_time = datetime.fromisoformat(f"2024-05-01T06:30:05{expected}")
    assert (start.time.isoformat(), start.source) == (expected_time.isoformat(), source)


def test_read_start_time_finds_comment_in_converted_file():
    with soundfile.SoundFile("a.flac", "w", RATE, 1) as file:
        file.comment = "Recorded at 06:30:05 01/05/2024 (UTC) by AudioMoth 24"
        file.write(generate_signal(1))
    assert read_start_time(Path("a.flac")).time.isoformat() == "2024-05-01T06:30:05+00:00"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240501_063005.WAV", ""),
        ("24F319055FDF2F5B_20240501_063005T.WAV", ""),
        ("S4A01234_0+1_20240501$063005.wav", ""),
        ("20231130_20240501_063005.wav", ""),
        ("SMU01_20240501_063005_250.wav", ".250"),
        ("20240501063005.wav", ""),
        ("20240501_063005-0700.wav", ""),
        ("Swift_20240501_063005(-0400).wav", "-04:00"),
        ("Swift_20240501_063005Z.wav", "+00:00"),
        ("20240501T063005+1000_REC [-27.5 153.0].flac", "+10:00"),
        ("2024-05-01T06-30-05Z.mp3", "+00:00"),
        ("2024-05-01-birdnet-06:30:05.wav", ""),
        ("Recording 2024-05-01 at 06.30.05.m4a", ""),
        ("1677738025.240501063005.wav", ""),
        ("240501-063005.WAV", ""),
        ("6631E16D.WAV", "+00:00"),
    ],
)
def test_parse_name_time_reads_recorders_names(name, expected):
    expected_time = datetime.fromisoformat(f"2024-05-01T06:30:05{expected}")
    assert parse_name_time(name).isoformat() == expected_time.isoformat()


@pytest.mark.parametrize(
    "name", ["a.wav", "20240501.wav", "20241301_063005.wav", "19700101_000000.WAV", "60160435.wav"]
)
def test_read_start_time_never_guesses(name):
    assert read_start_time(write_wav(name, encode_bext("0000-00-0000:00:00")), "UTC") is None


def test_read_start_time_applies_time_zone_only_where_none_is_stated():
    path = write_wav("20240501_063005.wav")
    assert read_start_time(path, "Europe/Berlin").time.isoformat() == "2024-05-01T06:30:05+02:00"
    path = write_wav(after_data=encode_guano("2024-05-01T06:30:05Z"))
    assert read_start_time(path, "Europe/Berlin").time.isoformat() == "2024-05-01T06:30:05+00:00"


@pytest.mark.parametrize(("name", "warns"), [("20240501_083005", False), ("20240501_063505", True)])
def test_read_start_time_prefers_metadata_and_warns_of_conflict(name, warns, caplog):
    path = write_wav(f"{name}.wav", encode_guano("2024-05-01T06:30:05"))
    assert read_start_time(path) == (datetime(2024, 5, 1, 6, 30, 5), "guano")
    assert ("its name says" in caplog.text) == warns


@pytest.mark.parametrize("text", ["Mars/Olympus", "+25", "", "Europe"])
def test_parse_time_zone_refuses_invalid_zone(text):
    with pytest.raises(InputError, match="time_zone="):
        parse_time_zone(text)


def test_add_seconds_crosses_daylight_saving_change():
    start = datetime(2024, 3, 31, 1, 30, tzinfo=parse_time_zone("Europe/Berlin"))
    assert add_seconds(start, 3600).isoformat() == "2024-03-31T03:30:00+02:00"


@given(st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)), st.text("AB01-_", max_size=9))
def test_parse_name_time_inverts_formatting(time, prefix):
    assert parse_name_time(f"{prefix}_{time:%Y%m%d_%H%M%S}.wav") == time.replace(microsecond=0)


@given(st.text("0123456789-:+TZ. ", max_size=30), st.binary(max_size=30))
def test_read_start_time_survives_corrupt_metadata(text, trailer):
    start = read_start_time(write_wav("a.wav", encode_guano(f"2024-05-01T{text}"), trailer))
    assert start is None or start.time.year == 2024
