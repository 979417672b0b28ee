"""Max-pooling and BatchNorm's statistics in one pass over a map.

BatchNorm scales and shifts each channel, so the sign of its scale alone determines a window's
argmax. The normalization can therefore be applied after pooling, to the smaller map.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from audiofew.nn.kernels.launch import compile_kernel


@compile_kernel
def _forward_kernel(
    maps: np.ndarray,
    sign: np.ndarray,
    pool: Any,
    pooled: np.ndarray,
    argmax: np.ndarray,
    sums: np.ndarray,
) -> None:
    clip_count, height, width, channels = maps.shape
    for clip in numba.prange(clip_count):
        for y in range(height):
            row_sums = np.zeros((2, channels), np.float32)
            for x in range(width):
                for c in range(channels):
                    row_sums[0, c] += maps[clip, y, x, c]
                    row_sums[1, c] += maps[clip, y, x, c] * maps[clip, y, x, c]
                i, j = y // pool[0], x // pool[1]
                if i < pooled.shape[1] and j < pooled.shape[2]:
                    cell = np.uint8(y % pool[0] * pool[1] + x % pool[1])
                    for c in range(channels):
                        value, best = maps[clip, y, x, c], pooled[clip, i, j, c]
                        is_greater = (cell == 0) | (sign[c] * value > sign[c] * best)
                        best_cell = argmax[clip, i, j, c]
                        pooled[clip, i, j, c] = value if is_greater else best
                        argmax[clip, i, j, c] = cell if is_greater else best_cell
            for c in range(channels):
                sums[clip, 0, c] += row_sums[0, c]
                sums[clip, 1, c] += row_sums[1, c]


@compile_kernel
def _backward_kernel(
    maps: np.ndarray,
    pool: Any,
    argmax: np.ndarray,
    grad_pooled: np.ndarray,
    grad_sums: np.ndarray,
    grad_maps: np.ndarray,
) -> None:
    clip_count, height, width, channels = maps.shape
    for clip in numba.prange(clip_count):
        for y in range(height):
            for x in range(width):
                for c in range(channels):
                    value = maps[clip, y, x, c]
                    grad_maps[clip, y, x, c] = grad_sums[0, c] + grad_sums[1, c] * (value + value)
                i, j = y // pool[0], x // pool[1]
                if i < argmax.shape[1] and j < argmax.shape[2]:
                    cell = np.uint8(y % pool[0] * pool[1] + x % pool[1])
                    for c in range(channels):
                        is_argmax = np.float32(argmax[clip, i, j, c] == cell)
                        grad_maps[clip, y, x, c] += is_argmax * grad_pooled[clip, i, j, c]


class _PoolWithMoments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, sign: Tensor, pool: tuple[int, int]) -> Any:
        clip_count, height, width, channels = maps.shape
        pooled = maps.new_empty(clip_count, height // pool[0], width // pool[1], channels)
        argmax = torch.empty_like(pooled, dtype=torch.uint8)
        sums = torch.zeros(clip_count, 2, channels, dtype=torch.float64)
        _forward_kernel(maps, sign, pool, pooled, argmax, sums)
        ctx.save_for_backward(maps, argmax)
        ctx.pool = pool
        return pooled, sums.sum(dim=0)

    @staticmethod
    def backward(ctx: Any, grad_pooled: Tensor, grad_sums: Tensor) -> Any:
        maps, argmax = ctx.saved_tensors
        grad = torch.empty_like(maps)
        _backward_kernel(maps, ctx.pool, argmax, grad_pooled.contiguous(), grad_sums.float(), grad)
        return grad, None, None


def pool_with_moments(
    maps: Tensor, scale: Tensor, pool: tuple[int, int]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the cells that maximize `scale * maps` per window, and each channel's mean and variance."""
    pooled, sums = _PoolWithMoments.apply(maps, torch.where(scale < 0, -1.0, 1.0), pool)
    mean, mean_square = sums / maps[..., 0].numel()
    return pooled, mean.float(), (mean_square - mean.square()).clamp_min(0).float()
