"""Decodes compressed audio and the audio of video files with FFmpeg, through PyAV."""

import bisect
import logging
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import av
import numpy as np

from audiofew.audio.blocks import conform_blocks, slice_blocks, to_float
from audiofew.audio.containers.byte_range import read_at
from audiofew.audio.containers.inspection import skip_id3_tags
from audiofew.audio.containers.layout import Link
from audiofew.audio.decoders.base import (
    BLOCK_SIZE,
    END_TOLERANCE,
    UNBOUNDED,
    Blocks,
    DecodeError,
    Decoder,
)
from audiofew.audio.decoders.gaps import GAPLESS_DEMUXERS, GapDetector, is_tag
from audiofew.audio.decoders.packets import (
    Checkpoint,
    Demuxer,
    PacketIndex,
    get_packet_index,
    sum_seconds,
)
from audiofew.utils.hashing import get_file_state

logger = logging.getLogger(__name__)

MAX_CHANNEL_COUNT = 1024  # as in libsndfile
MIN_SEEK_SECONDS = 8.0  # an earlier start is reached faster by decoding
INDEX_GROWTH = 4  # an index covers a power of this many seconds, so that few are built per file
STATED_LENGTH_DEMUXERS = "mov", "flac", "wv", "tta", "ape", "nistsphere"
TRUNCATION_TOLERANCE = 2 * END_TOLERANCE  # stated durations include the codec's delay and padding
DAMAGED_TOLERANCE = 2.0  # the duration of damaged frames is only estimated
MP3_SUMMARY_SIZE = 100  # the bytes of an MP3's first frame that may hold its frame count
MP3_SUMMARY_PATTERN = re.compile(  # an odd flags byte announces the frame count
    rb"(?:(?:Xing|Info)\x00{3}[\x01\x03\x05\x07\x09\x0b\x0d\x0f]|VBRI.{10})(....)", re.DOTALL
)

type RatedBlock = tuple[np.ndarray, int]
"""A (frames, channels) array and its sample rate."""


class FFmpegDecoder(Decoder):
    """Decodes to the end of the data. Undecodable packets become silence, so later times hold."""

    def __init__(self, link: Link) -> None:
        self._source = link.source
        self._demuxer = demuxer = Demuxer(link.source)
        self._is_used = False
        self.is_truncated = link.is_truncated
        self.sample_rate, self.channel_count = demuxer.codec.sample_rate, demuxer.codec.channels
        if self.sample_rate < 1 or not 1 <= self.channel_count <= MAX_CHANNEL_COUNT:
            self.close()
            raise DecodeError("it has no valid audio frame")
        estimated_seconds = (demuxer.container.duration or 0) / av.time_base
        self.estimated_frame_count = round(estimated_seconds * self.sample_rate)

    def count_frames(self) -> int:
        return round(self._get_index(math.inf).seconds * self.sample_rate)

    def read_blocks(self, start: int = 0, stop: int = UNBOUNDED) -> Blocks:
        if not start and (track_count := len(self._demuxer.container.streams.audio)) > 1:
            logger.warning("%s has %d audio tracks; one is read.", self._source.path, track_count)
        packets, position_seconds = self._seek(start / self.sample_rate)
        position = round(position_seconds * self.sample_rate)
        blocks = self._decode(packets, position_seconds, min(BLOCK_SIZE, max(1, stop - position)))
        conformed = conform_blocks(blocks, self.sample_rate, self.channel_count)
        yield from slice_blocks(conformed, start - position, stop - position)

    def close(self) -> None:
        self._demuxer.close()

    def _rewind(self) -> Iterator[av.Packet]:
        if self._is_used:
            self.close()
            self._demuxer = Demuxer(self._source)
        self._is_used = True
        return self._demuxer.iterate_packets()

    def _get_index(self, max_seconds: float) -> PacketIndex:
        return get_packet_index(self._source, get_file_state(self._source.path), max_seconds)

    def _seek(self, seconds: float) -> tuple[Iterator[av.Packet], float]:
        """Return packets that start at or before `seconds`, and their position, with a warm codec."""
        packets = self._rewind()
        if seconds < MIN_SEEK_SECONDS:
            return packets, 0.0
        index_seconds = INDEX_GROWTH ** math.ceil(math.log(seconds, INDEX_GROWTH))
        checkpoints = self._get_index(index_seconds).checkpoints
        earlier_count = bisect.bisect_right(checkpoints, seconds, key=_get_seconds)
        if earlier_count < 2:
            return packets, 0.0
        preroll, target = checkpoints[earlier_count - 2 : earlier_count]
        packets = self._demuxer.seek_packets(preroll) or islice(
            self._rewind(), preroll.packet_index, None
        )
        for packet in islice(packets, target.packet_index - preroll.packet_index):
            with suppress(av.FFmpegError):
                self._demuxer.codec.decode(packet)
        return packets, target.seconds

    def _decode(
        self, packets: Iterator[av.Packet], start_seconds: float, block_size: int
    ) -> Iterator[RatedBlock]:
        seconds = start_seconds
        for samples, sample_rate in self._decode_packets(packets, block_size):
            seconds += len(samples) / sample_rate
            yield samples, sample_rate
        tolerance = DAMAGED_TOLERANCE if self.is_damaged else TRUNCATION_TOLERANCE
        if self._demuxer.has_failed or seconds < self._read_stated_seconds() - tolerance:
            self.is_truncated = True

    def _decode_packets(
        self, packets: Iterator[av.Packet], block_size: int
    ) -> Iterator[RatedBlock]:
        """Join frames in a FIFO, which is faster than converting each one to an array."""
        demuxer, fifo = self._demuxer, av.AudioFifo()
        decode = demuxer.codec.decode
        gaps = GapDetector(demuxer.track, demuxer.format_name)
        frames: list[av.AudioFrame] = []
        missing_seconds, has_failed = 0.0, False
        for packet in chain(packets, [None]):  # None flushes the codec
            if packet is not None and packet.size > gaps.max_ignored_size:
                gap_seconds = gaps.measure_gap(packet, sum_seconds(frames))
                missing_seconds += gap_seconds
                has_failed |= gap_seconds > 0 and demuxer.format_name in GAPLESS_DEMUXERS
            try:
                frames = decode(packet)
            except av.FFmpegError:
                missing_seconds += sum_seconds(frames)
                has_failed |= bool(frames) and packet is not None and not is_tag(packet)
                continue
            if missing_seconds and packet is not None:
                yield from _read_fifo(fifo)
                yield from self._generate_silence(missing_seconds)
                self.is_damaged |= has_failed
                missing_seconds, has_failed = 0.0, False
            for frame in frames:
                frame.pts = None
                try:
                    fifo.write(frame)
                except ValueError:  # the sample format, layout or rate has changed
                    yield from _read_fifo(fifo)
                    fifo = av.AudioFifo()
                    fifo.write(frame)
            while fifo.samples >= block_size:
                yield from _read_fifo(fifo, block_size)
        yield from _read_fifo(fifo)
        if has_failed and demuxer.format_name != "mp3":  # MP3 ends in any tag
            self.is_truncated = True

    def _generate_silence(self, seconds: float) -> Iterator[RatedBlock]:
        frame_count = round(seconds * self.sample_rate)
        for start in range(0, frame_count, BLOCK_SIZE):
            shape = min(BLOCK_SIZE, frame_count - start), self.channel_count
            yield np.zeros(shape, np.float32), self.sample_rate

    def _read_stated_seconds(self) -> float:
        """Return the duration that the header states, or 0 if FFmpeg has only estimated one."""
        demuxer = self._demuxer
        if demuxer.format_name == "matroska":
            tag = re.fullmatch(
                r"(\d+):(\d+):(\d+\.?\d*)", demuxer.track.metadata.get("DURATION", "")
            )
            if tag:
                end_seconds = 3600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
            elif len(demuxer.container.streams) == 1:
                end_seconds = (demuxer.container.duration or 0) / av.time_base
            else:
                return 0.0
            return end_seconds - (demuxer.track.start_time or 0) * demuxer.time_base
        is_stated = demuxer.format_name in STATED_LENGTH_DEMUXERS
        if demuxer.format_name == "mp3":
            with self._source.path.open("rb") as file:
                first_frame = read_at(file, skip_id3_tags(file, 0), MP3_SUMMARY_SIZE)
            return _parse_mp3_frame_count(first_frame) * demuxer.codec.frame_size / self.sample_rate
        return (demuxer.track.duration or 0) * demuxer.time_base if is_stated else 0.0


def _read_fifo(fifo: av.AudioFifo, frame_count: int = 0) -> Iterator[RatedBlock]:
    """Yield one block of `frame_count` frames, by default of all, unless `fifo` is empty."""
    if fifo.samples and (frame := fifo.read(frame_count)) is not None:
        samples = frame.to_ndarray()
        samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
        yield samples if samples.dtype == np.int16 else to_float(samples), frame.sample_rate


def _get_seconds(checkpoint: Checkpoint) -> float:
    return checkpoint.seconds


def _parse_mp3_frame_count(first_frame: bytes) -> int:
    """Return the frame count of a Xing, Info or VBRI header, or 0 if there is none."""
    match = MP3_SUMMARY_PATTERN.search(first_frame)
    return int.from_bytes(match[1]) if match else 0
