import pytest
import torch

from audiofew.features import Texture
from audiofew.features.modulation_spectrum import compute_modulation_spectrum

TIME = torch.arange(32000) / 16000


@pytest.mark.parametrize("scale", [2, 8])
@pytest.mark.parametrize("rate", [4, 32])
@pytest.mark.parametrize("direction", [1, -1])
def test_modulation_spectrum_peaks_at_scale_rate_and_direction(scale, rate, direction):
    phase = direction * scale * torch.arange(32)[:, None] / 32 + rate * torch.arange(128) / 128
    spectrogram = 3 + torch.cos(2 * torch.pi * phase)
    fractions = compute_modulation_spectrum(spectrogram[None]).exp().view(1 + 2 * 5, 1 + 7)
    assert fractions[scale.bit_length() + 5 * (direction < 0), rate.bit_length()] > 0.999


def generate_modulated_noise(frequency):
    return torch.randn(32000) * (1 + torch.sin(2 * torch.pi * frequency * TIME))


def test_texture_depends_on_modulation_rate_and_not_on_level_or_noise_sample():
    texture = Texture(16000)
    first, second, third = map(generate_modulated_noise, (40, 40, 120))
    reference, quiet, same_rate, other_rate = texture(
        torch.stack([first, first / 1000, second, third])
    )
    assert torch.allclose(reference, quiet, atol=0.01)
    rate_distance = (reference - other_rate).split(texture.group_sizes)[2].norm()
    noise_distance = (reference - same_rate).split(texture.group_sizes)[2].norm()
    assert rate_distance > 2 * noise_distance


@pytest.mark.parametrize("sample_count", [1, 31, 512, 5000])
def test_texture_is_finite_and_independent_of_batch(sample_count):
    texture = Texture(16000)
    waveforms = torch.stack(
        [create(sample_count) for create in (torch.zeros, torch.ones, torch.randn)]
    )
    statistics = texture(waveforms)
    assert statistics.shape == (3, texture.bands, 1)
    assert statistics.isfinite().all()
    assert torch.allclose(statistics[2], texture(waveforms[2]), atol=0.01)
