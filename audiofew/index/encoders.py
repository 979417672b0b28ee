"""Binds an index to one encoder, band and channel, and refuses others."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from audiofew.embedding.base import Embedder
from audiofew.embedding.catalog import allows_commercial_use
from audiofew.embedding.loading import (
    BUNDLED_NAME,
    EncoderSource,
    is_automatic,
    load_embedder,
    restore_embedder,
)
from audiofew.errors import InputError
from audiofew.index.store import ENCODER_NAME, IndexConfig
from audiofew.index.windows import WindowEmbedder, choose_hop_seconds
from audiofew.recognition.band import apply_requested_band
from audiofew.utils.tensor_file import open_tensor_file

PROBE_SAMPLE_RATE = 16000
MIN_PROBE_COSINE = 0.9999  # backends differ by rounding


def create_config(
    encoder: EncoderSource | None,
    band: Sequence[float] | None,
    channel: int | None,
    commercial: bool = False,
) -> tuple[IndexConfig, Embedder]:
    """Return the config of a new index, and its embedder for the encoder's own band."""
    if channel is not None and channel < 1:
        raise InputError(f"channel={channel} is invalid: channels count from 1.", "channel")
    embedder = load_embedder(encoder, commercial)
    limited = apply_requested_band(embedder, band) if band else embedder
    bounds = (float(band[0]), float(band[1])) if band else None
    name = get_encoder_name(embedder if is_automatic(encoder, commercial) else encoder)
    hop_seconds = choose_hop_seconds(limited)
    return IndexConfig(name, bounds, channel, limited.dimension, hop_seconds), embedder


def get_encoder_name(encoder: EncoderSource | None) -> str:
    if isinstance(encoder, list | tuple):
        return " + ".join(map(get_encoder_name, encoder))
    if isinstance(encoder, str | Path):
        return str(encoder)
    return BUNDLED_NAME if encoder is None else getattr(encoder, "name", type(encoder).__name__)


def load_stored_embedder(directory: Path) -> Embedder:
    with open_tensor_file(directory / ENCODER_NAME) as (header, arrays):
        return restore_embedder(header, arrays, str(directory / ENCODER_NAME))


def create_window_embedder(embedder: Embedder, config: IndexConfig) -> WindowEmbedder:
    limited = apply_requested_band(embedder, config.band) if config.band else embedder
    return WindowEmbedder(limited, config.hop_seconds, has_upper_views=config.band is None)


def is_same_encoder(left: Embedder, right: Embedder) -> bool:
    """Compare two embedders by their output, which no difference in name or storage affects."""
    if left is right or left.dimension != right.dimension:
        return left is right
    times = np.arange(PROBE_SAMPLE_RATE // 2) / PROBE_SAMPLE_RATE
    probe = np.sin(2 * np.pi * 6000 * times**2).astype(np.float32)
    embeddings = [embedder.embed_waveform(probe, PROBE_SAMPLE_RATE) for embedder in (left, right)]
    return bool(embeddings[0] @ embeddings[1] > MIN_PROBE_COSINE)


def check_settings(
    directory: Path,
    config: IndexConfig,
    encoder: EncoderSource | None,
    band: Sequence[float] | None,
    channel: int | None,
    commercial: bool = False,
) -> Embedder:
    """Return the index's embedder, unless a setting that is not None differs from the index's."""
    remedy = "Omit it to use the index's, or choose another directory."
    if band and tuple(band) != config.band:
        raise InputError(
            f"{directory} is an index of {describe_band(config.band)}, so it cannot take "
            f"band=({band[0]:g}, {band[1]:g}). {remedy}",
            parameter="band",
        )
    if channel is not None and channel != config.channel:
        description = f"channel {config.channel}" if config.channel else "the mix of all channels"
        raise InputError(
            f"{directory} is an index of {description}, so it cannot take channel={channel}. {remedy}",
            parameter="channel",
        )
    embedder = load_stored_embedder(directory)
    if commercial and not allows_commercial_use(embedder.licence):
        raise InputError(
            f"{directory} cannot be used with `commercial`: its encoder's licence is "
            f"{embedder.licence}. Choose another directory.",
            parameter="commercial",
        )
    if encoder is not None and not is_same_encoder(embedder, load_embedder(encoder, commercial)):
        raise InputError(
            f"{directory} is an index of the encoder {config.encoder}, whose vectors differ from "
            f"those of encoder={get_encoder_name(encoder)}. {remedy}",
            parameter="encoder",
        )
    return embedder


def describe_band(band: tuple[float, float] | None) -> str:
    return f"the band from {band[0]:,.0f} to {band[1]:,.0f} Hz" if band else "all frequencies"
