"""Opens the decoder that reads a file to the end of its data."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from audiofew.audio.containers.inspection import inspect_file
from audiofew.audio.containers.layout import Link
from audiofew.audio.decoders.base import DecodeError, Decoder
from audiofew.audio.decoders.chained import ChainedDecoder
from audiofew.audio.decoders.libsndfile import LibsndfileDecoder
from audiofew.errors import InputError
from audiofew.utils.dependencies import require_modules


@contextmanager
def open_decoder(path: Path) -> Iterator[Decoder]:
    """Yield the file's decoder. Every failure is an `InputError` that names `path`."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError(f"{path}: missing") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: not a regular file")
    if not status.st_size:
        raise InputError(f"{path}: empty (0 bytes)")
    version = status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    try:
        links = inspect_file(path, status.st_size, version)
        with (
            _open_link(links[0])
            if len(links) == 1
            else ChainedDecoder(links, _open_link) as decoder
        ):
            yield decoder
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except DecodeError as error:
        raise InputError(
            f"{path}: cannot be decoded ({str(error).rstrip('.')}). If it plays elsewhere, convert "
            "it to WAV or FLAC, for example with ffmpeg"
        ) from None


def _open_link(link: Link) -> Decoder:
    if link.library == "ffmpeg":
        return _open_with_ffmpeg(link)
    try:
        return LibsndfileDecoder(link)
    except DecodeError:
        if link.library is None:
            return _open_with_ffmpeg(link)
        if find_spec("av"):  # FFmpeg knows more codecs, such as AAC in CAF
            with suppress(DecodeError):
                return _open_with_ffmpeg(link)
        raise


def _open_with_ffmpeg(link: Link) -> Decoder:
    require_modules(f"{link.source.path}: decoding this format", "av")
    from audiofew.audio.decoders.ffmpeg import FFmpegDecoder  # importing PyAV takes 30 ms

    return FFmpegDecoder(link)
