"""Feature-level attention."""

from torch import Tensor, nn

from audiofew.nn.pooling.base import Pooling


class FeatureAttention(Pooling):
    """Pools over time with a separate attention vector for each channel (Wang 2022, section 3.4).

    Args:
        channels: The encoder's channels.
        norm: Apply BatchNorm to the pooled vector.
        relu: Apply ReLU to the pooled vector.
    """

    def __init__(self, channels: int, norm: bool = True, relu: bool = False) -> None:
        super().__init__(channels)
        self.score = nn.Linear(channels, channels)  # a 1x1 convolution, on channels-last frames
        self.value = nn.Linear(channels, channels)
        self.norm = nn.BatchNorm1d(channels) if norm else nn.Identity()
        self.relu = nn.ReLU() if relu else nn.Identity()

    def weights(self, frames: Tensor) -> Tensor:
        return self.score(frames.mT).softmax(dim=1).mT

    def forward(self, frames: Tensor) -> Tensor:
        pooled = (self.weights(frames).mT * self.value(frames.mT)).sum(dim=1)
        return self.relu(self.norm(pooled))
