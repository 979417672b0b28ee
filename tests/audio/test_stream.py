import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from encoding import RATE, generate_signal
from hypothesis import given
from hypothesis import strategies as st

from audiofew.audio.channels import to_waveform
from audiofew.audio.decoders import libsndfile
from audiofew.audio.offset import remove_offset, remove_stream_offset
from audiofew.audio.reader import read_audio
from audiofew.audio.stream import AudioStream


def read_stream(samples, sample_rate=None):
    soundfile.write("a.wav", samples, RATE, "FLOAT")
    return np.concatenate(list(AudioStream(Path("a.wav")).read_blocks(sample_rate)))


def test_stream_reports_rate_seconds_and_progress():
    soundfile.write("a.wav", generate_signal(10), RATE)
    stream, fractions = AudioStream(Path("a.wav")), []
    blocks = list(stream.read_blocks(8000, fractions.append))
    assert (stream.sample_rate, stream.seconds, stream.warning) == (RATE, 10, "")
    assert sum(map(len, blocks)) == 80_000
    assert {block.dtype for block in blocks} == {np.dtype(np.float32)}
    assert fractions == sorted(fractions)
    assert fractions[0] < fractions[-1] == 1


def test_stream_is_invariant_to_decoder_block_size(monkeypatch):
    samples = np.random.default_rng(0).normal(0.1, 0.1, (10 * RATE, 2))
    expected = read_stream(samples)
    monkeypatch.setattr(libsndfile, "BLOCK_SIZE", 1001)
    assert np.array_equal(read_stream(samples), expected)


@pytest.mark.parametrize("subtype", ["PCM_16", "FLOAT"])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 6])
def test_stream_with_offset_equals_mix_of_array(subtype, channel_count):
    soundfile.write(
        "a.wav",
        np.random.default_rng(0).normal(0.1, 0.1, (9 * RATE + 7, channel_count)),
        RATE,
        subtype,
    )
    samples, _ = soundfile.read("a.wav", dtype="float32", always_2d=True)
    blocks = AudioStream(Path("a.wav")).read_blocks(keep_offset=True)
    assert np.array_equal(np.concatenate(list(blocks)), to_waveform(samples, "array"))


def test_stream_detects_opposite_phase_after_uncorrelated_start():
    samples = np.random.default_rng(0).normal(0, 0.001, (12 * RATE, 2))
    samples[9 * RATE : 10 * RATE] += generate_signal(1)[:, None] * [1, -1]
    assert read_stream(samples)[9 * RATE : 10 * RATE] == pytest.approx(generate_signal(1), abs=0.01)


def test_stream_memory_is_independent_of_duration():
    soundfile.write("a.wav", np.tile(generate_signal(10), 30), RATE)
    tracemalloc.start()
    frame_count = sum(map(len, AudioStream(Path("a.wav")).read_blocks()))
    _, peak_size = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_size < frame_count  # a quarter of the waveform


@given(st.floats(-0.5, 0.5), st.sampled_from([0.01, 0.3, 1, 4.1, 9]), st.booleans())
def test_readers_are_invariant_to_dc_offset(offset, seconds, is_stereo):
    signal = generate_signal(seconds)
    samples = np.stack([signal, -0.5 * signal], 1) if is_stereo else signal
    expected_stream, expected_clip = read_stream(samples, 8000), read_audio("a.wav", 8000)
    assert np.abs(read_stream(samples + offset, 8000) - expected_stream).max() < 1e-5
    assert np.abs(read_audio("a.wav", 8000) - expected_clip).max() < 1e-5


@pytest.mark.parametrize("length", [1, 100, 20_000, 66_000, 100_001])
def test_readers_turn_constant_signal_into_zeros(length):
    assert not read_stream(np.full(length, 0.3)).any()
    assert not read_audio("a.wav", 8000).any()


def test_remove_offset_keeps_digital_silence_after_offset_recording():
    waveform = remove_offset(np.concatenate([generate_signal(1) + 0.1, np.zeros(3 * RATE)]), RATE)
    assert waveform[:RATE] == pytest.approx(generate_signal(1), abs=2e-3)
    assert not waveform[RATE + 1024 :].any()


def test_remove_offset_is_not_biased_by_transient():
    waveform = np.random.default_rng(0).normal(0, 1e-4, 2 * RATE).astype(np.float32)
    waveform[5000:5500] += 0.9
    assert np.abs(remove_offset(waveform, RATE) - waveform).max() < 1e-5


@given(st.lists(st.integers(0, 150_000), max_size=6))
def test_remove_stream_offset_is_invariant_to_block_boundaries(boundaries):
    waveform = generate_signal(9) + np.linspace(0.1, 0.2, 9 * RATE, dtype=np.float32)
    expected = np.concatenate(list(remove_stream_offset([waveform.copy()], RATE)))
    actual = remove_stream_offset(np.split(waveform, sorted(boundaries)), RATE)
    assert np.array_equal(np.concatenate(list(actual)), expected)


def test_remove_stream_offset_follows_drift_without_steps():
    drift = np.linspace(0, 0.5, 40 * RATE, dtype=np.float32)
    output = np.concatenate(list(remove_stream_offset([drift], RATE)))
    assert np.abs(output).max() < 0.1
    assert np.abs(np.diff(output)).max() < 1e-4
