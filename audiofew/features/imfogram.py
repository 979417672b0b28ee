"""The IMFogram."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from audiofew.component import require_choice, require_non_negative, require_positive
from audiofew.features.base import Features
from audiofew.features.logmel import convert_to_decibels
from audiofew.utils.dependencies import require_modules

MEL_BREAK_FREQUENCY = 700  # Hz


class IMFogram(Features):
    """Each intrinsic mode function's local amplitude, in the band of its local frequency.

    From Barbe, Cicone, Li and Zhou, as Wang 2022 uses it in chapter 5. The bands span zero to the
    Nyquist frequency. `forward` returns the squared amplitude, since the other features are power.

    Args:
        sample_rate: Audio is resampled to this rate.
        window: Samples per frame.
        hop: Samples between frames.
        bands: Number of frequency bands.
        decomposition: Fast iterative filtering, or empirical mode decomposition (the emd extra).
        mask_factor: The length of iterative filtering's mask, relative to the distance between
            extrema. A smaller value gives more IMFs per octave.
        max_imfs: The maximum number of IMFs.
        frequency_scale: The spacing of the bands: linear, or by HTK's mel formula.
        smoothing: The standard deviation, in bands, of a Gaussian filter along frequency; 0 for
            none. Each IMF fills only one band per frame, so most cells are otherwise zero.
        compression: `db` is librosa's `power_to_db` of each clip; `log1p` is log(1 + boost * power).
        boost: The gain before `log1p`. The default resolves about the same levels as `LogMel`'s.
    """

    compression_arguments = "smoothing", "compression", "boost"
    smoothing_matrix: Tensor | None

    def __init__(
        self,
        sample_rate: int = 44100,
        window: int = 2000,
        hop: int = 1000,
        bands: int = 128,
        decomposition: Literal["fif", "emd"] = "fif",
        mask_factor: float = 1.6,
        max_imfs: int = 15,
        frequency_scale: Literal["linear", "mel"] = "linear",
        smoothing: float = 0.0,
        compression: Literal["db", "log1p"] = "db",
        boost: float = 1e8,
    ) -> None:
        super().__init__()
        require_positive("features", sample_rate=sample_rate, window=window, hop=hop, bands=bands)
        require_positive("features", mask_factor=mask_factor, max_imfs=max_imfs, boost=boost)
        require_non_negative("features", smoothing=smoothing)
        require_choice("features", "decomposition", decomposition, ["fif", "emd"])
        require_choice("features", "frequency_scale", frequency_scale, ["linear", "mel"])
        require_choice("features", "compression", compression, ["db", "log1p"])
        self.sample_rate = sample_rate
        self.window = window
        self.hop = hop
        self.bands = bands
        self.decomposition = decomposition
        self.mask_factor = mask_factor
        self.max_imfs = max_imfs
        self.frequency_scale = frequency_scale
        self.compression = compression
        self.boost = boost
        smoothing_matrix = _create_smoothing_matrix(bands, smoothing) if smoothing else None
        self.register_buffer("smoothing_matrix", smoothing_matrix, persistent=False)

    def forward(self, waveform: Tensor) -> Tensor:
        clips = waveform.detach().cpu().reshape(-1, waveform.shape[-1]).numpy()
        power = torch.from_numpy(np.stack([self.compute_amplitudes(clip) ** 2 for clip in clips]))
        return power.view(*waveform.shape[:-1], *power.shape[1:]).to(waveform)

    def compute_amplitudes(self, waveform: np.ndarray) -> np.ndarray:
        """Return one clip's (bands, frames) IMFogram."""
        from audiofew.features.half_waves import measure_half_waves  # numba is slow to import

        padded = np.pad(waveform, (0, max(0, self.window - len(waveform))))
        frame_indices = np.arange(1 + (len(padded) - self.window) // self.hop)
        imfogram = np.zeros((self.bands, len(frame_indices)))
        for imf in self._extract_imfs(padded):
            amplitudes, frequencies = measure_half_waves(imf, self.window, self.hop)
            imfogram[self._compute_band_indices(frequencies), frame_indices] += amplitudes
        return imfogram

    def _compute_band_indices(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the nearest band of each frequency, given relative to the Nyquist frequency."""
        positions = frequencies
        if self.frequency_scale == "mel":
            relative_nyquist = self.sample_rate / 2 / MEL_BREAK_FREQUENCY
            positions = np.log1p(relative_nyquist * frequencies) / np.log1p(relative_nyquist)
        return np.rint(positions * (self.bands - 1)).astype(int)

    def _extract_imfs(self, signal: np.ndarray) -> np.ndarray:
        from audiofew.features.iterative_filtering import decompose_signal

        if self.decomposition == "fif":
            return decompose_signal(signal, self.mask_factor, self.max_imfs)[:-1]
        require_modules("Empirical mode decomposition", "PyEMD", extra="emd")
        from PyEMD import EMD

        peak = np.abs(signal).max() or 1.0  # PyEMD's thresholds are absolute
        decomposer = EMD()
        decomposer.emd(signal.astype(np.float64) / peak, max_imf=self.max_imfs)
        imfs, _ = decomposer.get_imfs_and_residue()
        return peak * imfs

    def compress(self, power: Tensor) -> Tensor:
        if self.smoothing_matrix is not None:
            power = self.smoothing_matrix @ power
        if self.compression == "log1p":
            return torch.log1p(self.boost * power)[:, None]
        return convert_to_decibels(power)[:, None]


def _create_smoothing_matrix(band_count: int, deviation: float) -> Tensor:
    """Return the Gaussian filter, truncated at four deviations, that preserves total power."""
    bands = torch.arange(band_count)
    distances = (bands[:, None] - bands).abs() / deviation
    weights = (-distances.square() / 2).exp() * (distances <= 4)
    return weights / weights.sum(dim=0)
