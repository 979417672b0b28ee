"""Reads a file or a time range of it into memory, as mono float32."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from audiofew.audio.blocks import join_blocks
from audiofew.audio.channels import check_channel, to_waveform
from audiofew.audio.decoders import open_decoder
from audiofew.audio.decoders.base import END_TOLERANCE, UNBOUNDED, Decoder
from audiofew.audio.offset import remove_offset
from audiofew.errors import InputError, format_list

logger = logging.getLogger(__name__)


class Clip(NamedTuple):
    """A time range of a file, in seconds. Without `end`, it reaches the end of the file."""

    path: Path
    start: float = 0.0
    end: float | None = None


class DecodedClip(NamedTuple):
    waveform: np.ndarray
    sample_rate: int
    warning: str
    """Says that the file is truncated or damaged. It is empty for an intact file."""
    is_truncated: bool


class AudioHeader(NamedTuple):
    sample_rate: int
    channel_count: int


def read_audio(clip: Clip | Path | str, sample_rate: int) -> np.ndarray:
    """Return the clip at `sample_rate` without its DC offset, as `read_native_audio` reads it."""
    waveform, native_rate = read_native_audio(clip)
    return resample(remove_offset(waveform, native_rate), native_rate, sample_rate)


def read_native_audio(
    clip: Clip | Path | str, channel: int | None = None, max_seconds: float = math.inf
) -> tuple[np.ndarray, int]:
    """Return the waveform and sample rate of `read_clip`, but refuse a truncated clip."""
    decoded = read_clip(clip, channel, max_seconds)
    path = clip.path if isinstance(clip, Clip) else clip
    if decoded.is_truncated:
        raise InputError(f"{path}: {decoded.warning}")
    if decoded.warning:
        logger.warning("%s: %s", path, decoded.warning)
    return decoded.waveform, decoded.sample_rate


def read_clip(
    clip: Clip | Path | str, channel: int | None = None, max_seconds: float = math.inf
) -> DecodedClip:
    """Decode a clip at its native rate. A truncated file is read as far as it goes, and marked.

    Args:
        clip: A file, or a time range of one. A range has the same samples as the whole file there.
        channel: The channel to read, from 1. By default all are mixed.
        max_seconds: The longest clip that is accepted.

    Raises:
        InputError: The file is missing, empty, undecodable or not finite, or the clip is too long or
            lies beyond its end.
    """
    path, start, end = clip if isinstance(clip, Clip) else Clip(Path(clip))
    if not 0 <= start < math.inf or not (end is None or start < end < math.inf):
        raise InputError(f"{path}: the time range from {start} s to {end} s is invalid")
    with open_decoder(path) as decoder:
        check_channel(channel, decoder.channel_count, str(path))
        sample_rate = decoder.sample_rate
        first = round(min(UNBOUNDED - 1, start * sample_rate))
        stop = UNBOUNDED if end is None else round(min(UNBOUNDED, end * sample_rate))
        blocks = _read_frames(decoder, path, first, stop, max_seconds)
        frame_count = sum(map(len, blocks))
        is_incomplete = stop - first - frame_count > END_TOLERANCE * sample_rate
        if (start and not frame_count and stop > first) or (end is not None and is_incomplete):
            raise InputError(
                f"{path}: it ends at {decoder.count_frames() / sample_rate:.2f} s, before "
                f"{end or start:.2f} s" + " (it is truncated)" * decoder.is_truncated
            )
        is_truncated = decoder.is_truncated and end is None
    samples = join_blocks(blocks) if blocks else np.zeros((0, 1))
    warning = format_warning(is_truncated, decoder.is_damaged, start + frame_count / sample_rate)
    return DecodedClip(to_waveform(samples, str(path), channel), sample_rate, warning, is_truncated)


def _read_frames(
    decoder: Decoder, path: Path, first: int, stop: int, max_seconds: float
) -> list[np.ndarray]:
    max_frame_count = max_seconds * decoder.sample_rate
    length_error = InputError(
        f"{path}: longer than the {max_seconds / 60:g} minutes that a clip may be. Search long "
        "recordings with `detect`, and enroll from them with `annotations`",
        parameter="annotations",
    )
    seems_too_long = min(stop, decoder.estimated_frame_count) - first > max_frame_count
    if seems_too_long and min(stop, decoder.count_frames()) - first > max_frame_count:
        raise length_error
    blocks, frame_count = [], 0
    for block in decoder.read_blocks(first, stop):
        blocks.append(block)
        frame_count += len(block)
        if frame_count > max_frame_count:
            raise length_error
    return blocks


def format_warning(is_truncated: bool, is_damaged: bool, end_seconds: float) -> str:
    """Describe the defects of a file that was read up to `end_seconds`."""
    warnings = []
    if is_truncated:
        warnings.append(
            "truncated (it holds less audio than its header says, and was read up to "
            f"{end_seconds:.1f} s)"
        )
    if is_damaged:
        warnings.append("damaged (parts of it could not be decoded)")
    return "; ".join(warnings)


def read_header(path: Path) -> AudioHeader:
    """Return the file's sample rate and channel count, without decoding it."""
    with open_decoder(path) as decoder:
        return AudioHeader(decoder.sample_rate, decoder.channel_count)


def read_duration(path: Path) -> float:
    """Return the seconds of audio that the file holds, whatever its header states."""
    with open_decoder(path) as decoder:
        return decoder.count_frames() / decoder.sample_rate


def read_durations(paths: Sequence[Path]) -> list[float]:
    """Return each file's duration, or raise one `InputError` that lists all unreadable files."""
    durations, errors = [], []
    for path in paths:
        try:
            durations.append(read_duration(path))
        except InputError as error:
            errors.append(error)
    if errors:
        raise InputError(
            f"{len(errors):,} of {len(paths):,} audio files cannot be used:{format_list(errors, 20)}"
        )
    return durations


def resample(waveform: np.ndarray, sample_rate: float, target_rate: float) -> np.ndarray:
    """Return `waveform` at `target_rate`. The result has at least one sample."""
    if sample_rate == target_rate:
        return waveform
    resampled = soxr.resample(waveform, sample_rate, target_rate)
    return resampled if len(resampled) else waveform[:1]
