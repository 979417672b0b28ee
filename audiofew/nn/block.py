"""The convolution block that the encoders are built from, with its fused CPU path."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from audiofew.nn import kernels

MAX_STEM_PLANES = 3  # with more input planes, the patch covariance costs more than it saves
MAX_POOL_CELLS = 256  # the kernels store a pooling window's argmax in one byte


def _can_use_kernels(weight: Tensor) -> bool:
    is_tracing = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return weight.device.type == "cpu" and weight.dtype == torch.float32 and not is_tracing


def convolve_3x3(maps: Tensor, weight: Tensor, tuned: bool = True) -> Tensor:
    """Return `conv2d(maps, weight, padding=1)`, by Winograd's algorithm where that is faster."""
    if tuned and _can_use_kernels(weight) and not torch.is_autocast_enabled("cpu"):
        return kernels.winograd.convolve_3x3(maps.permute(0, 2, 3, 1), weight).permute(0, 3, 1, 2)
    return F.conv2d(maps, weight, padding=1)


class ConvBlock(nn.Module):
    """3x3 convolution, BatchNorm, activation and max-pooling.

    On a CPU the block uses the equivalent fused kernels in `kernels`, unless `tuned` is false.

    Args:
        inputs: Number of input channels.
        outputs: Number of output channels.
        pool: The pooling window, as (bands, frames).
        activation: A monotonically increasing, in-place function. It may run after the pooling.
        bias: Whether the convolution has a bias.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        pool: tuple[int, int] = (1, 1),
        activation: Callable[[Tensor], Tensor] = F.relu_,
        bias: bool = False,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
        self.norm = nn.BatchNorm2d(outputs)
        self.pool = (pool[0], pool[1])
        self.activation = activation
        self.tuned = True

    def forward(self, maps: Tensor) -> Tensor:
        """Map (batch, inputs, bands, frames) to (batch, outputs, pooled bands, pooled frames)."""
        has_pooling = self.pool != (1, 1)
        is_supported = (
            type(self.norm) is nn.BatchNorm2d and self.pool[0] * self.pool[1] <= MAX_POOL_CELLS
        )
        if self.tuned and is_supported and _can_use_kernels(self.conv.weight):
            is_stem = self.conv.in_channels <= MAX_STEM_PLANES and not maps.requires_grad
            if is_stem and (self.conv.in_channels == 1 or not has_pooling):
                return self._run_stem(maps)
            if has_pooling or not torch.is_autocast_enabled("cpu"):
                return self.activation(self._pool_then_normalize(maps)).permute(0, 3, 1, 2)
        maps = self.norm(self.conv(maps.contiguous(memory_format=torch.channels_last)))
        return self.activation(F.max_pool2d(maps, self.pool) if has_pooling else maps)

    def fuse_batch_norm(self) -> None:
        """Fold BatchNorm into the convolution permanently, which also disables the kernels."""
        if type(self.norm) is nn.BatchNorm2d:
            fused = nn.utils.fuse_conv_bn_eval(self.conv, self.norm)
            self.conv = fused.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.norm = nn.Identity()  # type: ignore[assignment]

    def _run_stem(self, maps: Tensor) -> Tensor:
        """Run the block on inputs that need no gradient, with BatchNorm folded into the weights."""
        with torch.autocast("cpu", enabled=False):
            padded = F.pad(maps.float(), (1, 1, 1, 1)).contiguous()
            moments = None
            if self.norm.training:
                moments = kernels.stem.compute_output_moments(padded, self.conv.weight)
            scale, shift = self._compute_affine(moments, maps[:, 0].numel())
            weight = self.conv.weight * scale.view(-1, 1, 1, 1)
            if self.pool != (1, 1):
                pooled = kernels.stem.convolve_and_pool(padded, weight, self.pool).add_(shift)
                return self.activation(pooled).permute(0, 3, 1, 2)
        weight = weight.contiguous(memory_format=torch.channels_last)
        maps = maps.contiguous(memory_format=torch.channels_last)
        return self.activation(F.conv2d(maps, weight, shift, padding=1))

    def _pool_then_normalize(self, maps: Tensor) -> Tensor:
        maps = maps.contiguous(memory_format=torch.channels_last)
        convolved = convolve_3x3(maps, self.conv.weight).permute(0, 2, 3, 1).float().contiguous()
        pooled, mean, variance = kernels.pool.pool_with_moments(
            convolved, self.norm.weight, self.pool
        )
        moments = (mean, variance) if self.norm.training else None
        scale, shift = self._compute_affine(moments, maps[:, 0].numel())
        return torch.addcmul(shift, pooled, scale)

    def _compute_affine(
        self, moments: tuple[Tensor, Tensor] | None, cell_count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the scale and shift that equal the bias and BatchNorm, and update its statistics.

        Args:
            moments: In training, the batch's mean and variance per channel, before the bias.
            cell_count: The number of values per channel over which `moments` were computed.
        """
        norm = self.norm
        bias = 0 if self.conv.bias is None else self.conv.bias
        mean = norm.get_buffer("running_mean")
        variance = norm.get_buffer("running_var")
        if moments is not None:
            batch_mean, batch_variance = moments
            with torch.no_grad():
                batch_count = norm.get_buffer("num_batches_tracked").add_(1)
                momentum = 1 / int(batch_count) if norm.momentum is None else norm.momentum
                mean.lerp_(batch_mean + bias, momentum)
                variance.lerp_(batch_variance * cell_count / max(cell_count - 1, 1), momentum)
            mean, variance = batch_mean + bias, batch_variance
        scale = norm.weight * (variance + norm.eps).rsqrt()
        return scale, norm.bias + scale * (bias - mean)


def concatenate_channels(maps: Sequence[Tensor]) -> Tensor:
    """Concatenate (batch, channels, bands, time) maps into one in channels-last memory format."""
    return torch.cat([item.movedim(1, -1) for item in maps], dim=-1).movedim(-1, 1)
