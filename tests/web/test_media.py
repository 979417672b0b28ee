import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from sounds import write_audio

from audiofew.errors import InputError
from audiofew.web.library import AudioFormat
from audiofew.web.media import Viewport, render_audio, render_spectrogram

RATE, SECONDS = 250_000, 8
FORMAT = AudioFormat(SECONDS, RATE)


@pytest.fixture(scope="module")
def bat_file(tmp_path_factory):
    """Noise with one pulse of 4 ms at 5 s and 50 kHz."""
    waveform = np.random.default_rng(0).normal(0, 0.001, SECONDS * RATE)
    waveform[5 * RATE - 500 :][:1000] += (
        0.1 * np.hanning(1000) * np.sin(0.4 * np.pi * np.arange(1000))
    )
    return str(write_audio(Path(tmp_path_factory.mktemp("bat"), "bat.wav"), waveform, RATE))


@pytest.mark.parametrize(
    "view",
    [
        Viewport(0, 16, 0, 150_000, 100, 60),  # beyond the end and the Nyquist frequency
        Viewport(4.99, 5.03, 0, 125_000, 100, 60),
        Viewport(4.9, 5.3, 45_000, 60_000, 100, 400),
    ],
)
def test_render_spectrogram_shows_a_short_call_where_it_is(bat_file, view):
    levels = np.frombuffer(render_spectrogram(bat_file, FORMAT, view), np.uint8)
    image = levels.reshape(view.height, view.width)
    row, column = np.argwhere(image == image.max()).mean(axis=0) + 0.5
    assert column == pytest.approx(view.width * (5 - view.start) / (view.end - view.start), abs=1)
    assert row == pytest.approx(view.height * (view.high - 50e3) / (view.high - view.low), abs=2)
    assert image.max() > np.median(image[image > 0]) + 30


def test_render_audio_makes_ultrasound_audible(bat_file):
    samples, rate = soundfile.read(io.BytesIO(render_audio(bat_file, FORMAT, 4.95, 5.05, 10)))
    assert len(samples) / rate == pytest.approx(1, abs=0.001)
    assert np.abs(np.fft.rfft(samples)).argmax() == pytest.approx(5000, abs=20)


@pytest.mark.parametrize(("start", "end"), [(2, 1), (9, 10), (0, 1e6)])
def test_render_spectrogram_refuses_an_invalid_range(bat_file, start, end):
    with pytest.raises(InputError, match="are invalid"):
        render_spectrogram(bat_file, FORMAT, Viewport(start, end, 0, 1000, 10, 10))
