"""Converts, slices and regroups consecutive blocks of samples."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import soxr


def regroup_blocks(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Yield the concatenation of `blocks` in pieces of `size`. The last may be shorter."""
    pending: list[np.ndarray] = []
    missing_count = size
    for block in blocks:
        while len(block):
            pending.append(block[:missing_count])
            block = block[missing_count:]
            missing_count -= len(pending[-1])
            if not missing_count:
                yield join_blocks(pending)
                pending, missing_count = [], size
    if pending:
        yield join_blocks(pending)


def join_blocks(blocks: list[np.ndarray]) -> np.ndarray:
    """Concatenate `blocks`, without copying a single one. Mixed sample types become float32."""
    if len({block.dtype for block in blocks}) > 1:
        blocks = [to_float(block) for block in blocks]
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def to_float(samples: np.ndarray) -> np.ndarray:
    """Convert integer or float samples to float32 with a full scale of 1."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    converted = samples.astype(np.float32)
    full_scale = 2 ** (8 * samples.itemsize - 1)
    if samples.dtype.kind == "u":
        converted -= full_scale
    converted *= 1 / full_scale
    return converted


def conform_blocks(
    blocks: Iterable[tuple[np.ndarray, int]], sample_rate: int, channel_count: int
) -> Iterator[np.ndarray]:
    """Convert (samples, rate) pairs to one format, for files whose format changes midway."""
    for block_rate, group in groupby(blocks, key=lambda block: block[1]):
        remixed = (_remix(samples, channel_count) for samples, _ in group)
        if block_rate == sample_rate:
            yield from remixed
            continue
        resampler = soxr.ResampleStream(block_rate, sample_rate, channel_count)
        for samples in remixed:
            yield resampler.resample_chunk(np.ascontiguousarray(to_float(samples)))
        yield resampler.resample_chunk(np.zeros((0, channel_count), np.float32), last=True)


def slice_blocks(blocks: Iterable[np.ndarray], start: int, stop: int) -> Iterator[np.ndarray]:
    """Yield frames `start` to `stop` of the concatenated `blocks`."""
    position = 0
    for block in blocks:
        selected = block[max(0, start - position) : max(0, stop - position)]
        if len(selected):
            yield selected
        position += len(block)
        if position >= stop:
            return


def _remix(samples: np.ndarray, channel_count: int) -> np.ndarray:
    if samples.shape[1] == channel_count:
        return samples
    return to_float(samples).mean(axis=1, keepdims=True).repeat(channel_count, axis=1)
