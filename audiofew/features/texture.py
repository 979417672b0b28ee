"""Fixed, untrained statistics of a whole clip."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.features.base import Features
from audiofew.features.logmel import LogMel
from audiofew.features.modulation_spectrum import (
    compute_modulation_spectrum,
    split_frequency_regions,
)

RESOLUTIONS = (2048, 512, 128), (512, 128, 64), (128, 32, 16)  # n_fft, hop and mel bands
POWER_FLOOR = 1e-6  # relative to the loudest frame's power
TRANSIENT_WINDOW_FRAMES = 5, 33
TRANSIENT_REGION_COUNT = 8
MIN_DEVIATION = 0.01  # limits the gain of a statistic that is constant in the training data


class Texture(Features):
    """Level-invariant statistics of a clip's rhythm, roughness, harmonics and timbre, as one frame.

    A network trained on a few dozen classes retains little more than what separates those, and its
    spectrogram's frame rate is too low to resolve roughness. These statistics are not trained, and
    follow auditory models (Chi et al. 2005; McDermott and Simoncelli 2011).

    Args:
        sample_rate: The sample rate of the model's features.
    """

    deviation: Tensor

    def __init__(self, sample_rate: int) -> None:
        super().__init__()
        self.sample_rate = sample_rate
        linear = LogMel(sample_rate, 1024, 512, 1)
        linear.set_filters(1024, torch.eye(513, 512))  # a linear axis spaces harmonics evenly
        mel_extractors = [LogMel(sample_rate, *resolution) for resolution in RESOLUTIONS]
        self.extractors = nn.ModuleList([*mel_extractors, linear])
        self.group_sizes = [group.shape[1] for group in self.groups(torch.zeros(1, 1))]
        """The number of statistics in each group. The whitening weights all groups equally."""
        self.bands = sum(self.group_sizes)
        self.register_buffer("deviation", torch.ones(self.bands))

    def forward(self, waveform: Tensor) -> Tensor:
        groups = self.groups(waveform.reshape(-1, waveform.shape[-1]))
        return torch.cat(groups, dim=1).view(*waveform.shape[:-1], -1, 1)

    def groups(self, waveform: Tensor) -> list[Tensor]:
        """Map (batch, samples) to one (batch, statistics) tensor per group."""
        spectrograms = [_normalize_level(extractor(waveform)) for extractor in self.extractors]
        long_window, medium_window, short_window, _ = spectrograms
        equalized = medium_window / medium_window.square().mean(dim=2, keepdim=True).sqrt()
        regional_modulations = [
            compute_modulation_spectrum(split_frequency_regions(spectrogram))
            for spectrogram in (*spectrograms, equalized)
        ]
        envelopes = [
            _compute_fluctuation_envelope(short_window, (1, 16)),  # roughness
            _compute_fluctuation_envelope(medium_window, (4, 4)),  # roughness
            _compute_fluctuation_envelope(long_window.mT, (1, 8)).mT,  # tonality
        ]
        transient_moments = [
            _compute_transient_moments(spectrogram, window_frames)
            for spectrogram in spectrograms
            for window_frames in TRANSIENT_WINDOW_FRAMES
        ]
        return [
            *regional_modulations,
            compute_modulation_spectrum(long_window, filters_per_octave=2),
            torch.cat([compute_modulation_spectrum(envelope) for envelope in envelopes], dim=1),
            torch.cat(transient_moments, dim=1),
            _compute_band_statistics(long_window),
        ]

    def compress(self, power: Tensor) -> Tensor:
        """Divide (batch, statistics, 1) by each statistic's standard deviation."""
        return power[..., 0] / self.deviation

    def fit(self, statistics: Tensor) -> None:
        """Estimate the standard deviations from the training clips' (clips, statistics, 1)."""
        deviation = statistics[..., 0].std(dim=0, correction=0)
        self.deviation.copy_(deviation.clamp_min(MIN_DEVIATION))


def _normalize_level(power: Tensor) -> Tensor:
    """Divide by the loudest frame's power, and compress by a power law."""
    peak_power = power.sum(dim=1, keepdim=True).amax(dim=2, keepdim=True)
    return (power / peak_power.clamp_min(1e-30) + POWER_FLOOR) ** 0.2


def _compute_moving_average(spectrogram: Tensor, window_frames: int) -> Tensor:
    return F.avg_pool1d(spectrogram, window_frames, 1, window_frames // 2, count_include_pad=False)


def _compute_fluctuation_envelope(spectrogram: Tensor, pool_size: tuple[int, int]) -> Tensor:
    """Return the mean absolute deviation from a moving average along the last axis, per pool."""
    fluctuation = spectrogram - _compute_moving_average(spectrogram, 5)
    return F.avg_pool2d(fluctuation.abs(), pool_size, ceil_mode=True)


def _compute_transient_moments(spectrogram: Tensor, window_frames: int) -> Tensor:
    """Return each region's power-weighted moments of the fluctuation around a moving average."""
    level = _compute_moving_average(spectrogram, window_frames)
    weight = level.square()
    fluctuation = spectrogram / level - 1
    difference = fluctuation.diff(prepend=fluctuation[..., :1])
    square = fluctuation.square()
    total_weight, *sums = (
        (weight * term).unflatten(1, (TRANSIENT_REGION_COUNT, -1)).sum(dim=(2, 3))
        for term in (1, square, square * fluctuation, square.square(), difference**3)
    )
    second_moment, third_moment, fourth_moment, onset_moment = torch.stack(sums) / total_weight
    variance = second_moment + 1e-6
    kurtosis = fourth_moment / variance**2
    skewness = torch.cat([third_moment / variance**1.5, onset_moment / variance**1.5], dim=1)
    return torch.cat([variance.log(), kurtosis.log1p(), skewness.asinh()], dim=1)


def _compute_band_statistics(spectrogram: Tensor) -> Tensor:
    """Return each band's loudness-weighted mean and variation, its peak and its deviation."""
    bands = F.avg_pool2d(spectrogram, (4, 1))
    weights = F.normalize(bands.mean(dim=1, keepdim=True) ** 4, p=1, dim=2)
    mean = (weights * bands).sum(dim=2)
    variation = (weights * (bands - mean[..., None]).square()).sum(dim=2).sqrt() / mean
    deviation = bands.std(dim=2, correction=0)
    return torch.cat([mean, variation + 1e-3, bands.amax(dim=2), deviation + 1e-3], dim=1).log()
