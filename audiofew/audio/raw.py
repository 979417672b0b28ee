"""Reads headerless PCM from a pipe."""

import io
import logging
import re
from collections.abc import Iterator

import numpy as np

from audiofew.errors import InputError

SAMPLE_TYPE = np.dtype("<i2")
MAX_READ_BYTES = 2**20
SIGNATURE_SIZE = 12
CONTAINER_SIGNATURE = re.compile(rb"(RIFF|RF64)....WAVE|FORM....AIF|fLaC|OggS\0|ID3[\2-\4]\0", re.S)

logger = logging.getLogger(__name__)


def read_pcm_blocks(source: io.BufferedIOBase) -> Iterator[np.ndarray]:
    """Yield signed 16-bit little-endian samples as soon as they arrive, until the end of `source`.

    Raises:
        InputError: `source` holds no samples, or starts with the header of an audio file.
    """
    pending = source.read(SIGNATURE_SIZE)
    if CONTAINER_SIGNATURE.match(pending):
        raise InputError(
            "The stream starts with the header of an audio file, but must be raw 16-bit mono PCM, "
            "as from `arecord -t raw -f S16_LE` or `ffmpeg -i INPUT -ac 1 -f s16le -`."
        )
    if len(pending) < SAMPLE_TYPE.itemsize:
        raise InputError("The stream is empty (it holds no samples).")
    while True:
        samples = np.frombuffer(pending, SAMPLE_TYPE, len(pending) // SAMPLE_TYPE.itemsize)
        yield samples
        pending = pending[samples.nbytes :]
        if not (content := source.read1(MAX_READ_BYTES)):
            break
        pending += content
    if pending:
        logger.warning("The stream ends in the middle of a sample. Its last byte was ignored.")
