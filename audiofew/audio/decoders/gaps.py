"""Measures the audio that is missing between packets, so that later times stay right."""

import math
import re

import av

MIN_GAP_SECONDS, MAX_GAP_SECONDS = 0.05, 3600  # less is jitter, and more is a corrupt timestamp
TIMESTAMPED_DEMUXERS = "matroska", "mov", "flac", "flv", "mpegts"
# In these, a gap is data loss. In the others it may be a pause that the recorder intended.
GAPLESS_DEMUXERS = "flac", "mp3"
MIN_SIZE_RATIO = 1.5  # of a packet that may span lost frames, to the mean packet
TAG_PATTERN = re.compile(rb"\0*(TAG|ID3|APETAGEX|LYRICS)")


class GapDetector:
    """Finds gaps by timestamps or, in MP3, by the bytes that the demuxer skipped to resynchronize.

    Attributes:
        max_ignored_size: Packets up to this size need not be passed to `measure_gap`.
    """

    def __init__(self, track: av.AudioStream, format_name: str) -> None:
        codec = track.codec_context
        self._time_base = float(track.time_base or 0)
        self._has_timestamps = format_name in TIMESTAMPED_DEMUXERS
        self._expected_seconds = math.nan
        self.max_ignored_size = 0.0 if self._has_timestamps else math.inf
        if format_name == "mp3" and codec.bit_rate and codec.frame_size and codec.sample_rate:
            self._mean_size = codec.bit_rate / 8 * codec.frame_size / codec.sample_rate
            self.max_ignored_size = MIN_SIZE_RATIO * self._mean_size

    def measure_gap(self, packet: av.Packet, previous_seconds: float) -> float:
        """Return the seconds that are missing before `packet`, given the previous one's duration."""
        if self._has_timestamps:
            self._expected_seconds += previous_seconds
            if packet.pts is None:
                return 0.0
            gap = packet.pts * self._time_base - self._expected_seconds
            # A packet that starts before zero is partly discarded, so it predicts nothing.
            self._expected_seconds = packet.pts * self._time_base if packet.pts >= 0 else math.nan
        elif bytes(packet).startswith(b"\xff") or is_tag(packet):
            return 0.0
        else:
            gap = (round(packet.size / self._mean_size) - 1) * previous_seconds
        min_gap = MIN_GAP_SECONDS if self._has_timestamps else 0
        return gap if previous_seconds and min_gap < gap < MAX_GAP_SECONDS else 0.0


def is_tag(packet: av.Packet) -> bool:
    """Return whether `packet` starts with metadata, as where two files were concatenated."""
    return bool(TAG_PATTERN.match(bytes(packet)))
