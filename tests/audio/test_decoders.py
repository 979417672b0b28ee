"""Every format is read to the end of its data, whatever its header states."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from encoding import (
    FORMATS,
    RATE,
    encode_signal,
    encode_with_ffmpeg,
    encode_with_libsndfile,
    generate_signal,
    write_file,
)
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from audiofew import InputError
from audiofew.audio.decoders import libsndfile
from audiofew.audio.decoders.packets import Demuxer
from audiofew.audio.reader import Clip, read_clip, read_duration, read_native_audio
from audiofew.audio.search import find_audio
from audiofew.audio.stream import AudioStream

SECONDS = 16  # long enough for the decoders to seek
LOSSLESS_TOLERANCE = 1e-4


def read_whole(path):
    """Return the decoded clip, after checking that clips, streams and durations agree."""
    decoded, stream = read_clip(path), AudioStream(path)
    assert sum(map(len, stream.read_blocks())) == len(decoded.waveform)
    assert (stream.warning, stream.is_truncated) == (decoded.warning, decoded.is_truncated)
    assert read_duration(path) == pytest.approx(stream.seconds, abs=1e-3)
    return decoded


def assert_is_signal(path, seconds):
    decoded = read_whole(path)
    assert not decoded.warning
    np.testing.assert_allclose(decoded.waveform, generate_signal(seconds), atol=LOSSLESS_TOLERANCE)


def assert_range_matches(path, start, end, tolerance=0.02):
    waveform, rate, *_ = read_clip(path)
    expected = waveform[round(start * rate) : round(end * rate)]
    actual, _ = read_native_audio(Clip(path, start, end))
    assert len(actual) == len(expected)
    assert np.abs(actual - expected).max() < tolerance  # a shift of one sample gives 0.04 or more


@pytest.mark.parametrize("name", FORMATS)
def test_decoder_reads_whole_file_silently(name, capfd):
    path = write_file(name, encode_signal(name, SECONDS))
    waveform, rate, warning, _ = read_whole(path)
    assert len(waveform) / rate == pytest.approx(SECONDS, abs=0.2)
    assert waveform.std() == pytest.approx(generate_signal(SECONDS).std(), rel=0.15)
    assert not warning
    assert find_audio(Path()) == [path]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", FORMATS)
def test_decoder_reads_sample_accurate_ranges(name):
    path = write_file(name, encode_signal(name, SECONDS))
    for start in (0.0, 1.2345, 9.87654, 15.6):
        assert_range_matches(path, start, start + 0.3)


@pytest.mark.parametrize("name", ["xing.mp3", "a.aac", "aac.m4a", "opus.webm", "a.wv"])
def test_decoder_seeks_to_late_range(name, monkeypatch):
    path = write_file(name, encode_signal(name, SECONDS))
    read_clip(Clip(path, 14, 14.1))  # builds the index
    offsets, iterate_packets = [], Demuxer.iterate_packets

    def record_offsets(demuxer):
        for packet in iterate_packets(demuxer):
            offsets.append(packet.pos)
            yield packet

    monkeypatch.setattr(Demuxer, "iterate_packets", record_offsets)
    read_clip(Clip(path, 15, 15.1))
    assert min(offsets) > path.stat().st_size / 5


@pytest.mark.parametrize("stated_length", [0, SECONDS * RATE])
def test_decoder_reads_long_flac_identically_with_ffmpeg(stated_length, monkeypatch):
    monkeypatch.setattr(libsndfile, "MIN_FFMPEG_SAMPLES", 0)
    content = encode_signal("a.flac", SECONDS)
    expected, _ = soundfile.read(write_file("a.flac", content), dtype="float32")
    decoded = read_whole(
        write_file("a.flac", content[:22] + stated_length.to_bytes(4) + content[26:])
    )
    assert np.array_equal(decoded.waveform, expected)
    assert not decoded.warning


def test_decoder_reads_amr():
    frame = b"\x3c" + np.random.default_rng(0).bytes(31)  # 20 ms at 12.2 kbit/s
    decoded = read_whole(write_file("a.amr", b"#!AMR\n" + 600 * frame))
    assert (len(decoded.waveform), decoded.sample_rate, decoded.warning) == (96_000, 8000, "")
    assert len(read_clip(Clip(Path("a.amr"), 11.01)).waveform) == 7920


def test_decoder_skips_packets_if_seeking_fails(monkeypatch):
    monkeypatch.setattr(Demuxer, "seek_packets", lambda *_: None)
    assert_range_matches(write_file("a.mp3", encode_signal("xing.mp3", SECONDS)), 13.37, 14)


def test_decoder_ignores_estimated_length_of_variable_bitrate_mp3():
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, RATE)
    soundfile.write("a.mp3", np.concatenate([noise, np.zeros(9 * RATE)]), RATE)
    path = write_file("a.mp3", Path("a.mp3").read_bytes().replace(b"Xing", bytes(4), 1))
    decoded = read_whole(path)
    assert (len(decoded.waveform) / RATE, decoded.warning) == (pytest.approx(10, abs=0.2), "")


@pytest.mark.parametrize(
    "name", ["xing.mp3", "no_xing.mp3", "a.aac", "a.ogg", "a.opus", "a.flac", "a.wav", "flac.oga"]
)
def test_decoder_reads_concatenated_files(name):
    path = write_file(name, encode_signal(name, 6) * 2 + encode_signal(name, 3))
    decoded = read_whole(path)
    assert len(decoded.waveform) / decoded.sample_rate == pytest.approx(15, abs=0.5)
    assert not decoded.warning
    assert_range_matches(path, 11.5, 13)


@pytest.mark.parametrize("name", ["a.ogg", "xing.mp3"])
def test_decoder_converts_format_that_changes_midway(name):
    waveform = generate_signal(8, 44100)
    if name == "a.ogg":
        second_part = encode_with_libsndfile(np.stack([waveform, waveform], 1), name, 44100)
    else:
        second_part = encode_with_ffmpeg(waveform, name, 44100)
    path = write_file(name, encode_signal(name, 6) + second_part)
    decoded = read_clip(path)
    assert len(decoded.waveform) / decoded.sample_rate == pytest.approx(14, abs=0.3)
    assert read_duration(path) == pytest.approx(
        len(decoded.waveform) / decoded.sample_rate, abs=0.01
    )
    assert_range_matches(path, 12, 13)


def set_data_size(content, name, size):
    """Overwrite the header's size of the audio data, as a recorder leaves it."""
    marker, offset, field = {
        "a.wav": (b"data", 4, struct.pack("<I", size)),
        "a.rf64": (b"ds64", 16, struct.pack("<QQ", size, size // 3)),
        "a.w64": (b"data", 16, struct.pack("<Q", size + 24)),
        "a.aiff": (b"SSND", 4, struct.pack(">I", size + 8)),
        "a.caf": (b"data", 4, struct.pack(">Q", size + 4)),
        "a.au": (b".snd", 8, struct.pack(">I", size)),
    }[name]
    start = content.index(marker) + offset
    return content[:start] + field + content[start + len(field) :]


@pytest.mark.parametrize("size", [0, 6000, 0x7FFF0000])
@pytest.mark.parametrize("name", ["a.wav", "a.rf64", "a.w64", "a.aiff", "a.caf", "a.au"])
def test_decoder_ignores_stale_or_placeholder_size(name, size):
    assert_is_signal(write_file(name, set_data_size(encode_signal(name, 2), name, size)), 2)


def test_decoder_reads_wav_with_zero_sizes_and_leading_silence():
    waveform = np.concatenate([np.zeros(3 * RATE), generate_signal(1)])
    content = set_data_size(encode_with_libsndfile(waveform, "a.wav"), "a.wav", 0)
    path = write_file("a.wav", content[:4] + bytes(4) + content[8:] + b"\x01")
    assert read_whole(path).waveform == pytest.approx(waveform, abs=LOSSLESS_TOLERANCE)


def test_decoder_reads_wav_beyond_four_gigabytes():
    content = encode_signal("a.wav", 1)
    with write_file("a.wav", content).open("r+b") as file:  # sparse, and its size has wrapped
        file.seek(2**32 + 44)
        file.write(content[44:])
    start = 2**31 / RATE
    assert read_duration(Path("a.wav")) == start + 1
    waveform, _ = read_native_audio(Clip(Path("a.wav"), start))
    assert waveform == pytest.approx(generate_signal(1), abs=LOSSLESS_TOLERANCE)


@pytest.mark.parametrize(
    "trailer",
    [
        b"guan" + struct.pack("<I", 101) + b"x" * 101,
        b"LIST" + struct.pack("<I", 5000) + b"INFO" + b"x" * 100,
        b"iXML" + struct.pack("<I", 100) + b"x" * 100 + bytes(300),
        b"TAG" + b"x" * 125,
        b"ID3\x03\0\0\0\0\0\x7f" + b"x" * 127,
        bytes(4000),
    ],
    ids=lambda trailer: repr(trailer[:4]),
)
def test_decoder_does_not_read_metadata_as_audio(trailer):
    assert_is_signal(write_file("a.wav", encode_signal("a.wav", 1) + trailer), 1)


@pytest.mark.parametrize("stated_length", [0, 5000])
@pytest.mark.parametrize("seconds", [0.1, 10])
def test_decoder_ignores_unknown_or_stale_flac_length(stated_length, seconds):
    content = encode_signal("a.flac", seconds)
    stated_length = min(stated_length, round(seconds * RATE) // 2)
    path = write_file("a.flac", content[:22] + stated_length.to_bytes(4) + content[26:])
    assert_is_signal(path, seconds)
    assert len(read_clip(path, max_seconds=11).waveform) == seconds * RATE
    assert_range_matches(path, 0.9 * seconds, seconds)


@pytest.mark.parametrize("name", ["a.flac", "a.wav", "xing.mp3", "no_xing.mp3", "a.aac"])
def test_decoder_skips_id3_tags(name):
    content = encode_signal(name, 2)
    tagged = b"ID3\x04\0\0\0\x04\0\0" + bytes(2**16) + content + b"TAG" + b"x" * 125
    decoded = read_whole(write_file(name, tagged))
    assert not decoded.warning
    assert np.array_equal(decoded.waveform, read_clip(write_file(name, content)).waveform)


@pytest.mark.parametrize(
    "name",
    [
        *("a.wav", "adpcm.wav", "a.rf64", "a.w64", "a.aiff", "a.caf", "a.au", "a.sph", "a.flac"),
        *("a.ogg", "a.opus", "flac.oga", "xing.mp3", "mp3.wav", "opus.webm", "aac.mkv", "pcm.avi"),
        *("a.wv", "a.aac", "fragmented.mp4"),
    ],
)
def test_decoder_reads_truncated_file_to_break_and_marks_it(name, capfd):
    content = encode_signal(name, SECONDS)
    expected = read_clip(write_file(name, content)).waveform
    path = write_file(name, content[: len(content) * 3 // 5 + 1])
    waveform, _, warning, is_truncated = read_clip(path)
    assert is_truncated
    assert warning.startswith("truncated")
    assert 0.45 < len(waveform) / len(expected) < 0.7
    assert np.array_equal(waveform[:-4000], expected[: len(waveform) - 4000])
    stream = AudioStream(path)
    assert sum(map(len, stream.read_blocks())) == len(waveform)
    assert stream.warning == warning
    assert read_duration(path) == pytest.approx(stream.seconds, abs=0.1)
    with pytest.raises(InputError, match=f"{name}: truncated"):
        read_native_audio(path)
    assert len(read_native_audio(Clip(path, 1, 2))[0]) == stream.sample_rate
    assert capfd.readouterr().err == ""


def test_decoder_marks_truncated_wav_with_long_info_chunk():
    content = encode_signal("a.wav", 2)
    info = b"INFO" + (b"ICMT" + struct.pack("<I", 900) + b"x" * 900) * 8
    content = content[:36] + b"LIST" + struct.pack("<I", len(info)) + info + content[36:]
    decoded = read_whole(write_file("a.wav", content[: -2 * RATE]))
    assert (len(decoded.waveform), decoded.is_truncated) == (RATE, True)


@pytest.mark.parametrize(
    "junk", [np.random.default_rng(0).bytes(1000), bytes(1000)], ids=["noise", "zeros"]
)
@pytest.mark.parametrize("name", ["xing.mp3", "a.flac", "a.ogg", "a.opus", "aac.m4a"])
def test_decoder_continues_after_damage_and_reports_it(name, junk, capfd):
    content = bytearray(encode_signal(name, SECONDS))
    expected = read_clip(write_file(name, content)).waveform
    middle = len(content) // 2
    content[middle : middle + len(junk)] = junk
    decoded = read_clip(write_file(name, content))
    assert decoded.warning.startswith("damaged")
    assert not decoded.is_truncated
    if name in ("a.ogg", "a.opus"):  # damaged pages are omitted
        assert np.abs(decoded.waveform[-RATE:] - expected[-RATE:]).max() < 0.02
    else:
        assert np.abs((decoded.waveform[: 15 * RATE] - expected[: 15 * RATE])[-RATE:]).max() < 0.02
        assert_range_matches(Path(name), 14, 15)
    assert capfd.readouterr().err == ""


def test_decoder_reports_single_corrupt_byte_in_long_flac(monkeypatch):
    monkeypatch.setattr(libsndfile, "MIN_FFMPEG_SAMPLES", 0)
    content = bytearray(encode_signal("a.flac", SECONDS))
    content[len(content) // 2] ^= 1
    decoded = read_whole(write_file("a.flac", content))
    assert (len(decoded.waveform), decoded.warning[:7]) == (SECONDS * RATE, "damaged")


def test_decoder_honours_edit_list_of_trimmed_recording():
    content = encode_with_ffmpeg(generate_signal(SECONDS), "aac.m4a", trim_seconds=1.02)
    path = write_file("a.m4a", content)
    expected = generate_signal(SECONDS)[round(1.02 * RATE) :]
    waveform = read_whole(path).waveform
    assert len(waveform) == pytest.approx(len(expected), abs=1024)
    assert np.abs(waveform[RATE : 10 * RATE] - expected[RATE : 10 * RATE]).max() < 0.05
    assert_range_matches(path, 13, 14)


def test_decoder_fills_timestamp_gap_with_silence():
    content = encode_with_ffmpeg(generate_signal(10), "flac.mka", gap_seconds=3)
    path = write_file("a.mka", content)
    decoded = read_whole(path)
    assert (len(decoded.waveform) / RATE, decoded.warning) == (pytest.approx(13, abs=0.01), "")
    assert not decoded.waveform[6 * RATE : 7 * RATE].any()
    assert_range_matches(path, 12, 12.5)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "xing.mp3", "aac.m4a"])
@pytest.mark.parametrize("file_name", [b"caf\xe9.\xe9", b"concat:a|b%d.mp3", b"a.raw", b"a.wav"])
def test_decoder_ignores_file_name(name, file_name):
    path = write_file(os.fsdecode(file_name), encode_signal(name, 1))
    assert read_duration(path) == pytest.approx(1, abs=0.1)


def test_decoder_refuses_playlist():
    write_file("a.wav", encode_signal("a.wav", 1))
    with pytest.raises(InputError, match=r"list\.mp4: cannot be decoded"):
        read_clip(write_file("list.mp4", b"ffconcat version 1.0\nfile a.wav\n"))


def test_decoder_needs_pyav_only_for_other_formats():
    for name in ("a.wav", "a.flac", "a.ogg", "a.opus", "xing.mp3"):
        write_file(name, encode_signal(name, 1))
    script = """if True:
        import sys
        sys.modules["av"] = None
        from audiofew.audio.reader import read_audio
        print([len(read_audio(f"a.{suffix}", 16000)) for suffix in ("wav", "flac", "ogg", "opus")])
        read_audio("xing.mp3", 16000)
    """
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert result.stdout.strip() == str([RATE] * 4)
    assert "InputError: xing.mp3: decoding this format needs av" in result.stderr


@settings(max_examples=int(os.getenv("AUDIOFEW_FUZZ_EXAMPLES", "300")))
@given(
    st.sampled_from(FORMATS),
    st.lists(st.tuples(st.integers(-200, 200), st.binary(min_size=1, max_size=4)), max_size=4),
    st.floats(0, 2),
)
def test_decoder_gives_audio_or_input_error_for_corrupt_file(name, edits, kept_fraction):
    content = bytearray(encode_signal(name, 0.3))
    for offset, replacement in edits:
        offset %= len(content)
        content[offset : offset + len(replacement)] = replacement
    path = write_file(name, content[: int(len(content) * kept_fraction)])
    readers = (
        lambda: read_clip(path, max_seconds=600).waveform,
        lambda: read_clip(Clip(path, 0.1, 0.2)).waveform,
        lambda: next(AudioStream(path).read_blocks()),
        lambda: read_duration(path),
    )
    for read in readers:
        try:
            assert np.isfinite(read()).all()
        except InputError as error:
            assert name in str(error)  # noqa: PT017
