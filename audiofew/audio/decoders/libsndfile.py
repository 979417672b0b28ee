"""Decodes PCM containers, FLAC, Ogg Vorbis and Ogg Opus with libsndfile."""

import os
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Any

import soundfile

from audiofew.audio.containers.byte_range import ByteRange
from audiofew.audio.containers.layout import Link
from audiofew.audio.decoders.base import (
    BLOCK_SIZE,
    END_TOLERANCE,
    UNBOUNDED,
    Blocks,
    DecodeError,
    Decoder,
)

MIN_FFMPEG_SAMPLES = 2**23  # FFmpeg decodes FLAC faster, which from here on repays its import
OGG_PREROLL_SECONDS = 1.0  # Opus converges within this time after a seek
OGG_TAIL_SECONDS = 12.0  # longer than an encoder's pages; seeks into the last page are inexact
UNSEEKABLE_SUBTYPES = "GSM610", "G72", "DWVW", "DPCM", "NMS_ADPCM", "VOX_ADPCM"


class SequentialSoundFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Return False, or soundfile would seek after each read, which resets the decoder."""
        return False


class LibsndfileDecoder(Decoder):
    """Decodes a link whose header states its true length."""

    _file: soundfile.SoundFile
    _is_used: bool

    def __init__(self, link: Link) -> None:
        self._link = link
        self._resources = ExitStack()
        self._open()
        self.sample_rate, self.channel_count = self._file.samplerate, self._file.channels
        self.estimated_frame_count = self._file.frames
        self.is_truncated = link.is_truncated

    def count_frames(self) -> int:
        if self.is_truncated or self._file.frames >= UNBOUNDED:  # the last frame may be partial
            start = 0 if self._file.frames >= UNBOUNDED else max(0, self._file.frames - BLOCK_SIZE)
            return start + sum(map(len, self.read_blocks(start)))
        return self._file.frames

    def read_blocks(self, start: int = 0, stop: int = UNBOUNDED) -> Blocks:
        if self._is_used:
            self._open()
        self._is_used = True
        stop = min(stop, self._file.frames)
        if start >= stop:
            return
        is_long_read = not start and stop * self.channel_count > MIN_FFMPEG_SAMPLES
        if is_long_read and self._file.format == "FLAC" and find_spec("av"):
            yield from self._read_remainder(start, stop)
            return
        position = self._get_seek_position(start)
        dtype = "int16" if self._file.subtype == "PCM_16" else "float32"
        try:
            if position:
                self._file.seek(position)
            while position < stop:
                block = self._file.read(min(BLOCK_SIZE, stop - position), dtype, always_2d=True)
                if not len(block):
                    break
                if position + len(block) > start:
                    yield block[max(0, start - position) :]
                position += len(block)
        except soundfile.LibsndfileError:
            pass  # the shortfall is handled below
        if position < stop < UNBOUNDED:
            yield from self._read_remainder(max(start, position), stop)

    def close(self) -> None:
        self._resources.close()

    def _open(self) -> None:
        self.close()
        self._is_used = False
        source, raw_start = self._link.source, self._link.raw_start
        try:
            self._file = file = self._open_range(source)
            if raw_start is not None:
                self._file = self._open_range(
                    ByteRange(source.path, raw_start, source.end),
                    samplerate=file.samplerate,
                    channels=file.channels,
                    subtype=file.subtype,
                    endian="LITTLE",
                    format="RAW",
                )
        except (soundfile.LibsndfileError, ValueError) as error:
            self.close()
            raise DecodeError(getattr(error, "error_string", str(error))) from None

    def _open_range(self, source: ByteRange, **options: Any) -> soundfile.SoundFile:
        path = source.path
        target: Any
        if source.is_whole_file() and path.suffix.lower() not in (
            ".raw",
            ".mp3",
        ):  # these imply a format
            target = os.fsencode(path) if os.name == "posix" else path
        else:
            target = self._resources.enter_context(source.open())
        return self._resources.enter_context(SequentialSoundFile(target, **options))

    def _get_seek_position(self, start: int) -> int:
        """Return the latest frame from which decoding gives exact samples at `start`."""
        if self._file.subtype.startswith(UNSEEKABLE_SUBTYPES):
            return 0
        if self._file.format != "OGG":
            return start
        preroll_start = start - round(OGG_PREROLL_SECONDS * self.sample_rate)
        tail_start = self._file.frames - round(OGG_TAIL_SECONDS * self.sample_rate)
        return max(0, min(preroll_start, tail_start))

    def _read_remainder(self, start: int, stop: int) -> Blocks:
        """Read FLAC with FFmpeg, which continues after damage, and record any missing frames."""
        missing_count = stop - start
        if self._file.format == "FLAC" and find_spec("av"):
            from audiofew.audio.decoders.ffmpeg import FFmpegDecoder

            try:
                with FFmpegDecoder(self._link) as decoder:
                    if decoder.channel_count != self.channel_count:
                        raise DecodeError("its frames contradict its header")
                    for block in decoder.read_blocks(start, stop):
                        missing_count -= len(block)
                        yield block
                    self.is_damaged |= decoder.is_damaged
            except DecodeError:
                pass  # the stream counts as truncated
        if self._file.format == "FLAC":
            self.is_truncated |= missing_count > 0
        elif missing_count > END_TOLERANCE * self.sample_rate:
            self.is_damaged = True  # the length is known to be true, so pages were skipped
