import librosa
import numpy as np
import pytest
import torch
from fakes import generate_cached_clip

from audiofew.features import LogMel


@pytest.mark.parametrize(
    ("sample_rate", "n_fft", "hop", "seconds"),
    [(16000, 2048, 497, 5), (44100, 1764, 882, 1), (16000, 1024, 64, 3)],
)
def test_mel_power_matches_librosa(sample_rate, n_fft, hop, seconds):
    waveform = generate_cached_clip(3, 0, seconds, sample_rate)
    expected = librosa.feature.melspectrogram(
        y=waveform, sr=sample_rate, n_fft=n_fft, hop_length=hop
    )
    actual = LogMel(sample_rate, n_fft, hop)(torch.from_numpy(waveform))
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=1e-7 * expected.max())


def test_decibels_and_deltas_match_librosa_clip_by_clip():
    features = LogMel(compression="db", deltas=True)
    waveforms = np.stack([generate_cached_clip(1, 0, 1), 1e-3 * generate_cached_clip(2, 0, 1)])
    power = features(torch.from_numpy(waveforms))
    for actual, clip in zip(features.compress(power), power.numpy(), strict=True):
        decibels = librosa.power_to_db(clip)
        expected = [
            decibels,
            librosa.feature.delta(decibels),
            librosa.feature.delta(decibels, order=2),
        ]
        np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("compression", ["log1p", "db"])
@pytest.mark.parametrize("sample_count", [1, 800, 16000])
def test_compressed_silence_is_finite_at_any_length(compression, sample_count):
    features = LogMel(compression=compression, deltas=True)
    inputs = features.compress(features(torch.zeros(1, sample_count)))
    assert inputs.shape == (1, 3, 128, 1 + sample_count // 497)
    assert inputs.isfinite().all()
