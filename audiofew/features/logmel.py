"""Log-mel spectrograms that match librosa's."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.functional import melscale_fbanks

from audiofew.component import require_choice, require_positive
from audiofew.features.base import Features
from audiofew.features.deltas import stack_deltas

BANDS_PER_BLOCK = 32
FRAMES_PER_CHUNK = 512  # bounds the memory that a long clip needs


def convert_to_decibels(power: Tensor) -> Tensor:
    """Apply librosa's `power_to_db` to (batch, bands, frames), with `top_db=80` per clip."""
    decibels = 10 * power.clamp_min(1e-10).log10()
    return torch.maximum(decibels, decibels.amax(dim=(1, 2), keepdim=True) - 80)


class LogMel(Features):
    """Mel power with Slaney's filters on centered, zero-padded Hann windows.

    The defaults are those of Chou et al. 2019 and of Wang 2022, chapter 3.

    Args:
        sample_rate: Audio is resampled to this rate.
        n_fft: Samples per window.
        hop: Samples between windows.
        bands: Number of mel bands.
        compression: `log1p` is log(1 + boost * mel); `db` is librosa's `power_to_db` of each clip.
        deltas: Add deltas and delta-deltas as two more planes.
        boost: The gain before `log1p`. A larger value resolves quieter sounds.
    """

    compression_arguments = "compression", "deltas", "boost"
    window: Tensor
    filters: Tensor

    def __init__(
        self,
        sample_rate: int = 16000,
        n_fft: int = 2048,
        hop: int = 497,
        bands: int = 128,
        compression: Literal["log1p", "db"] = "log1p",
        deltas: bool = False,
        boost: float = 10000,
    ) -> None:
        super().__init__()
        require_positive(
            "features", sample_rate=sample_rate, n_fft=n_fft, hop=hop, bands=bands, boost=boost
        )
        require_choice("features", "compression", compression, ["log1p", "db"])
        self.sample_rate = sample_rate
        self.hop = hop
        self.bands = bands
        self.planes = 3 if deltas else 1
        self.compression = compression
        self.boost = boost
        filters = melscale_fbanks(
            n_fft // 2 + 1, 0, sample_rate / 2, bands, sample_rate, "slaney", "slaney"
        )
        self.set_filters(n_fft, filters)

    def set_filters(self, n_fft: int, filters: Tensor) -> None:
        """Use windows of `n_fft` samples and the (bins, bands) filterbank `filters`."""
        self.register_buffer("window", torch.hann_window(n_fft), persistent=False)
        self.register_buffer("filters", filters.T.contiguous(), persistent=False)
        # The filterbank is banded, so each block of bands is multiplied with its nonzero bins only.
        self.blocks: list[tuple[slice, slice]] = []
        for first_band in range(0, filters.shape[1], BANDS_PER_BLOCK):
            bands = slice(first_band, first_band + BANDS_PER_BLOCK)
            nonzero_bins = filters[:, bands].any(dim=1).nonzero().flatten().tolist() or [0]
            self.blocks.append((bands, slice(nonzero_bins[0], nonzero_bins[-1] + 1)))

    def forward(self, waveform: Tensor) -> Tensor:
        n_fft = len(self.window)
        frames = F.pad(waveform, (n_fft // 2, n_fft // 2)).unfold(-1, n_fft, self.hop)
        chunks = [frames] if torch.compiler.is_exporting() else frames.split(FRAMES_PER_CHUNK, -2)
        return torch.cat([self._compute_mel_power(chunk) for chunk in chunks], -2).mT

    def _compute_mel_power(self, frames: Tensor) -> Tensor:
        squares = torch.view_as_real(torch.fft.rfft(frames * self.window)).square_()
        power = squares[..., 0] + squares[..., 1]
        blocks = [power[..., bins] @ self.filters[bands, bins].T for bands, bins in self.blocks]
        return torch.cat(blocks, dim=-1)

    def compress(self, power: Tensor) -> Tensor:
        if self.compression == "log1p":
            log_power = torch.log1p(self.boost * power)
        else:
            log_power = convert_to_decibels(power)
        return stack_deltas(log_power) if self.planes == 3 else log_power[:, None]


class DeltaLogMel(LogMel):
    """`LogMel` with the defaults of Wang 2022, chapter 2: decibels and deltas, at 44.1 kHz."""

    def __init__(
        self,
        sample_rate: int = 44100,
        n_fft: int = 1024,
        hop: int = 512,
        bands: int = 128,
        compression: Literal["log1p", "db"] = "db",
        deltas: bool = True,
    ) -> None:
        super().__init__(sample_rate, n_fft, hop, bands, compression, deltas)
