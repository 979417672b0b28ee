"""Modulation spectra: the energy of a spectrogram by spectral scale and temporal rate."""

import math
from functools import lru_cache

import torch
from torch import Tensor

REGION_COUNT = 3
RATE_OCTAVES = 7  # of temporal modulation, up to half the frame rate
MIN_ENERGY_FRACTION = 1e-6


def split_frequency_regions(spectrogram: Tensor) -> Tensor:
    """Split (..., bands, frames) into tapered frequency regions that overlap by half."""
    region_bands = 2 * spectrogram.shape[-2] // (REGION_COUNT + 1)
    taper = torch.hann_window(region_bands, device=spectrogram.device).sqrt()[:, None]
    regions = spectrogram.unfold(-2, region_bands, region_bands // 2).mT
    return taper * _subtract_mean(regions)


def compute_modulation_spectrum(spectrograms: Tensor, filters_per_octave: int = 1) -> Tensor:
    """Map (batch, ..., bands, frames) to the log fraction of variance at each scale and rate.

    A scale is a modulation frequency along the frequency axis, and a rate is one along time.
    Upward and downward sweeps have separate scales.
    """
    band_count = spectrograms.shape[-2]
    frame_count = max(spectrograms.shape[-1], 2**RATE_OCTAVES)
    spectrum = torch.fft.rfft2(_subtract_mean(spectrograms), s=(band_count, frame_count))
    power = spectrum.real.square() + spectrum.imag.square()
    scale_filters, rate_filters = _create_filterbanks(band_count, frame_count, filters_per_octave)
    energy = (scale_filters.to(power).T @ power @ rate_filters.to(power)).flatten(-2)
    total_energy = energy.sum(dim=-1, keepdim=True).clamp_min(1e-4)  # silence has none
    return (energy / total_energy + MIN_ENERGY_FRACTION).log().flatten(1)


def _subtract_mean(spectrograms: Tensor) -> Tensor:
    return spectrograms - spectrograms.mean(dim=(-2, -1), keepdim=True)


@lru_cache(32)
def _create_filterbanks(
    band_count: int, frame_count: int, filters_per_octave: int
) -> tuple[Tensor, Tensor]:
    """Return the (bins, filters) weights of the scales and of the rates."""
    scales = torch.fft.fftfreq(band_count)[:, None]
    unsigned = _create_octave_filters(scales[:, 0], int(math.log2(band_count)), filters_per_octave)
    scale_filters = torch.cat([unsigned * (scales >= 0), unsigned[:, 1:] * (scales < 0)], dim=1)
    rates = torch.fft.rfftfreq(frame_count)
    return scale_filters, _create_octave_filters(rates, RATE_OCTAVES, filters_per_octave)


def _create_octave_filters(frequencies: Tensor, octaves: int, filters_per_octave: int) -> Tensor:
    """Return (bins, filters) weights: a DC filter, and triangles over `octaves` octaves up to 0.5."""
    positions = filters_per_octave * (frequencies.abs().log2() + octaves).clamp_min(0)[:, None]
    centers = torch.arange(filters_per_octave * (octaves - 1) + 1)
    triangles = (1 - (positions - centers).abs()).clamp_min(0)
    is_dc = frequencies[:, None] == 0
    return torch.cat([is_dc, triangles * ~is_dc], dim=1)
