import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sounds import RATE, generate_sound

from audiofew.dsp.resynthesis import synthesize_waveform
from audiofew.dsp.ridge import solve_ridge
from audiofew.dsp.spectrogram import MelConfig, get_spectrogram
from audiofew.dsp.trimming import is_silent, trim_silence
from audiofew.dsp.whitening import compute_class_means, compute_whitening_matrix
from audiofew.features import LogMel

MEL = MelConfig(RATE, 800, 320, 96)


@given(st.integers(2, 12), st.integers(1, 8))
def test_solve_ridge_leave_one_out_equals_a_refit(row_count, dimension):
    rng = np.random.default_rng(row_count)
    inputs, targets = rng.normal(size=(row_count, dimension)), rng.normal(size=(row_count, 2))
    expected = inputs[0] @ solve_ridge(inputs[1:], targets[1:], 0.3)[0]
    assert np.allclose(solve_ridge(inputs, targets, 0.3)[1][0], expected)


def test_compute_whitening_matrix_equalises_the_within_class_variance():
    rng, labels = np.random.default_rng(0), np.arange(400) % 4
    vectors = rng.normal(size=(400, 3)) * [1, 5, 0.2] + 10 * rng.normal(size=(4, 3))[labels]
    whitened = vectors @ compute_whitening_matrix(vectors, labels, shrinkage=1e-9)
    covariance = np.cov((whitened - compute_class_means(whitened, labels)[labels]).T)
    assert np.allclose(covariance / covariance[0, 0], np.eye(3), atol=1e-4)


@pytest.mark.parametrize(
    "config", [MEL, MelConfig(44100, 1024, 512, 64), MelConfig(1000, 63, 9, 8)]
)
@pytest.mark.parametrize("sample_count", [1, 999, 200_000])
def test_compute_power_matches_the_training_features(config, sample_count):
    waveform = np.random.default_rng(0).standard_normal(sample_count, np.float32)
    features = LogMel(config.sample_rate, config.n_fft, config.hop, config.band_count)
    if sample_count == 1 and config.n_fft % 2:
        waveform = waveform.repeat(2)
    expected = features(torch.from_numpy(waveform)).numpy()
    actual = get_spectrogram(config, 0).compute_power(waveform)[0]
    assert np.allclose(actual, expected, rtol=2e-3, atol=1e-4 * expected.max())


@pytest.mark.parametrize("frequency", [3000, 11_000, 25_000])
def test_compute_power_locates_a_tone_in_its_subband(frequency):
    spectrogram = get_spectrogram(MEL, 32_000)
    times = np.arange(spectrogram.sample_rate // 4) / spectrogram.sample_rate
    power = spectrogram.compute_power(np.sin(2 * np.pi * frequency * times).astype(np.float32))
    peak_frequency = spectrogram.band_centers.flat[power.sum(axis=-1).argmax()]
    assert peak_frequency == pytest.approx(frequency, rel=0.02)


def test_trim_silence_is_invariant_to_level_offset_and_padding():
    waveform = generate_sound("buzz")
    expected, expected_start = trim_silence(waveform)
    actual, start = trim_silence(np.pad(waveform / 4 + 0.02, (700, 9000)))
    assert start == expected_start + 700
    assert np.allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("value", [0, 0.5])
def test_is_silent_for_a_constant_signal(value):
    waveform = np.full(100, value, np.float32)
    assert is_silent(waveform)
    assert np.isfinite(trim_silence(waveform)[0]).all()


def test_synthesize_waveform_reproduces_the_spectrogram():
    spectrogram = get_spectrogram(MEL, 0)
    expected = spectrogram.compute_power(generate_sound("chirp"))
    waveform = synthesize_waveform(expected, spectrogram)
    actual = spectrogram.compute_power(waveform)[..., : expected.shape[-1]]
    assert np.corrcoef(np.sqrt(actual).ravel(), np.sqrt(expected).ravel())[0, 1] > 0.95
    assert np.array_equal(waveform, synthesize_waveform(expected, spectrogram))
