"""Demuxes a file's audio packets with PyAV, and indexes them by sample position.

Timestamps are too coarse or estimated in many containers, so positions come from counting samples.
"""

import functools
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple

import av

from audiofew.audio.containers.byte_range import ByteRange
from audiofew.audio.decoders.base import DecodeError
from audiofew.audio.decoders.gaps import GapDetector
from audiofew.utils.cache import read_cached_json, write_cached_json
from audiofew.utils.hashing import hash_json

INDEX_VERSION = 1
CHECKPOINT_SECONDS = 2.0
MIN_CACHED_SECONDS = 600  # a shorter file is indexed faster than it is worth storing
# Self-contained formats only: a playlist would make FFmpeg open other files or the network.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dss,dts,dv,eac3,flac,flv,iff,loas,matroska,mov,mp3,mpc,"
    "mpc8,mpeg,mpegts,mxf,nistsphere,ogg,oma,qcp,rm,shn,sox,tak,tta,w64,wav,wv"
)
BYTE_SEEK_DEMUXERS = "mp3", "aac", "amr", "ac3", "eac3"  # their timestamps are derived, not stored
# In these codecs, packets of equal duration decode to equally many samples.
REGULAR_CODECS = (
    "mp1",
    "mp2",
    "mp3",
    "aac",
    "ac3",
    "eac3",
    "alac",
    "amr_nb",
    "amr_wb",
    "flac",
    "opus",
)


class RateChangeError(Exception):
    """The sample rate changes midway, which the packets' durations do not show."""


class Checkpoint(NamedTuple):
    """A packet, and the position of its first sample."""

    seconds: float
    packet_index: int
    byte_offset: int | None
    pts: int | None


class PacketIndex(NamedTuple):
    checkpoints: list[Checkpoint]
    seconds: float
    """The duration of the indexed packets."""


class Demuxer:
    """The packets of a file's first audio track, and their decoder."""

    def __init__(self, source: ByteRange) -> None:
        # Opening by path is faster, but only a file object can patch or limit the bytes.
        protocol = "file" if source.is_whole_file() else "none"
        options = {"format_whitelist": DEMUXERS, "protocol_whitelist": protocol}
        with ExitStack() as resources:
            file: Any = (
                source.path if protocol == "file" else resources.enter_context(source.open())
            )
            try:
                self.container = resources.enter_context(av.open(file, "r", options=options))
            except (av.FFmpegError, UnicodeError) as error:
                raise DecodeError(getattr(error, "strerror", str(error))) from None
            tracks = self.container.streams.audio
            if not tracks:
                raise DecodeError("it has no audio track")
            decodable_tracks = [track for track in tracks if track.codec_context]
            if not decodable_tracks:
                raise DecodeError("its codec is not supported")
            self._resources = resources.pop_all()
        self.track = decodable_tracks[0]
        self.codec = self.track.codec_context
        if self.codec.name == "flac":  # or a corrupt frame would be decoded as noise
            self.codec.options = {"err_detect": "crccheck+explode"}
        self.format_name = self.container.format.name.partition(",")[0]
        self.time_base = float(self.track.time_base or 0)
        self.has_failed = False

    def close(self) -> None:
        self._resources.close()

    def iterate_packets(self) -> Iterator[av.Packet]:
        """Yield packets up to the end of the data, or to an error, which sets `has_failed`."""
        try:
            for packet in self.container.demux(self.track):
                if packet.size:
                    yield packet
        except (av.FFmpegError, IndexError):  # PyAV raises the latter if a track appears midway
            self.has_failed = True

    def seek_packets(self, checkpoint: Checkpoint) -> Iterator[av.Packet] | None:
        """Return the packets from `checkpoint` on, or None if seeking does not find it."""
        offset, pts = checkpoint.byte_offset, checkpoint.pts
        if offset is None or pts is None or not self.time_base:
            return None
        seeks_bytes = self.format_name in BYTE_SEEK_DEMUXERS
        try:
            if seeks_bytes:
                self.container.seek(offset, unsupported_byte_offset=True)
            else:
                self.container.seek(pts - round(1 / self.time_base), stream=self.track)
        except av.FFmpegError:
            return None
        packets = self.iterate_packets()
        for packet in packets:
            if packet.pos == offset and (seeks_bytes or packet.pts == pts):
                return _prepend(packet, packets)
            if (packet.pos or 0) > offset:
                break
        return None


def sum_seconds(frames: list[av.AudioFrame]) -> float:
    return sum(frame.samples / frame.sample_rate for frame in frames)


def _prepend(packet: av.Packet, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    yield packet
    yield from packets


@functools.lru_cache(maxsize=16)
def get_packet_index(source: ByteRange, version: object, max_seconds: float) -> PacketIndex:
    """Return the index of the first `max_seconds`. `version` changes whenever the file does."""
    key = hash_json([INDEX_VERSION, av.__version__, source, version, max_seconds])
    if stored := read_cached_json("packets", key):
        checkpoints, seconds = stored
        return PacketIndex([Checkpoint(*fields) for fields in checkpoints], seconds)
    try:
        with closing(Demuxer(source)) as demuxer:
            is_regular = demuxer.codec.codec.canonical_name in REGULAR_CODECS
            index = _build_index(demuxer, max_seconds, is_regular)
    except RateChangeError:
        with closing(Demuxer(source)) as demuxer:
            index = _build_index(demuxer, max_seconds, is_regular=False)
    if index.seconds >= MIN_CACHED_SECONDS:
        write_cached_json("packets", key, index)
    return index


def _build_index(demuxer: Demuxer, max_seconds: float, is_regular: bool) -> PacketIndex:
    """Count samples as `FFmpegDecoder` yields them. If `is_regular`, most packets are not decoded."""
    codec = demuxer.codec
    sample_rate = codec.sample_rate
    tick_tolerance = int(demuxer.time_base * sample_rate > 1.5)  # for rounded durations
    checkpoints: list[Checkpoint] = []
    position = packet_seconds = 0.0
    next_checkpoint = CHECKPOINT_SECONDS
    known_duration = -math.inf
    gaps = GapDetector(demuxer.track, demuxer.format_name)
    pending_seconds = 0.0  # of gaps and undecodable packets, which count only if audio follows
    for packet_index, packet in enumerate(demuxer.iterate_packets()):
        if packet.size > gaps.max_ignored_size:
            pending_seconds += gaps.measure_gap(packet, packet_seconds)
        if position >= next_checkpoint and not pending_seconds:
            checkpoints.append(Checkpoint(position, packet_index, packet.pos, packet.pts))
            next_checkpoint = position + CHECKPOINT_SECONDS
            known_duration = -math.inf
            if position > max_seconds:
                return PacketIndex(checkpoints, position)
        duration = packet.duration or math.inf
        is_trimmed = packet.is_discard or packet.has_sidedata("skip_samples")
        if is_trimmed or not abs(duration - known_duration) <= tick_tolerance:
            try:
                frames = codec.decode(packet)
            except av.FFmpegError:
                pending_seconds += packet_seconds
                continue
            if is_regular and frames and frames[0].sample_rate != sample_rate:
                raise RateChangeError
            previous_seconds, packet_seconds = packet_seconds, sum_seconds(frames)
            is_typical = is_regular and packet_seconds == previous_seconds and not is_trimmed
            known_duration = duration if is_typical and frames else -math.inf
        position += pending_seconds + packet_seconds
        pending_seconds = 0.0
    with suppress(av.FFmpegError):
        position += sum_seconds(codec.decode(None))
    return PacketIndex(checkpoints, position)
