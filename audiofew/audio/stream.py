"""Reads a recording of any length in constant memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr

from audiofew.audio.blocks import regroup_blocks
from audiofew.audio.channels import ChannelMixer, check_channel, check_samples
from audiofew.audio.decoders import open_decoder
from audiofew.audio.offset import get_segment_size, remove_stream_offset
from audiofew.audio.reader import format_warning, read_header
from audiofew.errors import InputError
from audiofew.utils.progress import ProgressCallback, ignore_progress


class AudioStream:
    """A file's mono float32 samples in blocks.

    Args:
        path: The file. If it is truncated, it is read as far as it goes.
        channel: The channel to read, from 1. By default all are mixed.

    Attributes:
        sample_rate: The file's native rate.
        seconds: How much has been read.
        is_truncated: After reading, whether the file ends before its stated length.
        warning: After reading, a description of truncation or damage, or else empty.
    """

    def __init__(self, path: Path, channel: int | None = None) -> None:
        self.path, self.channel = path, channel
        self.sample_rate, self.channel_count = read_header(path)
        check_channel(channel, self.channel_count, str(path))
        self.seconds = 0.0
        self.is_truncated = False
        self.warning = ""

    def read_blocks(
        self,
        sample_rate: int | None = None,
        progress: ProgressCallback = ignore_progress,
        keep_offset: bool = False,
    ) -> Iterator[np.ndarray]:
        """Yield the whole file at `sample_rate`, by default at its native rate.

        The DC offset is removed unless `keep_offset` is set.
        """
        blocks = self._read_waveform(progress)
        if not keep_offset:
            blocks = remove_stream_offset(blocks, self.sample_rate)
        if sample_rate is None or sample_rate == self.sample_rate:
            yield from blocks
            return
        resampler = soxr.ResampleStream(self.sample_rate, sample_rate, 1)
        for block in blocks:
            yield resampler.resample_chunk(block)
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)

    def _read_waveform(self, progress: ProgressCallback) -> Iterator[np.ndarray]:
        mixer = ChannelMixer(self.channel_count, self.channel)
        frame_count = 0
        with open_decoder(self.path) as decoder:
            # Fixed block boundaries make the mix independent of the decoder's block size.
            for samples in regroup_blocks(
                decoder.read_blocks(), get_segment_size(self.sample_rate)
            ):
                check_samples(samples, str(self.path))
                frame_count += len(samples)
                self.seconds = frame_count / self.sample_rate
                yield mixer.mix(samples)
                progress(frame_count / max(frame_count, decoder.estimated_frame_count))
        if not frame_count:
            raise InputError(f"{self.path}: empty (it holds no samples)")
        self.is_truncated = decoder.is_truncated
        self.warning = format_warning(decoder.is_truncated, decoder.is_damaged, self.seconds)
