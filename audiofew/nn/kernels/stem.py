"""The first block, fused so that its full-size output map is never stored.

A convolution is linear in its 3x3 patches, so the mean and variance of its output follow from the
patches' mean and covariance. BatchNorm then folds into the weights, and one loop convolves and pools.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from audiofew.nn.kernels.launch import compile_kernel


@compile_kernel
def _accumulate_patch_moments(padded: np.ndarray, sums: np.ndarray, products: np.ndarray) -> None:
    clip_count, planes, height, width = padded.shape
    for clip in numba.prange(clip_count):
        for y in range(height - 2):
            for p in range(9 * planes):
                first = padded[clip, p // 9, y + p % 9 // 3, p % 3 :]
                total = np.float32(0)
                for x in range(width - 2):
                    total += first[x]
                sums[clip, p] += total
                for q in range(p + 1):
                    second = padded[clip, q // 9, y + q % 9 // 3, q % 3 :]
                    total = np.float32(0)
                    for x in range(width - 2):
                        total += first[x] * second[x]
                    products[clip, p, q] += total


def compute_output_moments(padded: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and variance per channel of `conv2d(padded, weight)`, without running it."""
    clip_count, planes, height, width = padded.shape
    sums = torch.zeros(clip_count, 9 * planes, dtype=torch.float64)
    products = torch.zeros(clip_count, 9 * planes, 9 * planes, dtype=torch.float64)
    _accumulate_patch_moments(padded, sums, products)
    patch_count = clip_count * (height - 2) * (width - 2)
    mean = sums.sum(dim=0) / patch_count
    lower_triangle = products.sum(dim=0) / patch_count
    covariance = lower_triangle + lower_triangle.tril(-1).T - torch.outer(mean, mean)
    taps = weight.flatten(1).double()
    variance = ((taps @ covariance) * taps).sum(dim=1).clamp_min(0)
    return (taps @ mean).float(), variance.float()


@compile_kernel
def _forward_kernel(
    padded: np.ndarray, w: np.ndarray, pool: Any, pooled: np.ndarray, argmax: np.ndarray
) -> None:
    clip_count, rows, columns, channels = pooled.shape
    for task in numba.prange(clip_count * rows):
        clip, i = task // rows, task % rows
        image = padded[clip]
        best, best_cell = np.empty(channels, np.float32), np.empty(channels, np.float32)
        for j in range(columns):
            for c in range(channels):
                best[c], best_cell[c] = -np.inf, 0
            for k in range(pool[0] * pool[1]):
                y, x, cell = i * pool[0] + k // pool[1], j * pool[1] + k % pool[1], np.float32(k)
                p0, p1, p2 = image[y, x], image[y, x + 1], image[y, x + 2]
                p3, p4, p5 = image[y + 1, x], image[y + 1, x + 1], image[y + 1, x + 2]
                p6, p7, p8 = image[y + 2, x], image[y + 2, x + 1], image[y + 2, x + 2]
                for c in range(channels):
                    value = (
                        w[0, c] * p0 + w[1, c] * p1 + w[2, c] * p2
                        + w[3, c] * p3 + w[4, c] * p4 + w[5, c] * p5
                        + w[6, c] * p6 + w[7, c] * p7 + w[8, c] * p8
                    )  # fmt: skip
                    # Branch-free, because a branch compiles to masked stores, slow on AMD.
                    previous_best = best[c]
                    best_cell[c] += (cell - best_cell[c]) * np.float32(value > previous_best)
                    best[c] = max(previous_best, value)
            for c in range(channels):
                pooled[clip, i, j, c] = best[c]
                argmax[clip, i, j, c] = np.int32(best_cell[c])


@compile_kernel
def _backward_kernel(
    padded: np.ndarray, pool: Any, argmax: np.ndarray, grad: np.ndarray, grad_taps: np.ndarray
) -> None:
    clip_count, rows, columns, channels = grad.shape
    for clip in numba.prange(clip_count):
        patches = np.empty((columns, pool[0] * pool[1], 9), np.float32)
        for i in range(rows):
            for j in range(columns):
                for u in range(pool[0]):
                    for v in range(pool[1]):
                        y, x = i * pool[0] + u, j * pool[1] + v
                        for tap in range(9):
                            patches[j, u * pool[1] + v, tap] = padded[
                                clip, y + tap // 3, x + tap % 3
                            ]
            for c in range(channels):
                t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = t8 = np.float32(0)
                for j in range(columns):
                    g, p = grad[clip, i, j, c], patches[j, argmax[clip, i, j, c]]
                    t0, t1, t2 = t0 + g * p[0], t1 + g * p[1], t2 + g * p[2]
                    t3, t4, t5 = t3 + g * p[3], t4 + g * p[4], t5 + g * p[5]
                    t6, t7, t8 = t6 + g * p[6], t7 + g * p[7], t8 + g * p[8]
                for tap, total in enumerate((t0, t1, t2, t3, t4, t5, t6, t7, t8)):
                    grad_taps[clip, c, tap] += total


class _ConvolveAndPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, taps: Tensor, pool: tuple[int, int]) -> Tensor:
        clip_count, height, width = padded.shape
        pooled = padded.new_empty(
            clip_count, (height - 2) // pool[0], (width - 2) // pool[1], len(taps)
        )
        argmax = torch.empty_like(pooled, dtype=torch.uint8)
        _forward_kernel(padded, taps.T.contiguous(), pool, pooled, argmax)
        ctx.save_for_backward(padded, argmax)
        ctx.pool = pool
        return pooled

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
        padded, argmax = ctx.saved_tensors
        grad_per_clip = grad.new_zeros(len(grad), grad.shape[-1], 9)
        _backward_kernel(padded, ctx.pool, argmax, grad.contiguous(), grad_per_clip)
        return None, grad_per_clip.sum(dim=0), None


def convolve_and_pool(padded: Tensor, weight: Tensor, pool: tuple[int, int]) -> Tensor:
    """Map (batch, 1, height + 2, width + 2) to the pooled (batch, rows, columns, channels)."""
    return _ConvolveAndPool.apply(padded[:, 0], weight.flatten(1), pool)
