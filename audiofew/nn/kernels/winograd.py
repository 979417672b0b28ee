"""A 3x3 convolution with a quarter of the multiplications (Lavin and Gray, 2016).

The map is split into tiles. After a small fixed transform of tiles and filters, the convolution is
one matrix product per tile position. The transforms are numba loops; the products are torch's.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from audiofew.nn.kernels.launch import compile_kernel

MAX_TILE_SIZE = 6
TILES_PER_CHUNK = 256  # enough for an efficient product, few enough to stay in the cache


class Transform(NamedTuple):
    """A 1-D convolution as `outputs.T @ ((inputs @ x) * (filters @ w))`."""

    inputs: list[list[float]]
    filters: list[list[float]]
    outputs: list[list[float]]


F4_TRANSFORM = Transform(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ],
    [[1, 0, 0, 0], [1, 1, 1, 1], [1, -1, 1, -1], [1, 2, 4, 8], [1, -2, 4, -8], [0, 0, 0, 1]],
)
# Along an axis of one or two cells both neighbours are padding, so fewer products are needed.
SHORT_AXIS_TRANSFORMS = {
    1: Transform([[0, 1, 0]], [[0, 1, 0]], [[1]]),
    2: Transform(
        [[0, 1, 1, 0], [0, 0, 1, 0], [0, 1, 0, 0]],
        [[0, 1, 0], [0, -1, 1], [1, -1, 0]],
        [[1, 1], [1, 0], [0, 1]],
    ),
}


def _get_transform(axis_length: int) -> Transform:
    return SHORT_AXIS_TRANSFORMS.get(axis_length, F4_TRANSFORM)


@numba.njit(inline="always")
def _combine_rows(weights: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """`out = weights @ rows`, unrolled over the six rows."""
    a, b, c, d, e, f = weights[0], weights[1], weights[2], weights[3], weights[4], weights[5]
    for i in range(len(out)):
        out[i] = (
            a * rows[0, i] + b * rows[1, i] + c * rows[2, i]
            + d * rows[3, i] + e * rows[4, i] + f * rows[5, i]
        )  # fmt: skip


@compile_kernel
def _split_kernel(
    maps: np.ndarray, left: np.ndarray, right: np.ndarray, step: Any, halo: int, tiles: np.ndarray
) -> None:
    """Write `left @ patch @ right.T` for each patch of `maps` to `tiles`."""
    clip_count, height, width, channels = maps.shape
    for clip in numba.prange(clip_count):
        patch = np.zeros((MAX_TILE_SIZE, MAX_TILE_SIZE, channels), np.float32)
        intermediate = np.zeros((MAX_TILE_SIZE, channels), np.float32)
        patch_rows, intermediate_row = patch.reshape(MAX_TILE_SIZE, -1), intermediate.reshape(-1)
        for i in range(tiles.shape[3]):
            for j in range(tiles.shape[4]):
                for u in range(step[0] + 2 * halo):
                    for v in range(step[1] + 2 * halo):
                        y, x = i * step[0] + u - halo, j * step[1] + v - halo
                        if 0 <= y < height and 0 <= x < width:
                            for c in range(channels):
                                patch[u, v, c] = maps[clip, y, x, c]
                        else:
                            patch[u, v] = 0
                for a in range(tiles.shape[0]):
                    _combine_rows(left[a], patch_rows, intermediate_row)
                    for b in range(tiles.shape[1]):
                        _combine_rows(right[b], intermediate, tiles[a, b, clip, i, j])


@compile_kernel
def _merge_kernel(
    tiles: np.ndarray, left: np.ndarray, right: np.ndarray, step: Any, halo: int, maps: np.ndarray
) -> None:
    """Write the sum of the overlapping patches `left @ tile @ right.T` to `maps`."""
    clip_count, height, width, channels = maps.shape
    for clip in numba.prange(clip_count):
        tile = np.zeros((MAX_TILE_SIZE, MAX_TILE_SIZE, channels), np.float32)
        intermediate = np.zeros((MAX_TILE_SIZE, channels), np.float32)
        cell = np.zeros(channels, np.float32)
        tile_rows, intermediate_row = tile.reshape(MAX_TILE_SIZE, -1), intermediate.reshape(-1)
        maps[clip] = 0
        for i in range(tiles.shape[3]):
            for j in range(tiles.shape[4]):
                for a in range(tiles.shape[0]):
                    for b in range(tiles.shape[1]):
                        for c in range(channels):
                            tile[a, b, c] = tiles[a, b, clip, i, j, c]
                for u in range(step[0] + 2 * halo):
                    _combine_rows(left[u], tile_rows, intermediate_row)
                    for v in range(step[1] + 2 * halo):
                        y, x = i * step[0] + u - halo, j * step[1] + v - halo
                        if 0 <= y < height and 0 <= x < width:
                            _combine_rows(right[v], intermediate, cell)
                            for c in range(channels):
                                maps[clip, y, x, c] += cell[c]


class Tiling:
    """Converts maps of one height and width to (position, tile, channel) matrices and back.

    With a halo the patches overlap and take the input transform; without, the output transform.
    `merge_tiles` is the transpose of `split_tiles`, so each is the other's gradient.
    """

    def __init__(self, height: int, width: int) -> None:
        self.transforms = [_get_transform(height), _get_transform(width)]
        self.positions = [len(transform.outputs) for transform in self.transforms]
        self.step = tuple(len(transform.outputs[0]) for transform in self.transforms)
        self.grid = math.ceil(height / self.step[0]), math.ceil(width / self.step[1])
        self.matrices = np.zeros((2, 2, MAX_TILE_SIZE, MAX_TILE_SIZE), np.float32)
        """The zero-padded transform matrices, indexed by halo and axis."""
        for axis, transform in enumerate(self.transforms):
            for halo, matrix in enumerate([transform.outputs, transform.inputs]):
                self.matrices[halo, axis, : len(matrix), : len(matrix[0])] = matrix

    def transform_filters(self, weight: Tensor) -> Tensor:
        """Map (out, in, 3, 3) weights to (position, out, in)."""
        axis_matrices = [weight.new_tensor(transform.filters) for transform in self.transforms]
        taps = weight.permute(2, 3, 0, 1).reshape(9, -1)
        return (torch.kron(*axis_matrices) @ taps).unflatten(1, weight.shape[:2])

    def iterate_chunks(self, clip_count: int) -> Iterator[slice]:
        chunk_size = 2 * max(1, TILES_PER_CHUNK // (2 * self.grid[0] * self.grid[1]))
        return (slice(start, start + chunk_size) for start in range(0, clip_count, chunk_size))

    def split_tiles(self, maps: Tensor, halo: int) -> Tensor:
        tiles = maps.new_empty(*self.positions, len(maps), *self.grid, maps.shape[-1])
        _split_kernel(maps, *self.matrices[halo], self.step, halo, tiles)
        return tiles.flatten(2, 4).flatten(0, 1)

    def merge_tiles(self, tiles: Tensor, halo: int, out: Tensor) -> None:
        tiles = tiles.view(*self.positions, len(out), *self.grid, -1)
        _merge_kernel(tiles, *self.matrices[halo].swapaxes(1, 2).copy(), self.step, halo, out)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, filters: Tensor, tiling: Tiling) -> Tensor:
        out = maps.new_empty(*maps.shape[:3], filters.shape[1])
        for chunk in tiling.iterate_chunks(len(maps)):
            tiles = tiling.split_tiles(maps[chunk], halo=1)
            tiling.merge_tiles(tiles @ filters.mT, halo=0, out=out[chunk])
        ctx.save_for_backward(maps, filters)
        ctx.tiling = tiling
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, filters = ctx.saved_tensors
        tiling = ctx.tiling
        grad = grad.contiguous()
        grad_maps = torch.empty_like(maps)
        grad_filters = torch.zeros_like(filters)
        for chunk in tiling.iterate_chunks(len(maps)):
            tiles = tiling.split_tiles(grad[chunk], halo=0)
            grad_filters.baddbmm_(tiles.mT, tiling.split_tiles(maps[chunk], halo=1))
            tiling.merge_tiles(tiles @ filters, halo=1, out=grad_maps[chunk])
        return grad_maps, grad_filters, None


def convolve_3x3(maps: Tensor, weight: Tensor) -> Tensor:
    """Convolve (batch, height, width, in) with (out, in, 3, 3) weights and zero padding."""
    tiling = Tiling(*maps.shape[1:3])
    return _Convolution.apply(maps.contiguous(), tiling.transform_filters(weight), tiling)
