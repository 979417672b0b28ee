"""The squeeze-and-excitation baseline."""

from torch import Tensor, nn

from audiofew.nn.pooling.base import Pooling

REDUCTION_RATIO = 16


def create_bottleneck(channels: int) -> nn.Module:
    """Return the two-layer perceptron that computes one score per channel."""
    hidden_size = max(1, channels // REDUCTION_RATIO)
    return nn.Sequential(
        nn.Linear(channels, hidden_size), nn.ReLU(), nn.Linear(hidden_size, channels)
    )


class SqueezeExcitation(Pooling):
    """Channel attention from the channel means (Hu et al. 2018), applied to the mean over time."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.excite = create_bottleneck(channels)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, frames: Tensor) -> Tensor:
        means = frames.mean(dim=-1)
        return self.norm(means * self.excite(means).sigmoid()).relu()
