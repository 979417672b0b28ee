import librosa
import numpy as np
import pytest
import torch
from fakes import generate_cached_clip
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from audiofew.features import IMFogram
from audiofew.features.iterative_filtering import (
    compute_mask_response,
    compute_sifting_gain,
    decompose_signal,
)

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")  # from PyEMD's docstrings

SAMPLE_RATE = 44100
TIME = np.arange(SAMPLE_RATE) / SAMPLE_RATE
BAND_WIDTH = SAMPLE_RATE / 2 / 127


@given(st.integers(1, 3000), st.integers(0, 99), st.sampled_from([1e-6, 1, 3e4]))
def test_components_sum_to_signal(length, seed, scale):
    signal = scale * np.random.default_rng(seed).normal(size=length).cumsum()
    components = decompose_signal(signal)
    assert len(components) <= 16
    np.testing.assert_allclose(
        components.sum(axis=0), signal, rtol=0, atol=1e-12 * np.abs(signal).max()
    )


@given(st.integers(4, 400), st.integers(0, 20), st.integers(0, 4))
def test_sifting_gain_matches_step_by_step_iteration(half_length, seed, spectral_slope):
    power = np.random.default_rng(seed).random(1001) / (1 + np.arange(1001.0)) ** spectral_slope
    mask_response, gain = compute_mask_response(half_length, 2000), np.ones(1001)
    for _ in range(200):
        previous_gain, gain = gain, gain * (1 - mask_response)
        if (power * (gain - previous_gain) ** 2).sum() <= 1e-3 * (power * previous_gain**2).sum():
            break
    np.testing.assert_allclose(compute_sifting_gain(power, mask_response), gain, atol=1e-12)


@pytest.mark.parametrize("decomposition", ["fif", "emd"])
def test_imfogram_separates_two_tones_and_chirp(decomposition):
    chirp = 0.4 * np.sin(2 * np.pi * (1200 * TIME + 200 * TIME**2))
    signal = (
        0.3 * np.sin(2 * np.pi * 30 * BAND_WIDTH * TIME)
        + chirp
        + 0.5 * np.sin(2 * np.pi * BAND_WIDTH * TIME)
    )
    imfogram = IMFogram(decomposition=decomposition).compute_amplitudes(signal)
    for frame in range(5, imfogram.shape[1] - 5):
        chirp_band = (1200 + 400 * (frame + 1) * 1000 / SAMPLE_RATE) / BAND_WIDTH
        for band, amplitude in {30: 0.3, round(chirp_band): 0.4, 1: 0.5}.items():
            assert imfogram[band - 1 : band + 2, frame].sum() == pytest.approx(amplitude, rel=0.15)
        assert imfogram[:, frame].sum() < 1.4
        assert imfogram[20:, frame].argmax() == 10


@pytest.mark.parametrize("decomposition", ["fif", "emd"])
@pytest.mark.parametrize(
    "waveform",
    [np.zeros(5000), np.ones(5000), np.eye(1, 5000, 99)[0], np.array([0.5, -1])],
    ids=["silence", "constant", "click", "short"],
)
def test_imfogram_of_degenerate_clip_is_finite(waveform, decomposition):
    features = IMFogram(decomposition=decomposition)
    assert features.compress(features(torch.from_numpy(waveform).float()[None])).isfinite().all()


def test_five_second_clip_has_published_shape():
    assert IMFogram()(torch.from_numpy(generate_cached_clip(0, 0, 5, SAMPLE_RATE))).shape == (
        128,
        219,
    )


@pytest.mark.parametrize("frequency", [300, 2000])
def test_mel_scale_places_tone_in_its_mel_band(frequency):
    tone = np.sin(2 * np.pi * frequency * TIME[:10_000])
    imfogram = IMFogram(frequency_scale="mel").compute_amplitudes(tone)
    mel, max_mel = librosa.hz_to_mel([frequency, SAMPLE_RATE / 2], htk=True)
    assert imfogram.sum(axis=1).argmax() == round(127 * mel / max_mel)


def test_smoothing_is_gaussian_filter_before_log1p():
    power = torch.zeros(1, 128, 3)
    power[0, 40:80:13] = torch.rand(4, 3)
    inputs = IMFogram(smoothing=2, compression="log1p", boost=100).compress(power)
    expected = np.log1p(100 * gaussian_filter1d(power.numpy(), 2, axis=1))
    np.testing.assert_allclose(inputs[:, 0], expected, atol=1e-5)


def test_shorter_mask_and_more_imfs_fill_more_cells():
    noise = np.random.default_rng(0).normal(size=20_000)
    configurations = {"max_imfs": 4}, {}, {"mask_factor": 1.1, "max_imfs": 30}
    fewest, default, most = (
        np.count_nonzero(IMFogram(**options).compute_amplitudes(noise))
        for options in configurations
    )
    assert fewest < default < most
