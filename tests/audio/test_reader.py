from pathlib import Path

import numpy as np
import pytest
import soundfile

from audiofew import InputError
from audiofew.audio.reader import Clip, read_audio, read_clip, read_durations, read_header


def generate_tone(rate, seconds=1.0):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)).astype("f4")


@pytest.mark.parametrize(
    ("container", "subtype", "rate", "channel_count"),
    [
        ("WAV", "PCM_U8", 8000, 1),
        ("WAV", "PCM_16", 44100, 2),
        ("WAV", "PCM_24", 192000, 2),
        ("WAV", "PCM_32", 96000, 1),
        ("WAV", "DOUBLE", 11025, 1),
        ("WAV", "MS_ADPCM", 22050, 2),
        ("WAV", "IMA_ADPCM", 44100, 1),
        ("WAV", "GSM610", 8000, 1),
        ("WAV", "ULAW", 8000, 1),
        ("WAVEX", "PCM_24", 48000, 6),
        ("AIFF", "PCM_16", 32000, 1),
        ("FLAC", "PCM_24", 48000, 2),
        ("OGG", "VORBIS", 44100, 2),
        ("OGG", "OPUS", 48000, 1),
        ("MP3", "MPEG_LAYER_III", 44100, 2),
        *((container, "PCM_16", 16000, 1) for container in ("IRCAM", "MAT4", "MAT5", "HTK", "PAF")),
    ],
)
def test_read_audio_gives_same_tone_for_every_format(container, subtype, rate, channel_count):
    samples = np.tile(generate_tone(rate)[:, None], channel_count)
    soundfile.write("a", samples, rate, subtype, format=container)
    waveform = read_audio("a", 16000)
    assert read_header(Path("a")) == (rate, channel_count)
    assert waveform.dtype == np.float32
    assert 16000 <= len(waveform) < 17600
    assert np.abs(np.fft.rfft(waveform[:16000])).argmax() == 440
    assert waveform[:16000].std() == pytest.approx(0.5 / np.sqrt(2), rel=0.06)


def test_read_clip_returns_exact_range():
    soundfile.write("a.wav", generate_tone(16000), 16000, "FLOAT")
    waveform = read_clip(Clip(Path("a.wav"), 0.25, 0.5)).waveform
    assert np.array_equal(waveform, generate_tone(16000)[4000:8000])


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (0.5, 3, r"ends at 1\.00 s, before 3\.00 s"),
        (20, None, r"ends at 1\.00 s, before 20\.00 s"),
        (1e30, 2e30, r"ends at 1\.00 s"),
        (-1, 0.5, "invalid"),
        (0.5, float("nan"), "invalid"),
    ],
)
def test_read_clip_refuses_range_outside_file(name, start, end, message):
    soundfile.write(name, generate_tone(16000), 16000)
    with pytest.raises(InputError, match=message):
        read_clip(Clip(Path(name), start, end))


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_read_clip_refuses_more_than_max_seconds(name):
    soundfile.write(name, generate_tone(16000), 16000)
    with pytest.raises(InputError, match=r"longer than the 0\.01 minutes"):
        read_clip(name, max_seconds=0.6)
    assert len(read_clip(Clip(Path(name), 0.5), max_seconds=0.6).waveform) == 8000


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_read_clip_selects_channel(name):
    soundfile.write(name, np.stack([np.zeros(16000), generate_tone(16000)], 1), 16000)
    assert read_clip(name, channel=1).waveform.std() < 0.01
    assert read_clip(name, channel=2).waveform.std() == pytest.approx(0.354, abs=0.02)
    with pytest.raises(InputError, match="channels 1 to 2, so channel=3"):
        read_clip(name, channel=3)


def test_read_clip_does_not_cancel_channels_in_opposite_phase():
    tone = generate_tone(16000)
    soundfile.write("a.wav", np.stack([0.1 * tone + 0.3, 0.3 - 0.3 * tone], 1), 16000, "FLOAT")
    assert np.allclose(read_clip("a.wav").waveform, 0.2 * tone, atol=1e-6)


def test_read_audio_names_each_unusable_file():
    Path("zero.wav").touch()
    Path("directory.wav").mkdir()
    Path("phone.m4a").write_bytes(b"\0\0\0 ftypM4A " + bytes(200))
    soundfile.write("none.wav", np.zeros(0), 16000)
    soundfile.write("nan.wav", [0, np.nan, 0], 16000, "FLOAT")
    soundfile.write("inf.wav", [0, -np.inf, 0], 16000, "FLOAT")
    messages = {
        "absent.wav": "missing",
        "directory.wav": "not a regular file",
        "zero.wav": "empty",
        "none.wav": "empty",
        "phone.m4a": "cannot be decoded",
        "nan.wav": "not finite",
        "inf.wav": "not finite",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            read_audio(name, 16000)
    with pytest.raises(InputError, match=r"(?s)2 of 3 .*absent\.wav.*zero\.wav"):
        read_durations([Path("absent.wav"), Path("nan.wav"), Path("zero.wav")])
