"""The output layers of MetaAudio's convolutional recurrent network."""

from torch import Tensor, nn

from audiofew.component import require_positive
from audiofew.nn.pooling.base import Pooling


class LastFrame(Pooling):
    """A recurrent encoder's last frame, then dropout, BatchNorm and a linear layer.

    From Heggan et al. 2022; see `CRNN`.

    Args:
        channels: The encoder's channels.
        output_channels: The size of an embedding.
        dropout: The dropout probability of the frame.
    """

    def __init__(self, channels: int, output_channels: int = 64, dropout: float = 0.3) -> None:
        super().__init__(output_channels)
        require_positive("pooling", output_channels=output_channels)
        self.layers = nn.Sequential(
            nn.Dropout(dropout), nn.BatchNorm1d(channels), nn.Linear(channels, output_channels)
        )

    def weights(self, frames: Tensor) -> Tensor:
        last_frame_weight = frames.new_ones(frames.shape[0], 1, 1)
        return nn.functional.pad(last_frame_weight, (frames.shape[2] - 1, 0))

    def forward(self, frames: Tensor) -> Tensor:
        return self.layers(frames[:, :, -1])
