"""The embedders around a trained chain."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from audiofew.audio.reader import resample
from audiofew.dsp.arrays import Array, normalize_rows
from audiofew.dsp.spectrogram import MelConfig, MultibandSpectrogram, get_spectrogram
from audiofew.dsp.trimming import trim_silence
from audiofew.embedding.base import Band, Embedder
from audiofew.embedding.batching import split_batches
from audiofew.embedding.network import Network
from audiofew.utils.tensor_file import Arrays, Header

REFERENCE_VARIANCE = 0.1  # the loudest frame is scaled to such white noise, as is usual in ESC-50
HANN_POWER = 3 / 8
# A subband's weight rises from 0 to 1 between these levels, relative to the loudest subband.
FADE_START_DB, FADE_END_DB = -60, -35


class ChainEmbedder(Embedder):
    """Passes the whole waveform to a chain, which computes its own features."""

    def __init__(self, network: Network) -> None:
        self.network = network
        config = network.config
        self.sample_rate, self.dimension = config.sample_rate, config.dimension
        self.licence = config.licence

    def embed_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        frames = self.network.encode(self.prepare_waveform(waveform, sample_rate)[None])
        return normalize_rows(self.network.pool(frames)[0][0])

    def prepare_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        trimmed, _ = trim_silence(np.asarray(waveform, np.float32))
        return resample(trimmed, sample_rate, self.sample_rate)

    def to_state(self) -> tuple[Header, Arrays]:
        return self.network.to_state()

    def get_training_sources(self) -> Sequence[str]:
        return self.network.header["trained_on"].get("sources", ())


class SpectrogramEmbedder(ChainEmbedder):
    """Embeds one frequency band with a chain on mel features.

    The chain encodes each subband that overlaps `band` as a clip of its own, and the results are
    concatenated. Windows that overlap can share `encode_frames`, and each call `pool_frames`.

    Args:
        band: By default, the range of the chain's own mel spectrogram.
    """

    is_band_selective = True

    def __init__(self, network: Network, band: Band | None = None) -> None:
        super().__init__(network)
        assert network.config.mel is not None
        self.mel: MelConfig = network.config.mel
        self.band = band or Band(0, self.mel.get_subband_limit(0))
        self.spectrogram: MultibandSpectrogram = get_spectrogram(self.mel, self.band.high)
        self.sample_rate = self.spectrogram.sample_rate
        last_subband = self.spectrogram.subband_count - 1
        self.first_subband = min(self.mel.get_subband_index(self.band.low + 1), last_subband)
        self.band_centers = self.spectrogram.band_centers[self.first_subband :]
        self.dimension = network.config.dimension * len(self.band_centers)
        self.is_in_band = (self.band_centers >= self.band.low) & (
            self.band_centers <= self.band.high
        )
        noise_power = self.mel.band_count * HANN_POWER * self.mel.n_fft**2 / self.mel.sample_rate
        self._reference_power = REFERENCE_VARIANCE * noise_power

    def with_band(self, band: Band) -> Self:
        return type(self)(self.network, band)

    def embed_waveform(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        return self.embed([waveform], sample_rate)[0]

    def embed(self, waveforms: Sequence[np.ndarray], sample_rate: int) -> np.ndarray:
        embeddings = []
        for batch in split_batches(waveforms, lambda waveform: len(waveform) / sample_rate):
            powers = [self.compute_spectrogram(waveform, sample_rate) for waveform in batch]
            embeddings += self.embed_spectrograms(powers)
        return np.array(embeddings, np.float32).reshape(-1, self.dimension)

    def compute_spectrogram(self, waveform: np.ndarray, sample_rate: int) -> np.ndarray:
        """Return the (subbands, bands, frames) power of the trimmed clip, from subband 0 up."""
        return self.spectrogram.compute_power(self.prepare_waveform(waveform, sample_rate))

    def embed_spectrograms(self, powers: Sequence[Array]) -> list[Array]:
        """Embed what `compute_spectrogram` returns, for this or any other band."""
        clips = [self._prepare_clip(power) for power in powers]
        encoded_clips = [self.encode_frames(clip) for clip in clips]
        embeddings = []
        for clip, frames in zip(clips, encoded_clips, strict=True):
            xp = clip.__array_namespace__()
            peak_powers = xp.max(xp.sum(clip, axis=1), axis=-1)
            embeddings.append(self.pool_frames(frames, peak_powers[None, :])[0, :])
        return embeddings

    def compute_attention(self, power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pooling's weight of each encoder frame, and the frames' edges in seconds."""
        frames = self.encode_frames(self._prepare_clip(power))
        weights = self.network.pool(frames)[1].mean(axis=0)
        frame_seconds = self.network.config.stride * self.mel.hop / self.mel.sample_rate
        return weights, (np.arange(len(weights) + 1) - 0.5) * frame_seconds

    def select_band(self, power: Array) -> Array:
        """Keep the subbands that overlap `band`, with zeros outside it or above those of `power`."""
        xp = power.__array_namespace__()
        subband_count = self.spectrogram.subband_count
        if (missing_count := subband_count - power.shape[0]) > 0:
            power = np.pad(power, ((0, missing_count), (0, 0), (0, 0)))
        mask = xp.asarray(self.is_in_band[..., None].astype(np.float32))
        return power[self.first_subband : subband_count, ...] * mask

    def normalize_power(self, power: Array, peak_power: Array) -> Array:
        """Scale `power` so that a frame whose total is `peak_power` has the reference level."""
        xp = power.__array_namespace__()
        reference = self._reference_power
        return power * (reference / xp.maximum(peak_power, 1e-12 * reference))

    def encode_frames(self, power: Array) -> Array:
        """Map normalised (subbands, bands, frames) to (subbands, channels, bands, fewer frames)."""
        return self.network.encode(power)

    def pool_frames(self, frames: Array, peak_powers: Array) -> Array:
        """Return one unit vector per window.

        Args:
            frames: (windows * subbands, channels, bands, frames), cut from `encode_frames`.
            peak_powers: (windows, subbands), the total power of each one's loudest frame.
        """
        xp = frames.__array_namespace__()
        shape = -1, len(self.band_centers), self.network.config.dimension
        embeddings = xp.reshape(normalize_rows(self.network.pool(frames)[0]), shape)
        peak_powers = xp.maximum(peak_powers, 1e-20)
        levels = 10 * xp.log10(peak_powers / xp.max(peak_powers, axis=-1, keepdims=True))
        weights = xp.clip((levels - FADE_START_DB) / (FADE_END_DB - FADE_START_DB), 0, 1)
        return normalize_rows(xp.reshape(embeddings * weights[..., None], (-1, self.dimension)))

    def _prepare_clip(self, power: Array) -> Array:
        """Select the band, normalise the level, and pad each side by half an encoder frame."""
        xp = power.__array_namespace__()
        power = self.select_band(power)
        power = self.normalize_power(power, xp.max(xp.sum(power, axis=(0, 1))))
        stride = self.network.config.stride
        before, after = (
            xp.zeros((*self.band_centers.shape, frame_count), dtype=xp.float32)
            for frame_count in (stride // 2, stride // 2 + stride - 1)
        )
        return xp.concat([before, power, after], axis=-1)
